"""No user changes the shared model alone, and together they do."""

import random

import pytest

from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.teach.door import record
from mailfilter.teach.sharing.agreement import DAILY_SHARE
from mailfilter.teach.training import example, train
from mailfilter.teach.user_actions import Act
from tests.mailbag import compose, first_lessons, ham, seminar, spam
from tests.records import days_ago, decision
from tests.store.users import junked_for, layer, let_days_pass, report_run, shared_lessons, teach

TEN = ["ann", "bob", "cy", "dee", "eve", "fay", "gus", "hal", "ida", "jo"]


def deliver(engine, message, users, days, verdict="ham"):
    recipients = " ".join(f"{user}@example.org" for user in users)
    facts = {"at": days_ago(days), "account": "lmtp", "extract": None, "recipients": recipients, "verdict": verdict}
    engine.store.history.record([decision(message, "passed", **facts)])


def keys_of(messages):
    return {extract(message).key for message in messages}


def news(engine, before):
    return {key for key, *_ in shared_lessons(engine) - before}


@pytest.mark.parametrize("seed", range(3))
def test_whatever_one_user_does_the_shared_model_stays_as_it_is(trained, seed):
    chance, before = random.Random(seed), trained.store.lessons.extent("default")
    for count in 1, 1, 20, 200:
        label, make = chance.choice([Label.HAM, Label.SPAM]), chance.choice([ham, spam, seminar])
        mail = [make(1000 + chance.randrange(300)) for _ in range(count)]
        teach(trained, "mal", label, *mail, act=chance.choice(list(Act)), was_spam=chance.choice([True, False, None]))
        train(trained, layer("mal"), [[example(extract(each), chance.choice(list(Label)[:2]), None) for each in mail]])
    assert trained.store.lessons.extent("default") == before


def season(engine, *users):
    for user in users:
        teach(engine, user, Label.HAM, *map(ham, range(500, 510)), act=Act.FOUND)
    let_days_pass(engine, 2)


def test_a_newcomer_has_no_share_without_company(trained):
    before = shared_lessons(trained)
    teach(trained, "mal", Label.SPAM, *map(spam, range(1000, 1020)))
    let_days_pass(trained, 2)
    assert shared_lessons(trained) == before


def test_a_flood_gives_a_days_share_and_nothing_from_one_who_often_contradicts_the_model(trained):
    season(trained, "ann", "mal")
    before = shared_lessons(trained)
    teach(trained, "ann", Label.HAM, *map(ham, range(1000, 1200)), act=Act.LEFT)
    teach(trained, "mal", Label.HAM, *map(ham, range(2000, 2100)), act=Act.LEFT)
    teach(trained, "mal", Label.HAM, *map(spam, range(1000, 1020)), was_spam=True)
    for _ in range(3):
        let_days_pass(trained, 2)
    assert len(news(trained, before)) == DAILY_SHARE
    assert news(trained, before) <= keys_of(map(ham, range(1000, 1200)))


def test_users_who_merely_use_their_mail_teach_the_site_in_equal_shares(trained):
    before = shared_lessons(trained)
    mail = {"mal": range(1000, 1200), "ann": range(2000, 2012), "bob": range(3000, 3010)}
    for user, numbers in mail.items():
        teach(trained, user, Label.HAM, *map(ham, numbers), act=Act.LEFT)
    assert [len(news(trained, before) & keys_of(map(ham, numbers))) for numbers in mail.values()] == [10, 10, 10]


@pytest.mark.parametrize(("users", "shared"), [(2, 0), (3, 30)])
def test_first_starts_teach_only_in_company(trained, users, shared):
    before = shared_lessons(trained)
    for place, user in enumerate(TEN[:users], 1):
        teach(trained, user, Label.HAM, *map(ham, range(1000 * place, 1000 * place + 10)), act=Act.FOUND)
    let_days_pass(trained, 2)
    assert len(news(trained, before)) == shared


def test_a_sites_only_user_teaches_it_at_once_until_another_gets_mail(engine):
    for lesson in first_lessons():
        teach(engine, "ann", lesson.label, (ham if lesson.label is Label.HAM else spam)(len(shared_lessons(engine))))
    assert len(shared_lessons(engine)) == 80
    deliver(engine, ham(1), ["bob"], days=0)
    teach(engine, "ann", Label.SPAM, seminar(1))
    assert len(shared_lessons(engine)) == 80


@pytest.mark.parametrize(("reader", "is_learned"), [("bob", False), ("ann+news", True)])
def test_a_lone_report_teaches_nobody_else_if_another_user_gets_that_sender(trained, reader, is_learned):
    season(trained, "ann")
    before = shared_lessons(trained)
    deliver(trained, spam(1001, sender="offers@shop.example"), ["ann", reader], days=7, verdict="unsure")
    teach(trained, "ann", Label.SPAM, spam(1000, sender="offers@shop.example"))
    let_days_pass(trained, 2)
    assert bool(news(trained, before)) == is_learned


@pytest.mark.parametrize(("domain", "is_learned"), [("news.example.net", False), ("example.net", True)])
@pytest.mark.parametrize("is_in_transit", [False, True])
def test_a_newsletter_with_a_new_address_for_each_issue_is_one_sender(trained, domain, is_learned, is_in_transit):
    season(trained, "ann")
    if is_in_transit:
        deliver(trained, ham(1001, sender=f"issue1@{domain}"), ["bob"], days=7, verdict="unsure")
    else:
        teach(trained, "bob", Label.HAM, ham(1001, sender=f"issue1@{domain}"), act=Act.FOUND)
    before = shared_lessons(trained)
    teach(trained, "ann", Label.SPAM, spam(1000, sender=f"issue2@{domain}"))
    let_days_pass(trained, 2)
    assert bool(news(trained, before)) == is_learned


@pytest.mark.parametrize(
    ("days", "verdict", "reporters", "is_junked_for_all"),
    [(7, "ham", 3, False), (1, "ham", 3, True), (7, "unsure", 3, True), (7, "ham", 9, True)],
)
def test_a_newsletter_stays_and_a_spammer_gains_nothing_by_being_missed(
    trained, days, verdict, reporters, is_junked_for_all
):
    deliver(trained, seminar(50), TEN, days, verdict)
    report_run(trained, TEN[:reporters])
    assert junked_for(trained, seminar(99), ["jo"]) == ["jo"] * is_junked_for_all


def test_a_slip_takes_nothing_from_the_model_that_the_user_founded(engine):
    teach(engine, "ann", Label.HAM, *map(ham, range(19)), act=Act.FOUND)
    teach(engine, "ann", Label.SPAM, *map(spam, range(60)), act=Act.FOUND)
    teach(engine, "bob", Label.HAM, *map(ham, range(100, 160)), act=Act.FOUND)
    before = shared_lessons(engine)
    teach(engine, "ann", Label.HAM, *map(spam, range(20)), was_spam=True)
    assert len(before) == 139
    assert shared_lessons(engine) == before


def test_one_user_cannot_undo_what_three_agree_on(trained):
    report_run(trained)
    teach(trained, "mal", Label.HAM, *map(seminar, range(200)), was_spam=True)
    assert junked_for(trained, seminar(999), ["mal", "newcomer"]) == ["newcomer"]


def test_a_footer_that_good_mail_has_makes_no_agreement(trained, teach_model):
    footer = " ".join(f"footer{number}" for number in range(100))

    def post(number):
        text = " ".join(f"p{number}w{word}" for word in range(20))
        return compose("Post", f"{text} {footer}", f"poster{number}@example.net", number=number)

    teach_model(map(post, range(20)))
    before = shared_lessons(trained)
    for number, user in enumerate(TEN[:3], 50):
        teach(trained, user, Label.SPAM, post(number))
    assert not news(trained, before)


@pytest.fixture
def teach_model(trained):
    return lambda good: record(trained, [example(extract(message), Label.HAM, None) for message in good])
