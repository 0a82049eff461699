"""What a model learns from: a message, its label, and how we came by that."""

import time
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import msgspec

from mailfilter.mail.extract import Extract

INBOX = "INBOX"  # As a lesson's folder: "this stays in the inbox".


class Label(StrEnum):
    HAM = "ham"
    SPAM = "spam"
    SENT = "sent"  # The user's own mail: teaches whom they write to, and nothing about spam.


class Origin(StrEnum):
    """How we came by a lesson."""

    TRAINED = "trained"  # `train`, or a feedback Maildir
    REPORTED = "reported"  # The user moved it to Junk.
    RESCUED = "rescued"  # The user took it out of Junk.
    FILED = "filed"  # The user moved it between kept folders.
    FOUND = "found"  # It was there at the first start.
    KEPT = "kept"  # It stayed where it was for some days.
    # A correction that waits for agreement or an answer. It settles its own message and sender, and no other mail:
    DOUBTED_REPORT = "doubted-reported"
    DOUBTED_RESCUE = "doubted-rescued"
    DOUBTED_FOUND = "doubted-found"  # It lay unread, and looks like spam. Until the answer it teaches nothing.
    BORROWED = "pooled-borrowed"  # Spam of the first account's, for its words alone.
    # A shared model took it from a user's layer, for its words alone:
    POOLED = "pooled"
    POOLED_SILENCE = "pooled-silence"
    POOLED_CORRECTION = "pooled-correction"
    AGREED = "agreed"  # A correction that several users made, which therefore counts for all.

    @property
    def is_inferred(self) -> bool:
        """An inferred lesson never overrides what the user said."""
        return self in (Origin.FOUND, Origin.KEPT, Origin.DOUBTED_FOUND) or self.is_shared

    @property
    def is_doubted(self) -> bool:
        return self.startswith("doubted-")

    @property
    def believed(self) -> "Origin":
        """What a doubted lesson is once the doubt is gone."""
        return Origin(self.removeprefix("doubted-"))

    @property
    def is_shared(self) -> bool:
        return self.is_pooled or self is Origin.AGREED

    @property
    def is_pooled(self) -> bool:
        return self.startswith(Origin.POOLED)

    @property
    def pooled(self) -> "Origin":
        """What a user's lesson becomes in the shared model."""
        if self.is_silence:
            return Origin.POOLED_SILENCE
        return Origin.POOLED_CORRECTION if self.is_correction else Origin.POOLED

    @property
    def is_silence(self) -> bool:
        return self in (Origin.KEPT, Origin.FILED, Origin.POOLED_SILENCE)

    @property
    def shows_mistake(self) -> bool:
        """A correction, whoever made it."""
        return self.is_correction or self in (Origin.POOLED_CORRECTION, Origin.AGREED)

    @property
    def is_correction(self) -> bool:
        return self in (Origin.REPORTED, Origin.RESCUED, Origin.DOUBTED_REPORT, Origin.DOUBTED_RESCUE)


class Lesson(msgspec.Struct):
    extract: Extract
    label: Label
    origin: Origin = Origin.TRAINED
    folder: str | None = None  # Where this ham belongs, if that is known.
    taught_at: float = msgspec.field(default_factory=time.time)  # This says which is later. The log's order does not.
    teacher: str = ""  # An account's name, or the door that it came by.
    overruled: tuple[Label, Origin] | None = None  # Of a doubted one in the log: the lesson that it replaced.

    def __post_init__(self) -> None:
        self.extract = self.extract.as_stored()  # A lesson teaches the same now as when it is read from the store.


class Change(NamedTuple):
    """An entry in a model's log: a lesson to learn, or to take back."""

    number: int  # The lesson's place in the log. Taking it back repeats the number.
    lesson: Lesson
    taken_back: bool = False


def for_senders(changes: Iterable[Change]) -> list[Change]:
    """The changes as the memory of senders takes them, which believes a doubted correction.

    Good mail still counts as kept while its report is in doubt, or a slip would junk all that regular senders write.
    """
    recast = []
    for change in changes:
        label, origin = change.lesson.label, change.lesson.origin
        if label is Label.SPAM and change.lesson.overruled and change.lesson.overruled[0] is Label.HAM:
            recast.append(_recast(change, Label.HAM, Origin.KEPT))
        if origin is not Origin.DOUBTED_FOUND:
            recast.append(_recast(change, label, origin.believed) if origin.is_doubted else change)
    return recast


def for_mail_at_large(changes: Iterable[Change]) -> list[Change]:
    """The changes as the spam model takes them. For a doubted lesson it keeps the one before, if there was one."""
    return [
        _recast(each, *each.lesson.overruled) if each.lesson.overruled else each
        for each in changes
        if each.lesson.label is not Label.SENT and (each.lesson.overruled or not each.lesson.origin.is_doubted)
    ]


def _recast(change: Change, label: Label, origin: Origin) -> Change:
    return change._replace(lesson=msgspec.structs.replace(change.lesson, label=label, origin=origin))
