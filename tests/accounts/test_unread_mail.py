"""What a first start makes of mail that nobody has read, and of good mail that is older than the spam."""

import json
import random
from email.utils import formatdate

import pytest

from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.teach.door import record
from mailfilter.teach.slips import open_questions
from tests.mailbag import compose, ham, spam
from tests.servers.daemon import write_config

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


def fate_of(site, messages):
    site.user.seed(messages, flags=())
    site.run_once()
    junk = {extract(each).key for each in site.user.messages("Junk")}
    return {"Junk" if extract(each).key in junk else "INBOX" for each in messages}


@pytest.fixture
def command_of(site, command):
    return lambda *words: command("--config", site.config_path, "--state-dir", site.state_dir, *words)


def test_old_good_mail_is_brought_up_to_date_from_an_unread_inbox(site):
    seed(site, [todays_ham(number) for number in range(80)])
    site.run_once()
    assert fate_of(site, [todays_ham(number) for number in range(200, 230)]) == {"INBOX"}
    assert fate_of(site, [todays_spam(number) for number in range(200, 210)]) == {"Junk"}
    assert not open_questions(site.store)


def test_an_inbox_that_is_full_of_spam_is_asked_about_until_it_is_swept(site, command_of):
    seed(site, [todays_spam(number) for number in range(500, 560)], archived=100)
    site.run_once()
    assert fate_of(site, [todays_spam(1000)]) == {"Junk"}
    status = json.loads(command_of("status", "--json"))
    assert any("60 messages" in each and "mailfilter sweep" in each for each in status["attention"])
    assert status["accounts"][0]["questions"]
    command_of("sweep")
    assert (site.user.messages("INBOX"), open_questions(site.store)) == ([], [])


def test_an_unread_inbox_with_some_old_spam_teaches_its_good_mail(site):
    old_spam = [todays_spam(number) for number in range(500, 520)]
    seed(site, [*map(todays_ham, range(80)), *old_spam], archived=0)
    site.run_once()
    assert not any(site.lesson(each) == ("ham", "found", None) for each in old_spam)
    assert fate_of(site, [todays_ham(number) for number in range(200, 220)]) == {"INBOX"}
    assert fate_of(site, [todays_spam(number) for number in range(200, 210)]) == {"Junk"}


def test_among_mostly_spam_mail_from_correspondents_and_from_senders_of_months_is_learned(site):
    monthly = [ham(n, sender="news@club.example", date=formatdate(1_750_000_000 - n * 864_000)) for n in range(15)]
    friends = [ham(number, sender="friend@far.example") for number in range(20, 30)]
    site.user.seed([ham(99, sender="me@example.org", to="friend@far.example")], "Sent")
    seed(site, [*monthly, *friends, *map(todays_spam, range(500, 600))], archived=0)
    site.run_once()
    assert site.store.lessons.counts("default")[Label.HAM] == 25
    assert fate_of(site, [todays_spam(1000)]) == {"Junk"}


def test_a_little_spam_in_the_inbox_holds_nothing_up(site):
    seed(site, [*map(ham, range(500, 540)), *map(todays_spam, range(500, 504))], archived=50)
    site.run_once()
    assert fate_of(site, [todays_spam(1000)]) == {"Junk"}


def test_old_good_mail_and_an_empty_inbox_prove_nothing(site, command_of):
    site.user.seed([ham(number, date="Mon, 3 Jun 2002 10:00:00 +0000") for number in range(100)], "Archive")
    site.user.seed(map(todays_spam, range(120)), "Junk", flags=())
    site.run_once()
    assert "needs 20 more good messages" in command_of("status")
    assert fate_of(site, [todays_ham(100)]) == {"INBOX"}
    assert fate_of(site, [ham(number) for number in range(200, 220)]) == {"INBOX"}
    site.store.database.query("UPDATE imap_accounts SET studied_at = studied_at - 86400")
    site.run_once()
    assert fate_of(site, [todays_spam(1000)]) == {"Junk"}


def test_unread_mail_is_learned_once_there_is_spam_to_test_it_against(site):
    site.user.seed(map(todays_ham, range(40)), flags=())
    site.run_once()
    record(site.context().engine, [Lesson(extract(todays_spam(number)), Label.SPAM) for number in range(60)])
    site.run_once()
    assert fate_of(site, [todays_ham(100)]) == {"INBOX"}
    assert fate_of(site, [todays_spam(1000)]) == {"Junk"}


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
        assert "expect it to catch about 9 in 10 spam" in told
    assert fate_of(site, [spam(number) for number in range(1000, 1010)]) == {"Junk"}
    assert fate_of(site, [ham(number) for number in range(1000, 1010)]) == {"INBOX"}


@pytest.mark.parametrize(("is_wanted", "folder"), [(True, "Junk"), (False, "INBOX")])
def test_a_second_account_starts_from_the_spam_of_the_first(server, site, is_wanted, folder):
    second = server.user()
    second.seed(map(ham, range(100, 130)))
    site.seed()
    write_config(site.config_path, [site.user.account(), second.account(learn_from_first_account=is_wanted)])
    site.run_once()
    message = second.deliver(spam(1000))
    site.run_once()
    assert second.folder_of(message) == folder
