"""The feedback table of docs/feedback.md, row by row, with no server."""

import pytest

from mailfilter.accounts.sync.arrivals import Arrival, Earlier, Meaning, after_arrival, meaning_of
from mailfilter.lesson import Label, Origin
from mailfilter.mail.extract import Extract
from mailfilter.store.mailbox.messages import JUNK, Hand, Known
from mailfilter.teach.user_actions import Act, UserAction, origin_of

GONE, STAYS, JUST_CAME = Earlier


def known(folder, hand=Hand.SERVER):
    return Known("key", "stamp", folder, hand, 0, None, "first")


@pytest.mark.parametrize(
    ("before", "arrival", "earlier", "meaning", "hand"),
    [
        (None, Arrival("INBOX"), GONE, Meaning.NEW, Hand.UNJUDGED),
        (None, Arrival("INBOX", frozenset({"\\seen"})), GONE, Meaning.MET_LATE, Hand.SERVER),
        (None, Arrival("INBOX", frozenset({"$notjunk"})), GONE, Meaning.MET_LATE, Hand.SERVER),
        (None, Arrival(JUNK), GONE, Meaning.SERVER_PUT, Hand.SERVER),
        (None, Arrival("Lists"), GONE, Meaning.SERVER_PUT, Hand.SERVER),
        (None, Arrival(JUNK, is_tagged_by_us=True), GONE, Meaning.TAG_PUT, Hand.FILTER),
        (known(JUNK, Hand.FILTER), Arrival(JUNK), GONE, Meaning.NOTHING, Hand.FILTER),
        (known("INBOX"), Arrival(JUNK), GONE, Meaning.MOVED, Hand.USER),
        (known("INBOX"), Arrival(JUNK), STAYS, Meaning.MOVED, Hand.USER),
        (known("INBOX", Hand.TAG), Arrival(JUNK), GONE, Meaning.TAG_PUT, Hand.FILTER),
        (known(JUNK, Hand.FILTER), Arrival("INBOX"), GONE, Meaning.MOVED, Hand.USER),
        (known(JUNK, Hand.FILTER), Arrival("INBOX"), STAYS, Meaning.DOUBTFUL, Hand.FILTER),
        (known("INBOX"), Arrival("Lists"), GONE, Meaning.MOVED, Hand.USER),
        (known("INBOX"), Arrival("INBOX"), GONE, Meaning.PLACED, Hand.USER),
        (known("Lists"), Arrival("INBOX"), JUST_CAME, Meaning.NEW, Hand.UNJUDGED),
        (known(JUNK), Arrival("INBOX", delivery="second"), STAYS, Meaning.NEW, Hand.UNJUDGED),
        (known("Lists", Hand.USER), Arrival("INBOX", delivery="second"), STAYS, Meaning.NOTHING, Hand.USER),
        (known(JUNK), Arrival("INBOX", is_renumbered=True), GONE, Meaning.PLACED, Hand.USER),
        (known("INBOX", Hand.DIGEST), Arrival(JUNK), GONE, Meaning.NOTHING, Hand.DIGEST),
    ],
)
def test_what_an_arrival_means(before, arrival, earlier, meaning, hand):
    assert meaning_of(before, arrival, earlier) is meaning
    assert after_arrival(before or known(arrival.folder), arrival, meaning, None).hand == hand


@pytest.mark.parametrize(
    ("label", "act", "was_spam", "taught_as", "origin"),
    [
        (Label.SPAM, Act.MOVED, False, None, Origin.REPORTED),
        (Label.SPAM, Act.SORTED, False, None, Origin.REPORTED),
        (Label.SPAM, Act.SORTED, True, None, Origin.TRAINED),
        (Label.SPAM, Act.SORTED, None, None, Origin.TRAINED),
        (Label.SPAM, Act.FOLLOWED_TAG, True, None, None),
        (Label.SPAM, Act.FOLLOWED_TAG, True, Label.HAM, Origin.REPORTED),
        (Label.SPAM, Act.FOUND, None, None, Origin.FOUND),
        (Label.HAM, Act.MOVED, True, None, Origin.RESCUED),
        (Label.HAM, Act.SORTED, True, None, Origin.RESCUED),
        (Label.HAM, Act.MOVED, None, Label.SPAM, Origin.RESCUED),
        (Label.HAM, Act.MOVED, False, Label.SPAM, Origin.FILED),
        (Label.HAM, Act.SORTED, False, None, Origin.TRAINED),
        (Label.HAM, Act.LEFT, None, None, Origin.KEPT),
    ],
)
def test_what_an_action_teaches(label, act, was_spam, taught_as, origin):
    assert origin_of(UserAction(Extract("key"), label, act, None, was_spam), taught_as) is origin
