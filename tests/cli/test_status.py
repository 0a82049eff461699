import json
import signal

import pytest

from mailfilter.judge import Reason
from mailfilter.lesson import Origin
from mailfilter.status.wording import because
from mailfilter.teach.door import record
from tests.mailbag import first_lessons, ham
from tests.records import account, days_ago, decision, lesson
from tests.servers.ports import free_port


@pytest.fixture
def status(command, config_file):
    config_file.write_text(account("home"))
    return lambda *flags, **expected: json.loads(command("status", "--json", *flags, **expected))


def test_says_what_a_new_model_still_needs(engine, command):
    record(engine, [*first_lessons(3), lesson(ham(9), "ham")])
    assert "needs 16 more good messages and 2 more spam" in command("status")


def test_an_account_that_fails_or_falls_silent_needs_attention(trained, status, command):
    assert "daemon is not running" in status()["attention"][0]
    trained.store.health.report("home", "a message was stepped over", despite=True)
    assert status()["accounts"][0]["health"] == "warning"
    assert status()["attention"] == ["home: a message was stepped over"]
    trained.store.health.report("home", "the server said \x1b[2Jno")
    assert status()["accounts"][0]["health"] == "failing"
    assert "  - home: the server said \N{REPLACEMENT CHARACTER}[2Jno" in command("status")
    trained.store.database.query("UPDATE health SET problem = '', at = ?, last_scan = ?", [days_ago(2.5)] * 2)
    assert "home was last scanned 2 days ago" in status()["attention"][1]


@pytest.mark.parametrize(
    ("usual", "today", "is_surge"),
    [
        ((5, 45), (7, 45), False),
        ((5, 45), (45, 5), True),  # Good mail is being junked.
        ((5, 500), (90, 500), True),  # Far more than usual, though still a small share.
        ((90, 10), (95, 5), False),  # This account always gets that much.
        ((0, 5), (10, 0), False),  # Too few to tell.
        (None, (30, 30), False),
        (None, (60, 0), True),
    ],
)
def test_notices_a_surge_of_junking(trained, status, usual, today, is_surge):
    days = [(0, today), *((day, usual) for day in range(2, 8) if usual)]
    entry = decision(1)
    for day, (junked, kept) in days:
        actions = ["junked"] * junked + ["kept"] * kept
        trained.store.history.record([entry._replace(action=action, at=days_ago(day)) for action in actions])
    assert any("surge" in notice for notice in status()["attention"]) == is_surge


def test_lists_the_most_telling_words(trained, status, command):
    clues = status("--clues")["clues"]["default"]
    assert clues["spam"] and all(weight > 0 for _, weight in clues["spam"])
    assert clues["ham"] and all(weight < 0 for _, weight in clues["ham"])
    assert clues["spam"][0][0] in command("status", "--clues").partition("most telling of spam:")[2]


def test_says_that_the_database_is_down(status, config_file, tmp_path, state_dir):
    config_file.write_text(f'[store]\nurl = "postgresql:///mail?host={tmp_path}"\n')
    assert "IMAP work is paused" in status(status=75)["attention"][0]
    assert not state_dir.exists()


def test_a_damaged_store_is_not_called_down(status, state_dir):
    state_dir.mkdir()
    (state_dir / "mailfilter.db").write_text("not a database" * 100)
    [notice] = status(status=75)["attention"]
    assert "mailfilter.db" in notice
    assert "is down" not in notice


def test_every_reason_has_plain_words():
    assert [reason for reason in (*Reason, *Origin) if because(reason) == reason] == []


def test_notices_a_config_that_was_edited_and_not_reloaded(config_file, start_daemon, command):
    config_file.write_text(f'[web]\nlisten = "127.0.0.1:{free_port()}"\n')
    daemon = start_daemon()
    daemon.wait_for_log("ready")
    config_file.touch()
    assert "has been edited" not in command("status")
    config_file.write_text(config_file.read_text() + "[filter]\nspam_threshold = 0.9\n")
    assert f"{config_file} has been edited" in command("status")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("reloaded")
    assert "has been edited" not in command("status")


def test_history_lists_unsure_mail_with_its_senders_name(trained, command):
    doubt = decision(ham(100, sender="Kit Larsen <kit@friends.example>"), "kept", verdict="unsure")
    trained.store.history.record([doubt, decision(ham(101), "kept", verdict="ham")])
    [line, _] = command("history", "--unsure").splitlines()
    assert "kept, unsure  Kit Larsen <kit@friends.example>" in line
