"""Wrong labels in mail that was found, and slips in what the user moves."""

import json
import math
import random

import pytest

from mailfilter.judge import Verdict
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import extract
from mailfilter.store.lessons.queries import search_lessons
from mailfilter.store.searching import SHORT_KEY, Search
from mailfilter.teach.audit import contradicted
from mailfilter.teach.door import maintain, record, take_back, teach
from mailfilter.teach.slips import open_questions
from mailfilter.teach.user_actions import Act, UserAction
from tests.mailbag import HAM_SENTENCES, SPAM_SENTENCES, compose, ham, spam

MAKE = {Label.HAM: ham, Label.SPAM: spam}
OTHER = {Label.HAM: Label.SPAM, Label.SPAM: Label.HAM}


def lessons(messages, label):
    return [Lesson(extract(message), label) for message in messages]


def keys(some):
    return {each.extract.key for each in some}


def move(engine, messages, label, act=Act.MOVED):
    teach(
        engine,
        [UserAction(extract(each), label, act, None, label is Label.HAM) for each in messages],
        "home",
        "default",
    )


def asked(engine):
    return {question.kind: len(question.lessons) for question in open_questions(engine.store)}


def junked(engine, make):
    return sum(engine.judge(make(number)).verdict is Verdict.SPAM for number in range(5000, 5030))


GOOD = lessons(map(ham, range(60)), Label.HAM)
JUNK = lessons(map(spam, range(12)), Label.SPAM)


def test_clean_folders_lose_no_lesson(engine):
    assert not contradicted(engine, "default", [*GOOD, *JUNK])


@pytest.mark.parametrize(("label", "count"), [(Label.HAM, 1), (Label.HAM, 15), (Label.SPAM, 1), (Label.SPAM, 3)])
def test_wrong_labels_of_either_kind_are_found(engine, label, count):
    wrong = lessons(map(MAKE[OTHER[label]], range(100, 100 + count)), label)
    found = contradicted(engine, "default", [*GOOD, *JUNK, *wrong])
    assert len(keys(wrong) - found) <= count / 5
    assert len(found - keys(wrong)) <= 2 * count


def test_a_junk_folder_of_good_mail_costs_no_good_lesson(engine):
    wrong = lessons(map(ham, range(100, 130)), Label.SPAM)
    found = contradicted(engine, "default", [*GOOD, *wrong])
    assert len(keys(wrong) - found) < 5 or len(keys(GOOD) - found) < 20, "too few are left to junk anything"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("is_slip", [True, False])
@pytest.mark.parametrize("label", [Label.HAM, Label.SPAM])
def test_a_slip_is_doubted_and_true_corrections_are_not_however_the_batch_is_cut(trained, label, is_slip, seed):
    chance, make = random.Random(seed), MAKE[OTHER[label] if is_slip else label]
    batch = [make(number, sender=f"new{number}@far.example") for number in range(1000, 1040)]
    while batch:
        size = chance.randint(1, 1 + 14 * seed)
        move(trained, batch[:size], label)
        del batch[:size]
    assert sum(asked(trained).values()) in (range(30, 41) if is_slip else [0])
    assert trained.store.lessons.counts("default")[label] == 80 - sum(asked(trained).values())
    assert junked(trained, spam) == 30
    assert all(each.log_odds < 0 for each in trained.load().spam.scores([extract(ham(n)) for n in range(5000, 5030)]))


@pytest.mark.parametrize("label", [Label.HAM, Label.SPAM])
def test_a_whole_folder_moved_by_mistake_leaves_the_words_their_lessons(trained, label):
    move(trained, map(MAKE[OTHER[label]], range(40)), label)
    assert sum(asked(trained).values()) == 40
    assert trained.load().spam.lessons == [40, 40]
    stranger = {"sender": "new@far.example", "subject": "Something else"}
    scores = trained.load().spam.scores([extract(make(5000, **stranger)) for make in (ham, spam)])
    assert scores[0].log_odds < 0 < scores[1].log_odds


def test_the_fourteen_messages_of_a_list_that_is_unlike_all_else_are_doubted(trained):
    posts = [compose(f"Re: Topic{n}", f"word{n} term{n} name{n}", f"a{n}@b{n}.example", number=n) for n in range(14)]
    move(trained, posts, Label.HAM, Act.FOUND)
    move(trained, posts, Label.SPAM)
    maintain(trained)
    assert asked(trained) == {"reports": 14}


@pytest.mark.parametrize("label", [Label.HAM, Label.SPAM])
def test_a_lone_contrary_correction_settles_its_message_unasked_and_counts_once_two_later_ones_agree(trained, label):
    def scores():
        return [each.log_odds for each in trained.load().spam.scores([extract(ham(5000)), extract(spam(5000))])]

    plainest = "\n".join(HAM_SENTENCES if label is Label.SPAM else SPAM_SENTENCES)
    before, taught = scores(), []
    for number in range(1000, 1003):
        assert scores() == before
        move(trained, [message := MAKE[OTHER[label]](number, body=plainest)], label)
        assert trained.judge(message).verdict == label
        maintain(trained)
        trained.store.database.query("UPDATE lessons SET taught_at = taught_at - 86400")
        taught.append(extract(message).key)
    found = trained.store.lessons.find("default", taught)
    assert [Origin(found[key].origin).is_doubted for key in taught] == [False, True, True]
    assert not asked(trained)


def test_a_slip_spares_the_plain_spam_that_was_reported_around_it(trained):
    move(trained, map(spam, range(1000, 1020)), Label.SPAM)
    move(trained, map(ham, range(1000, 1020)), Label.SPAM)
    move(trained, [spam(2000)], Label.SPAM)
    assert (asked(trained), trained.store.lessons.counts("default")[Label.SPAM]) == ({"reports": 20}, 61)


def test_whoever_wants_twenty_spam_like_senders_gets_them_all_and_no_other_spam(trained):
    def offers(issue):
        return [spam(issue + each, sender=f"offers@shop{each}.example") for each in range(20)]

    move(trained, offers(1000), Label.HAM)
    assert asked(trained) == {"rescues": 20}
    assert Verdict.SPAM not in {trained.judge(each).verdict for each in offers(2000)}
    assert junked(trained, spam) == 30


@pytest.mark.parametrize("name", ["questions", "held"])
def test_questions_are_shown_and_then_accepted_dropped_or_dragged_back(trained, command, name):
    move(trained, map(ham, range(1000, 1020)), Label.SPAM)
    assert "Did you mean to move 20 messages to Junk?" in command("status")
    assert {json.loads(line)["teacher"] for line in command(name, "--json").splitlines()} == {"home"}
    move(trained, map(ham, range(1000, 1005)), Label.HAM)
    assert "15 messages" in command(name)
    assert "IMAP account" in command(name, "--move-back", status=2)
    assert "Learned nothing from 15 messages" in command(name, "--drop")
    assert trained.store.lessons.counts("default")[Label.SPAM] == 40

    move(trained, map(ham, range(2000, 2020)), Label.SPAM)
    move(trained, map(spam, range(20)), Label.HAM)
    assert "reports or rescues" in command(name, "--accept", status=2)
    assert "Learned from 20 messages" in command(name, "reports", "--accept")
    command(name, "--drop")
    move(trained, [spam(3000)], Label.SPAM)
    assert (trained.store.lessons.counts("default")[Label.SPAM], command(name)) == (
        61,
        "The filter has no questions.\n",
    )


def test_status_names_the_lessons_after_which_the_catch_fell_until_they_are_taken_back(trained, command):
    for make, label in (ham, Label.HAM), (spam, Label.SPAM):
        record(trained, lessons((make(n, sender=f"a@site{label}{n}.example") for n in range(100, 125)), label))
    maintain(trained)
    wrong = lessons((spam(n, sender=f"a@site{n}.example") for n in range(1000, 1060)), Label.HAM)
    record(trained, wrong)
    maintain(trained)
    [notice] = [each for each in json.loads(command("status", "--json"))["attention"] if "down from 100%" in each]
    assert "60 messages as good mail" in notice
    assert sum(key[:SHORT_KEY] in notice for key in keys(wrong)) == 3
    assert "learned good mail" in command(*notice.split("`")[1].split()[1:])
    take_back(
        trained,
        "default",
        search_lessons(trained.store.database, "default", Search(since=wrong[0].taught_at)),
        math.inf,
    )
    assert "down from" not in command("status")
