"""A person with one account reads none of the words that the code uses among itself."""

import re

import pytest

from mailfilter.mail.extract import extract
from mailfilter.store.web_tokens import WebTokens
from tests.mailbag import ham, spam
from tests.records import account, decision, record_outcomes
from tests.test_docs import ROOT
from tests.web.page import fetch, serving_page

JARGON = r"\b(?:ham|lessons?|models?|layers?|guard|held|hold(?:s|ing)? off|log-odds|self-test|audit)\b"
NAMES = r"`[^`]*`|--[\w-]+|<[^>]*>|^ +held .*"  # Options, keys and markup keep theirs.
OWN_COMMANDS = "check run status history undo questions allow sweep train forget classify explain export import purge"


def jargon_in(text):
    return re.findall(f".{{0,30}}{JARGON}.{{0,30}}", re.sub(NAMES, "", text, flags=re.M), re.I)


@pytest.mark.parametrize("page", ["README", "docs/accounts", "docs/feedback", "docs/sorting", "docs/operations"])
def test_the_manual(page):
    assert jargon_in((ROOT / f"{page}.md").read_text()) == []


@pytest.mark.parametrize("words", [[], *([name] for name in OWN_COMMANDS.split())], ids=str)
def test_help(command, capsys, words):
    with pytest.raises(SystemExit):
        command(*words, "--help")
    assert jargon_in(capsys.readouterr().out) == []


def test_commands_and_pages(trained, command, config_file, state_dir, tmp_path):
    config_file.write_text(account("home"))
    trained.store.history.record([decision(spam(1000)), decision(ham(1000), "kept", verdict="ham")])
    record_outcomes(trained.store, 1, "kept", ("spam", "reported"), score=0.6)
    (mail := tmp_path / "mail").write_bytes(ham(1001))
    key, backup = extract(ham(1000)).key, tmp_path / "backup"
    lines = f"""status --clues; history --clues --limit 3; explain {key}; train --ham {mail}; undo --lessons {mail}
        questions; block a.example; forget {mail}; export {backup}; import --replace {backup}"""
    assert jargon_in("".join(command(*line.split()) for line in re.split("[;\n]", lines))) == []
    with serving_page(trained, state_dir, config_file, ["home"]) as port:
        token = WebTokens(trained.store.database).issue()
        for path in ("/", "/review?list=junked", f"/message?account=home&key={key}", "/senders", "/questions"):
            reply = fetch(port, path, Authorization=f"Bearer {token}")
            assert (reply.status, jargon_in(reply.text)) == (200, [])
