"""What the user's drags settle at once, before the evidence has caught up.

One drag settles where the rest of that thread goes, and that sender's near-copies. It settles all mail of a sender or
list whose mail has gone nowhere else; for any other, three in a row do. Each kind of precedent keeps a record of how
often it was followed, since not every user files so steadily.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from mailfilter.mail.extract import Extract
from mailfilter.mail.provenance import is_bulk
from mailfilter.senders.likeness import NEAR_COPY, Sketches, sketch_of, wording_of
from mailfilter.sorter.notices import sign_of_notice
from mailfilter.sorter.trails import Trails, ancestors, keep_latest, source_of, trail_names

MAX_SKETCHES = 1000
MAX_OUTCOMES = 200
HABIT_DRAGS = 3


class Kind(StrEnum):
    LIKE = "like"  # The same thread, or a near-copy.
    PERSON = "person"  # A sender whose mail has gone nowhere else.
    BULK = "bulk"  # The same for bulk mail, which may have lain in the inbox.
    HABIT = "habit"  # A sender or list that was dragged to one folder again and again.


# Each record starts with this many outcomes that were right, and half a one that was wrong.
ASSUMED_RIGHT = {Kind.LIKE: 30, Kind.PERSON: 20, Kind.BULK: 50, Kind.HABIT: 50}


class Precedent(NamedTuple):
    column: int
    kind: Kind
    confidence: float


class Past(NamedTuple):
    """Of the latest lessons from a message's list or sender, dragged or not."""

    filed: list[int]  # Their columns, oldest first, without the inbox's.
    has_stayed: bool  # Whether any was for the inbox.


class Precedents:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self.drags = Trails(state.get("drags"))
        self._sketches: dict[int, bytes] = state.get("sketches", {})  # By lesson.
        # By kind and lesson: did it follow its precedent?
        self._outcomes: dict[str, dict[int, bool]] = state.get("outcomes", {kind.value: {} for kind in Kind})

    def state(self) -> dict[str, Any]:
        return {"drags": self.drags.marks, "sketches": self._sketches, "outcomes": self._outcomes}

    def find(self, extract: Extract, past: Past) -> Precedent | None:
        """The closest one, or a surer one that agrees with it."""
        found = [Precedent(column, kind, self._confidence(kind)) for column, kind in self._all(extract, past)]
        agreeing = [each for each in found if each.column == found[0].column]
        return max(agreeing, key=lambda each: each.confidence, default=None)

    def record(self, number: int, extract: Extract, past: Past, column: int) -> None:
        """Note whether a lesson follows its precedents."""
        for expected, kind in self._all(extract, past):
            keep_latest(self._outcomes[kind], number, expected == column, MAX_OUTCOMES)

    def add(self, number: int, extract: Extract, column: int) -> None:
        self.drags.add([*trail_names(extract), *notice_names(extract)], number, column)
        keep_latest(self._sketches, number, sketch_of(extract), MAX_SKETCHES)

    def remove(self, number: int, extract: Extract) -> None:
        self._sketches.pop(number, None)
        for outcomes in self._outcomes.values():
            outcomes.pop(number, None)
        if self.drags.marks:
            self.drags.remove([*trail_names(extract), *notice_names(extract)], number)

    def _all(self, extract: Extract, past: Past) -> Iterator[tuple[int, Kind]]:
        if thread := self.drags.columns(ancestors(extract)):
            yield thread[-1], Kind.LIKE
        if not (drags := self.drags.columns(source_of(extract))[-HABIT_DRAGS:]):
            return
        sketch = self._sketches.get(self.drags.latest_lesson(source_of(extract)[0]))
        if sketch and not thread and Sketches([sketch]).likeness(wording_of(extract))[0] >= NEAR_COPY:
            yield drags[-1], Kind.LIKE
        if len(drags) == HABIT_DRAGS and len({*drags, *past.filed[-1:]}) == 1:
            yield drags[-1], Kind.HABIT
        elif len({*drags, *past.filed}) == 1 and (is_bulk(extract) or not past.has_stayed):
            yield drags[-1], Kind.BULK if is_bulk(extract) else Kind.PERSON

    def _confidence(self, kind: Kind) -> float:
        outcomes, assumed = self._outcomes[kind], ASSUMED_RIGHT[kind]
        return (sum(outcomes.values()) + assumed) / (len(outcomes) + assumed + 0.5)


def notice_names(extract: Extract) -> list[str]:
    """Its source together with its sign of being a notice, if it has both."""
    return [f"{source} {sign}" for source in source_of(extract) if (sign := sign_of_notice(extract))]
