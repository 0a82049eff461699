"""Our verdicts on mail in transit against an earlier filter's, and who was right by what users then did."""

from collections.abc import Iterator

import msgspec

from mailfilter.lesson import Label
from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.history.transit import Dispute, TransitHistory

DAYS = 14
EXAMPLES = 10
_USERS_DID = {"spam": "reported", "ham": "rescued", None: "left alone"}


class Example(msgspec.Struct):
    at: float
    key: str
    sender: str
    subject: str
    recipients: list[str]
    score: float | None
    users: str  # What they did with it.

    @classmethod
    def of(cls, dispute: Dispute) -> "Example":
        entry, did = dispute.entry, _USERS_DID[dispute.said]
        return cls(entry.at, entry.key, entry.sender, entry.subject, entry.recipients.split(), entry.score, did)


class Difference(msgspec.Struct):
    """The mail that only one filter took for spam."""

    messages: int
    reported: int
    rescued: int
    newest: list[Example]


class Comparison(msgspec.Struct):
    since: float
    messages: int
    both_spam: int
    both_good: int
    only_mailfilter: Difference
    only_earlier: Difference
    mailfilter_right: int
    earlier_right: int

    def summary(self) -> Iterator[str]:
        if not self.messages:
            yield "No mail has passed a listener in this time."
            return
        total = counted(self.messages, "message")
        yield f"Of {total}, both filters took {self.both_spam:,} for spam and let {self.both_good:,} pass."
        if not (self.both_spam or self.only_earlier.messages):
            yield "No earlier filter has marked any as spam. It must come before mailfilter, and add a header."
        yield (
            f"Where they differ, users' moves show mailfilter right {counted(self.mailfilter_right, 'time')} "
            f"and the earlier filter {counted(self.earlier_right, 'time')}."
        )

    def differences(self) -> Iterator[tuple[str, Difference]]:
        """Each under its heading."""
        for name, each in ("mailfilter", self.only_mailfilter), ("the earlier filter", self.only_earlier):
            moves = f"{each.reported:,} reported, {each.rescued:,} rescued"
            left = each.messages - each.reported - each.rescued
            yield f"Spam only to {name}: {each.messages:,} ({moves}, {left:,} left alone)", each


def compare(store: Store, since: float, examples: int = EXAMPLES) -> Comparison:
    history = TransitHistory(store.database)
    with store.database.consistent_read():
        counts, newest = history.disputes(since, examples)
        good, spam = history.count(Label.HAM.value, since), history.count(Label.SPAM.value, since)

    def difference(earlier: str) -> Difference:
        reported, rescued, left = (counts[earlier, said] for said in _USERS_DID)
        shown = [Example.of(each) for each in newest if each.entry.earlier == earlier]
        return Difference(reported + rescued + left, reported, rescued, shown)

    ours, theirs = difference(Label.HAM), difference(Label.SPAM)
    right = ours.reported + theirs.rescued, ours.rescued + theirs.reported
    return Comparison(since, good + spam, spam - theirs.messages, good - ours.messages, ours, theirs, *right)
