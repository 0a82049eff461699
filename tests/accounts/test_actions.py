"""Tagging, dry runs, sweeps, requested moves and the digest."""

import email
import email.policy
import json

import pytest

from mailfilter.accounts.single_pass import carry_out_requests
from mailfilter.mail.extract import extract
from mailfilter.store.mailbox.messages import JUNK
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests
from tests.mailbag import ham, spam
from tests.servers.dovecot import SEEN
from tests.servers.quirks import Quirks, quirk_proxy


def test_tagging_leaves_mail_in_place_and_a_rescue_clears_the_tag(site):
    user = site.seed().user
    user.imap.create_folder("Archive")
    site.configure(spam_action="tag", spam_keyword="Suspect", settle_days=0)
    site.run_once()
    rescued, by_rule, opened = (user.deliver(spam(number)) for number in range(1000, 1003))
    site.run_once()
    assert [user.flags_of(each) for each in (rescued, by_rule, opened)] == [{"Suspect"}] * 3
    user.move(rescued, "INBOX", "Archive")
    user.move(by_rule, "INBOX", "Junk")
    user.flag(opened, "INBOX", SEEN)
    site.run_once()
    assert [site.lesson(each) for each in (rescued, by_rule, opened)] == [
        ("ham", "rescued", None),
        ("spam", "kept", None),
        None,
    ]
    assert user.flags_of(rescued, "Archive") == set()


def test_a_dry_run_changes_no_mail_and_leaves_it_for_a_real_run(site, cli):
    user = site.seed().user
    site.run_once(dry_run=True)
    user.deliver(spam(1000))
    assert b"would have junked" in cli("--config", site.config_path, "run", "--once", "--dry-run").stderr
    site.run_once(dry_run=True)
    assert (user.folder_of(spam(1000)), site.actions(spam(1000))) == ("INBOX", ["trial"])
    cli("--config", site.config_path, "run", "--once")
    assert user.folder_of(spam(1000)) == "Junk"


@pytest.mark.parametrize("has_daemon", [False, True])
def test_sweep_and_undo(site, cli, has_daemon):
    user = site.seed().user
    old = [user.deliver(spam(500)), user.deliver(spam(501)), user.deliver(spam(502), flags=["$NotJunk"])]
    if has_daemon:
        site.start()
    dry = cli("--config", site.config_path, "sweep", "--dry-run", "--json").stdout
    assert [json.loads(line)["action"] for line in dry.splitlines()] == ["kept"] * 30 + ["junked"] * 2
    assert {user.folder_of(each) for each in old} == {"INBOX"}

    assert b"32 judged; 2 junked" in cli("--config", site.config_path, "sweep").stdout
    assert [user.folder_of(each) for each in old] == ["Junk", "Junk", "INBOX"]
    cli("--config", site.config_path, "undo", extract(old[0]).key[:12])
    assert b"nothing to move" in cli("--config", site.config_path, "sweep").stdout
    assert [user.folder_of(each) for each in old] == ["INBOX", "Junk", "INBOX"]
    assert [site.lesson(each) for each in old] == [None] * 3
    assert site.actions(old[0]) == ["junked", "restored"]


def test_a_sweep_claims_no_move_that_was_not_made(server, site, command):
    class Refusing(Quirks):
        def command(self, command):
            return command.replace(b"UID MOVE", b"UID NONSENSE")

    message = site.seed().user.deliver(spam(500))
    with quirk_proxy(server.port, Refusing) as proxy:
        site.configure(port=proxy.port)
        printed = command("sweep", status=1)
    assert ("31 judged; 1 not moved." in printed, "junked" in printed) == (True, False)
    assert site.user.folder_of(message) == "INBOX"


def test_requests_that_cannot_be_met_are_dropped(site):
    site.run_once()
    letters = [site.user.deliver(ham(number)) for number in range(3)]
    site.run_once()
    site.user.move(letters[1], "INBOX", "Trash")
    asked = zip(letters, (JUNK, JUNK, "Nowhere"), strict=True)
    MoveRequests(site.store.database).ask([MoveRequest(site.name, extract(each).key, target) for each, target in asked])
    assert carry_out_requests(site.context()) == 0
    assert [site.user.folder_of(each) for each in letters] == ["Junk", "Trash", "INBOX"]
    assert site.lesson(letters[0]) is None


def test_the_digest_comes_once_a_day_and_is_neither_judged_nor_learned(site):
    user = site.user
    site.configure({"filter": {"block": ["mailfilter.invalid"]}}, digest=True, settle_days=0)
    site.seed().run_once()
    before = user.messages("INBOX")
    assert len(before) == 30
    user.deliver(spam(1001, subject="Prize\x1b[2J at http://prize.example/claim"))
    site.run_once()
    user.deliver(spam(1002))
    site.run_once()
    [digest] = set(user.messages("INBOX")) - set(before)
    text = email.message_from_bytes(digest, policy=email.policy.default).get_content()
    assert extract(spam(1001)).sender in text
    assert "\x1b" not in text and "http://" not in text
    user.move(digest, "INBOX", "Junk")
    site.run_once()
    assert (site.lesson(digest), site.actions(digest)) == (None, [])
