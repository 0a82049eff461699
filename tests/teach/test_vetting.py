"""Spam that was opened and left in the inbox."""

import pytest

from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.teach.vetting import without_opened_spam
from tests.mailbag import ham, spam


def lessons(messages, label):
    return [Lesson(extract(message), label) for message in messages]


STRANGERS = lessons((ham(number, sender=f"someone{number}@far.example") for number in range(60)), Label.HAM)
JUNK = lessons(map(spam, range(8)), Label.SPAM)
OPENED = lessons(map(spam, range(100, 110)), Label.HAM)


def test_a_clean_inbox_loses_no_lesson():
    assert without_opened_spam([*STRANGERS, *JUNK], ()) == [*STRANGERS, *JUNK]


def test_opened_spam_is_found_with_little_in_junk():
    left = without_opened_spam([*STRANGERS, *OPENED, *JUNK], ())
    assert sum(each in left for each in OPENED) <= 2
    assert sum(each in left for each in STRANGERS) >= 50
    assert left[-len(JUNK) :] == JUNK


@pytest.mark.parametrize(
    ("offers", "put_away"),
    [
        (OPENED, {each.extract.key for each in OPENED}),
        (lessons((spam(number, sender="offers@shop.example") for number in range(100, 110)), Label.HAM), ()),
    ],
)
def test_mail_that_is_put_away_or_comes_regularly_is_wanted(offers, put_away):
    assert without_opened_spam(given := [*STRANGERS, *offers, *JUNK], put_away) == given
