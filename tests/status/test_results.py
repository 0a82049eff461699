"""What `status` and the digest say of how well the filter works."""

import email
import email.policy
import json
from functools import partial

import pytest

from mailfilter.mail.extract import extract
from mailfilter.store.history.review import Review, ReviewList
from tests.mailbag import ham, seminar, spam
from tests.records import account, lesson, record_outcomes

REPORTED, DELETED, RESCUED = ("spam", "reported"), ("spam", "kept"), ("ham", "rescued")


@pytest.fixture
def record(trained, config_file):
    config_file.write_text(account("home", 'authserv_ids = ["mx.example.org"]'))
    trained.store.health.report("home")
    return partial(record_outcomes, trained.store)


@pytest.fixture
def total(command):
    return lambda: json.loads(command("status", "--json"))["results"]["total"]


def test_status_leads_with_what_happened(record, command):
    record(30, days=20)
    record(15, "kept", REPORTED, days=20, score=0.2)
    record(5, "kept", DELETED, days=10, score=0.6)
    record(2, "junked", RESCUED, days=10, score=1.0)
    record(45)
    record(5, "set-aside", REPORTED, score=0.7)
    record(4, "kept", score=0.7)
    record(94, "filed", score=0.01)
    record(9, "kept", REPORTED, days=40, score=0.2)
    assert command("status").splitlines() == [
        "In the last 30 days, of 200 messages:",
        "  Spam caught:                    75  (at most 75% of your spam)",
        "  Spam you had to deal with:      25  (20 reported, 5 deleted unread)",
        "  Good mail you had to rescue:     2  (of 100)",
        "Trend: 90% caught and 0 rescued in the last 7 days, 60% and 2 before.",
        "It was unsure of 4 more messages. Mistakes that you have not corrected are missing from these counts.",
        "",
        "Daemon: not running",
        "Account home: ok, last scan just now",
        "  94 filed in folders",
        "It has learned from 42 good messages, 74 spam and 0 sent",
        "",
        "Nothing needs attention.",
    ]


def test_an_expectation_stands_only_until_there_is_a_record(record, command):
    assert "expect it to catch about 9 in 10 spam" in command("status")
    record(20, "kept", REPORTED, score=0.2)
    assert "expect" not in command("status")
    assert "(at most 0% of your spam)" in command("status")


@pytest.mark.parametrize(
    ("action", "said"),
    [
        ("junked", REPORTED),  # The user agreed.
        ("junked", DELETED),  # Left in Junk.
        ("kept", RESCUED),  # Reported by a slip, and taken out again.
        ("set-aside", RESCUED),
        ("possibly-good", RESCUED),  # Another filter's mistake.
        ("in-junk", DELETED),
    ],
)
def test_what_is_no_mistake_of_the_filters(record, total, action, said):
    record(3, action, said)
    assert [total()[name] for name in ("missed", "rescued", "corrected")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("more", "teacher", "missed"),
    [
        ("", "home", 0),  # It is older than the filter.
        ("[store]\nhistory_days = 0\n", "home", 1),
        ("[spamd]\nlisten = '127.0.0.1:7830'\n", "bo@example.org", 1),
        ("[spamd]\nlisten = '127.0.0.1:7830'\n[transit]\nshadow = true\n", "bo@example.org", 0),
    ],
)
def test_a_report_of_mail_that_is_not_on_record(trained, config_file, total, more, teacher, missed):
    config_file.write_text(more + account("home"))
    trained.store.lessons.add("default", [lesson(spam(1000), *REPORTED, teacher=teacher)])
    assert total()["missed"] == missed


def test_unsure_mail_that_was_deleted_unread_waits_for_no_answer(record, trained):
    record(3, "kept", DELETED, score=0.7)
    record(2, "kept", score=0.7)
    assert Review(trained.store.database, "home").count(ReviewList.UNSURE) == 2


def test_mail_that_was_put_back_is_owned_up_to(record, command):
    record(3)
    record(2, "restored")
    assert "The 2 that you put back with `undo` count as" in command("status")


@pytest.mark.parametrize(("count", "counted"), [(1, 2), (20, 0)])
def test_a_doubted_correction_counts_unless_it_is_in_question(record, total, count, counted):
    record(count, "kept", ("spam", "doubted-reported"))
    record(count, "junked", ("ham", "doubted-rescued"))
    assert total()["corrected"] == counted


def test_each_account_has_its_own_figures(record, command, config_file):
    config_file.write_text(account("home") + account("work"))
    record(3)
    record(2, "kept", REPORTED, account="work", model="work")
    lines = command("status").splitlines()
    assert {"  3 messages, 3 junked", "  2 messages, 0 junked, 2 spam missed, 0 rescued"} <= set(lines)


def test_advice_on_a_bolder_threshold_comes_with_its_cost(record, command, config_file):
    record(25, "kept", REPORTED, score=0.96)
    record(5, "kept", DELETED, score=0.91)
    record(1, "kept", score=0.97)
    record(9, "kept", score=0.85)
    record(50, "kept", score=0.97, reason="untrained")
    advice = "`spam_threshold = 0.9` under [filter] would have caught 30 more spam, and junked 1 message that may be"
    assert f"A bolder {advice}" in command("status")
    config_file.write_text("[filter]\nspam_threshold = 0.9\n" + account("home"))
    assert "spam_threshold" not in command("status")


def test_no_bolder_threshold_is_advised_where_good_mail_scores_as_high(record, command):
    record(25, "kept", REPORTED, score=0.96)
    record(3, "kept", score=0.97)
    assert "spam_threshold" not in command("status")


def test_advice_on_a_milder_threshold_needs_more_than_one_rescue(record, command):
    record(80, score=0.99999)
    record(6, score=0.995)
    record(3, "junked", RESCUED, score=0.996, reason="near-copy")  # No threshold would have changed these.
    record(1, "junked", RESCUED, score=0.992)
    assert "spam_threshold" not in command("status")
    record(2, "junked", RESCUED, score=0.998)
    advice = "`spam_threshold = 0.999` under [filter] would have spared 3 good messages, and let 6 more spam through."
    assert f"A milder {advice}" in command("status")


def test_a_real_mailbox_and_its_digest(site, command):
    user = site.seed().user
    site.run_once()
    site.configure({"filter": {"allow": ["*.example"]}})
    reported, deleted = user.deliver(seminar(1000)), user.deliver(spam(1001))
    site.run_once()
    user.move(reported, "INBOX", "Junk")
    user.move(deleted, "INBOX", "Trash")
    site.configure({"filter": {"block": ["pest.example"]}})
    rescued, _ = user.deliver(spam(1002, subject="Wanted")), user.deliver(spam(1003, subject="Doubtful"))
    user.deliver(ham(1004, sender="a@pest.example"))
    site.run_once()
    user.move(rescued, "Junk", "INBOX")
    site.run_once()
    site.store.database.query("UPDATE imap_messages SET due = 1 WHERE key = ?", [extract(deleted).key])
    site.configure({"filter": {"block": ["pest.example"]}}, digest=True)
    site.run_once()

    [digest] = [each for each in user.messages("INBOX") if b"mailfilter.invalid" in each]
    text = email.message_from_bytes(digest, policy=email.policy.default).get_content()
    assert text.splitlines()[:4] == command("status").splitlines()[:4]
    assert text.splitlines()[:4] == [
        "In the last 30 days, of 5 messages:",
        "  Spam caught:                     2  (at most 50% of your spam)",
        "  Spam you had to deal with:       2  (1 reported, 1 deleted unread)",
        "  Good mail you had to rescue:     1  (of 1)",
    ]
    assert "Doubtful" in text
    assert [word for word in ("undo", "pest.example", "Wanted") if word in text] == []
