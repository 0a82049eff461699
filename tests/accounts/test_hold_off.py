"""A model that is at odds with the inbox does not act until the user has settled it."""

import json
import random

import pytest

from mailfilter.accounts.learning.disputes import ALIKE, is_at_odds, settle
from mailfilter.judge import Verdict
from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.store.mailbox.hold_offs import HoldOffs
from mailfilter.teach.door import record
from tests.mailbag import compose, ham, spam
from tests.waiting import wait_for

FLAGGED = "\\Flagged"
SHOP_SENTENCES = [
    "Your parcel has left our depot.",
    "Your monthly statement is ready.",
    "Here is the receipt for your booking.",
    "Your library loan has been renewed.",
    "The engineer will call on Friday morning.",
    "Your tickets are attached.",
]


def in_todays_dress(text, subject, sender, number):
    page = f'<p>{text}</p><p>View this in your browser. <a href="https://click.mailer.example/u">Manage preferences</a>'
    route = "from out.mailer.example (out.mailer.example [192.0.2.9]) by mx.example.org"
    bulk = {"received": route, "list_unsubscribe": "<https://click.mailer.example/u>"}
    return compose(subject, page, sender, number=number, subtype="html", **bulk)


def todays_ham(number):
    sentences = random.Random(number).sample(SHOP_SENTENCES, 3)
    return in_todays_dress(" ".join(sentences), sentences[0], f"service@firm{number % 20}.example", number)


def todays_spam(number):
    plain = extract(spam(number))
    return in_todays_dress(plain.text, plain.subject, plain.sender, number)


def seed(site, inbox, archived=600):
    site.user.seed(map(ham, range(archived)), "Archive")
    site.user.seed(map(todays_spam, range(120)), "Junk", flags=())
    site.user.seed(inbox, flags=())
    return {extract(message).key: message for message in inbox}


def questions(site):
    return HoldOffs(site.store.database).of(site.name).questions


def fate_of(site, messages):
    site.user.seed(messages, flags=())
    site.run_once()
    junk = {extract(each).key for each in site.user.messages("Junk")}
    return {"Junk" if extract(each).key in junk else "INBOX" for each in messages}


@pytest.fixture
def command_of(site, command):
    return lambda *words: command("--config", site.config_path, "--state-dir", site.state_dir, *words)


def test_a_model_of_old_good_mail_holds_off_until_a_few_answers_put_it_right(site, command_of):
    inbox = seed(site, [todays_ham(number) for number in range(80)])
    site.run_once()
    assert fate_of(site, [todays_ham(number) for number in range(100, 110)]) == {"INBOX"}

    status = json.loads(command_of("status", "--json"))
    assert any("is holding off" in each and "80 of the 80 newest" in each for each in status["attention"])
    asked = [question["key"] for question in status["accounts"][0]["questions"]]
    assert len(asked) == ALIKE
    assert all(key[:8] in command_of("status") for key in asked)
    assert "holding off" in command_of("sweep")
    assert len(site.user.messages("Junk")) == 120

    for key in asked:
        site.user.flag(inbox[key], "INBOX", FLAGGED)
    site.run_once()
    assert "holding off" not in command_of("status")
    assert fate_of(site, [todays_ham(number) for number in range(200, 230)]) == {"INBOX"}
    assert fate_of(site, [todays_spam(number) for number in range(200, 210)]) == {"Junk"}


def test_an_inbox_that_is_full_of_spam_gets_going_after_a_few_answers(site):
    inbox = seed(site, [todays_spam(number) for number in range(500, 560)], archived=100)
    site.start()
    assert site.receive(todays_spam(1000)) == "INBOX"
    for key in questions(site):
        site.user.move(inbox[key], "INBOX", "Junk")
    assert site.receive(todays_spam(1001)) == "Junk"
    assert not questions(site)
    assert len(site.user.messages("INBOX")) == 60 - ALIKE + 1


def test_a_little_spam_in_the_inbox_holds_nothing_up(site):
    seed(site, [*map(ham, range(500, 540)), *map(todays_spam, range(500, 504))], archived=50)
    site.run_once()
    assert fate_of(site, [todays_spam(1000)]) == {"Junk"}


def test_emptying_the_inbox_is_no_answer(site):
    site.configure(settle_days=0, poll_seconds=0.1)
    inbox = seed(site, [todays_ham(number) for number in range(10)], archived=100)
    site.run_once()
    for message in inbox.values():
        site.user.delete(message, "INBOX")
    site.run_once()
    assert fate_of(site, [todays_ham(100)]) == {"INBOX"}


def test_old_good_mail_and_an_empty_inbox_prove_nothing(site, command_of):
    site.configure(poll_seconds=0.1)
    site.user.seed([ham(number, date="Mon, 3 Jun 2002 10:00:00 +0000") for number in range(100)], "Archive")
    site.user.seed(map(todays_spam, range(120)), "Junk", flags=())
    site.run_once()
    assert "years older than the spam" in command_of("status")
    assert fate_of(site, [todays_ham(100)]) == {"INBOX"}
    assert fate_of(site, [ham(number) for number in range(200, 220)]) == {"INBOX"}
    wait_for(lambda: site.run_once() or "holding off" not in command_of("status"))
    assert fate_of(site, [todays_spam(1000)]) == {"Junk"}


def test_spam_that_is_taught_later_is_tested_too(site):
    site.user.seed(map(ham, range(100)), "Archive")
    site.user.seed(map(spam, range(1000, 1010)), "Junk", flags=())
    site.user.seed(map(todays_ham, range(20)), flags=())
    site.run_once()
    assert not questions(site)
    record(site.context().engine, [Lesson(extract(todays_spam(number)), Label.SPAM) for number in range(60)])
    assert fate_of(site, [todays_ham(100)]) == {"INBOX"}
    assert questions(site)


def test_a_mailbox_whose_good_mail_is_all_unread_comes_to_work(site):
    seed(site, [todays_ham(number) for number in range(80)], archived=0)
    site.run_once()
    assert fate_of(site, [todays_ham(number) for number in range(200, 220)]) == {"INBOX"}
    assert fate_of(site, [todays_spam(number) for number in range(200, 210)]) == {"Junk"}


def test_an_unread_inbox_of_spam_is_not_taken_for_good_mail(site):
    seed(site, [todays_spam(number) for number in range(500, 540)], archived=0)
    site.run_once()
    assert site.store.lessons.counts("default")[Label.HAM] == 0


def test_the_little_of_todays_good_mail_that_was_archived_is_not_vetted_away(site):
    recent = [todays_ham(0)]
    site.user.seed(recent, "Archive")
    seed(site, [], archived=100)
    site.run_once()
    assert all(map(site.lesson, recent))


def test_much_good_mail_and_five_spam_are_enough_and_the_filter_says_how_well(site, command_of, caplog):
    site.user.seed(map(ham, range(200)))
    site.user.seed(map(spam, range(5)), "Junk", flags=())
    with caplog.at_level("INFO"):
        site.run_once()
    for told in caplog.text, command_of("status"):
        assert "would have junked 0 of 150 good messages and caught 100% of 5 spam" in told
    assert fate_of(site, [spam(number) for number in range(1000, 1010)]) == {"Junk"}
    assert fate_of(site, [ham(number) for number in range(1000, 1010)]) == {"INBOX"}


@pytest.mark.parametrize("seed", range(20))
def test_dragging_only_the_spam_never_settles_an_inbox_that_holds_good_mail_too(seed):
    chance = random.Random(seed)
    disputed = [str(number) for number in range(60)]
    good = chance.choice(disputed[:ALIKE])
    settlement = settle(disputed, {key: Label.SPAM for key in disputed if key != good})
    assert settlement == (None, [good])


@pytest.mark.parametrize(
    ("junked", "unsure", "good", "expected"),
    [(3, 0, 0, True), (2, 0, 0, False), (7, 0, 93, False), (8, 0, 92, True), (1, 30, 50, True), (0, 30, 9, False)],
)
def test_what_puts_a_model_at_odds_with_the_inbox(junked, unsure, good, expected):
    assert is_at_odds([Verdict.SPAM] * junked + [Verdict.UNSURE] * unsure + [Verdict.HAM] * good) is expected
