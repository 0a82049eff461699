"""`history`, `undo` and `purge`, on both databases."""

import json
import subprocess

import pytest

from mailfilter.accounts import single_pass
from mailfilter.judge import Verdict
from mailfilter.lesson import Label
from mailfilter.login.oauth import token_path
from mailfilter.mail.extract import extract
from mailfilter.private_files import write_private
from mailfilter.store.mailbox.requests import OPEN, MoveRequest, MoveRequests
from mailfilter.store.web_tokens import WebTokens
from mailfilter.teach.door import record
from tests.mailbag import first_lessons, ham, spam
from tests.records import account, days_ago, decision, lesson


@pytest.fixture(autouse=True)
def configure(config_file, settings, monkeypatch):
    def write(*accounts):
        config_file.write_text(f'[store]\nurl = "{settings.url}"\n' + "".join(accounts))

    write(account("home"))
    monkeypatch.setattr(single_pass, "carry_out_requests", lambda context: 0)  # test_correcting.py has a real server.
    return write


@pytest.fixture
def history(command):
    return lambda *flags: [json.loads(line) for line in command("history", "--json", *flags).splitlines()]


def subjects(events):
    return [event["subject"] for event in events]


def test_lists_decisions_and_lessons_in_order_with_their_reasons(trained, command, history):
    trained.store.history.record([decision(spam(1000, subject="First"), reason="blocked")])
    record(trained, [lesson(ham(1000, subject="Second"), "ham", "rescued")])
    assert subjects(history("--limit", 2)) == ["First", "Second"]
    printed = command("history", "--limit", 2, "--clues")
    for expected in (
        "junked",
        "on the block list",
        "99.90%",
        "learned good mail",
        "you took it out of Junk",
        "clues: ",
    ):
        assert expected in printed


def test_searches_by_words_time_account_and_action(store, history):
    store.history.record(
        [
            decision(spam(1, subject="Große Straße"), at=days_ago(3)),
            decision(spam(2, subject="100% off_now"), "kept", account="milter", extract=None),
            decision(spam(3, subject="1000 offers 发票")),
        ]
    )
    for flags, expected in [
        (["STRASSE", "große"], ["Große Straße"]),
        (["100%"], ["100% off_now"]),
        (["off_"], ["100% off_now"]),
        (["发票"], ["1000 offers 发票"]),
        (["promo3@"], ["1000 offers 发票"]),
        (["' OR 1=1 --"], []),
        (["--until", "2d"], ["Große Straße"]),
        (["--since", "2d", "--account", "home"], ["1000 offers 发票"]),
        (["--action", "kept"], ["100% off_now"]),
        (["--action", "learned"], []),
    ]:
        assert subjects(history(*flags)) == expected, flags


def test_mail_cannot_write_to_the_terminal(store, command):
    store.history.record([decision(1, subject="a\x1b[2Jb\nc\u202e", folder="\x07")])
    lines = command("history").splitlines()
    assert len(lines) == 2
    assert all(map(str.isprintable, lines))


def test_an_unknown_account_is_named(store, command):
    for arguments in (["history", "--account", "hom"], ["undo", "--since", "1d", "--account", "hom"], ["purge", "hom"]):
        assert "no account 'hom'; the config has home" in command(*arguments, status=2)


def test_undo_puts_back_only_moves_that_still_stand(store, command, history):
    store.history.record(
        [
            decision(1, at=days_ago(3)),
            decision(2),
            decision(3, "filed", folder="Lists"),
            decision(4, "kept"),
            decision(5),
            decision(5, "rescued"),
            decision(6, "tagged", account="milter", extract=None),
        ]
    )
    assert "2 messages would be put back" in command("undo", "--since", "1d", "--dry-run")
    assert history("--action", "restored") == []
    assert "Still queued for the daemon: 2 moves" in command("undo", "--since", "1d")
    assert history("--action", "restored") == [], "nothing has moved yet"
    asked = {request[:3] for request in MoveRequests(store.database).having(OPEN, "home")}
    assert asked == {("home", decision(each).key, "INBOX") for each in (2, 3)}
    assert history("--action", "learned") == []


def test_undo_takes_one_message_by_key_or_file(store, command, tmp_path):
    store.history.record([decision(1), decision(2), decision(3, key="abcdef01"), decision(4, key="abcdef02")])
    (tmp_path / "saved.eml").write_bytes(spam(2).replace(b"\r\n", b"\n"))
    for message in (decision(1).key[:12].upper(), tmp_path / "saved.eml"):
        assert "1 move" in command("undo", message)
    assert "no message has the key deadbeef" in command("undo", "deadbeef", status=1)
    store.history.record([decision(9, "kept")])
    assert "add --lessons" in command("undo", decision(9).key, status=1)
    assert "give more digits" in command("undo", "abcdef", status=2)
    assert "say what to undo" in command("undo", status=2)
    assert MoveRequests(store.database).counts() == {"home": 2}


def test_undoing_the_first_day_spares_the_first_start(engine, command):
    record(engine, [lesson(ham(number), "ham", "found") for number in range(40)])
    record(engine, [lesson(ham(number), "spam", "reported") for number in range(35, 45)])
    assert "Forgot 10 messages" in command("undo", "--lessons", "--since", "1h")
    assert engine.store.lessons.counts("default") == {Label.HAM: 40, Label.SPAM: 0, Label.SENT: 0}


def test_undoing_a_bulk_move_restores_the_lessons_that_it_replaced(engine, command):
    record(engine, [lesson(ham(number), "ham", "found", taught_at=days_ago(9)) for number in range(40)])
    record(engine, [lesson(spam(number), taught_at=days_ago(9)) for number in range(40)])
    record(engine, [lesson(ham(number), "spam", "reported") for number in range(50)])
    printed = command("undo", "--lessons", "--since", "1h")
    assert "Forgot 50 messages" in printed
    assert "For 40 of them" in printed
    assert engine.store.lessons.counts("default") == {Label.HAM: 40, Label.SPAM: 40, Label.SENT: 0}
    assert engine.judge(ham(1000)).verdict is Verdict.HAM
    assert "nothing to forget" in command("undo", "--lessons", "--since", "1h")
    assert "Forgot 1 message" in command("undo", "--lessons", extract(spam(1)).key)


def fill(engine, name, model):
    record(engine, [lesson(spam(1, subject=f"secret of {name}"))], model)
    entry = decision(spam(1, subject=f"secret of {name}"), account=name, model=model)
    engine.store.history.record([entry])
    engine.store.health.report(name)
    MoveRequests(engine.store.database).ask([MoveRequest(name, entry.key, "INBOX")])
    return WebTokens(engine.store.database).issue(name)


def test_purge_erases_one_account_and_nothing_else(engine, command, configure, history, state_dir):
    configure(account("home"), account("work"))
    tokens = [fill(engine, name, name) for name in ("home", "work")]
    write_private(token_path(state_dir, "home"), b"{}")
    assert "Add --yes" in command("purge", "home", status=2)
    assert len(history("secret")) == 4
    command("purge", "home", "--yes")
    assert subjects(history()) == ["secret of work"] * 2
    assert list(engine.store.history.totals()) == list(engine.store.health.all()) == ["work"]
    assert MoveRequests(engine.store.database).counts() == {"work": 1}
    assert list(map(WebTokens(engine.store.database).account_of, tokens)) == [None, "work"]
    assert not token_path(state_dir, "home").exists()
    # In another process: closing a file here would drop this one's locks on it.
    found = subprocess.run(["grep", "-rla", "secret of home", state_dir], capture_output=True, check=False)
    assert found.stdout == b""


def test_purge_takes_only_its_own_lessons_from_a_shared_model(engine, command, configure, history):
    configure(account("work", 'model = "family"'))
    record(engine, first_lessons(2), "family")
    for name in ("home", "work"):
        fill(engine, name, "family")
    command("purge", "home", "--yes")
    assert subjects(history("secret")) == ["secret of work"] * 2
    assert engine.store.lessons.counts("family")[Label.SPAM] == 3


def test_purge_refuses_an_account_that_is_being_watched(engine, command, history):
    fill(engine, "home", "default")
    assert engine.store.claims.acquire("home")
    assert "a daemon is watching home" in command("purge", "home", "--yes", status=1)
    assert len(history()) == 2
