"""What somebody did with a message, and what that teaches. The one place that says what a correction is. No I/O."""

from enum import Enum, auto
from typing import NamedTuple

from mailfilter.lesson import Label, Origin
from mailfilter.mail.extract import Extract


class Act(Enum):
    MOVED = auto()  # The user dragged it, or pressed a button.
    SORTED = auto()  # The user handed it over as an example.
    FOLLOWED_TAG = auto()  # It went to Junk with our own tag on it, so a Sieve rule may have moved it.
    FOUND = auto()  # It was there before us.
    FOUND_UNREAD = auto()  # The same, and nothing shows that the user wants it.
    LEFT = auto()  # Nobody has moved it for some days.
    JUNKED = auto()  # The same, in Junk, where our own verdict put it.
    DELETED = auto()  # Unread.
    ANSWERED = auto()  # Left, and the user has replied.
    PUT_AWAY = auto()  # The user archived it, or filed it among many.


class UserAction(NamedTuple):
    extract: Extract
    label: Label  # What its place says that it is.
    act: Act
    folder: str | None = None
    was_spam: bool | None = None  # Whether it stood as spam before. None if the transport cannot tell.

    @property
    def is_silence(self) -> bool:
        return self.label is not Label.SENT and self.act in (Act.LEFT, Act.JUNKED, Act.DELETED, Act.PUT_AWAY)


def origin_of(action: UserAction, taught_as: str | None = None) -> Origin | None:
    """None if it teaches nothing. `taught_as` is the label of the message's standing lesson."""
    if action.act in (Act.FOUND, Act.FOUND_UNREAD):
        return Origin.FOUND
    if action.act in (Act.LEFT, Act.JUNKED, Act.DELETED, Act.ANSWERED):
        return Origin.KEPT
    if action.act is Act.FOLLOWED_TAG:  # To learn from our own verdict would harden our mistakes.
        return Origin.REPORTED if taught_as == Label.HAM else None
    if action.label is Label.SPAM:
        return Origin.REPORTED if action.act is Act.MOVED or action.was_spam is False else Origin.TRAINED
    if action.label is Label.HAM and (taught_as == Label.SPAM if action.was_spam is None else action.was_spam):
        return Origin.RESCUED
    return Origin.FILED if action.act in (Act.MOVED, Act.PUT_AWAY) else Origin.TRAINED
