"""What the user's drags settle at once, before the evidence has caught up.

One drag settles where the rest of that thread goes, and that sender's near-copies. It settles all mail of a sender or
list whose mail has gone nowhere else; for any other, three in a row do. Each kind of precedent keeps a record of its
own, since not every user files so steadily.
"""

from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from mailfilter.mail.extract import Extract
from mailfilter.mail.provenance import is_bulk
from mailfilter.sorter.evidence import Evidence
from mailfilter.sorter.latest import keep_latest
from mailfilter.sorter.streaks import ancestor_keys, has_source, notice_keys, source_key, thread_keys
from mailfilter.sorter.views import VIEWS, Bag, Indexes

MAX_PRECEDENTS = 1000
MAX_SOURCES = 5000
NEAR_COPY = 0.6  # The cosine of two messages' words, weighted by rarity.
HABIT_DRAGS = 3
MAX_OUTCOMES = 200


class Kind(StrEnum):
    LIKE = "like"  # The same thread, or a near-copy.
    PERSON = "person"  # A sender whose mail has gone nowhere else.
    BULK = "bulk"  # The same for bulk mail, which may have lain in the inbox.
    HABIT = "habit"  # A sender or list that was dragged to one folder again and again.


# Outcomes, beside half a one that was wrong.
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
        # By thread or source: the lesson's number, its column and, for a source, the slots of its words.
        self._dragged: dict[int, tuple[int, int, bytes]] = state.get("dragged", {})
        self._trails: dict[int, list[tuple[int, int]]] = state.get("trails", {})  # By source: lessons and columns.
        # By kind and lesson: did it follow its precedent?
        self._outcomes: dict[str, dict[int, bool]] = state.get("outcomes", {kind.value: {} for kind in Kind})

    def state(self) -> dict[str, Any]:
        return {"dragged": self._dragged, "trails": self._trails, "outcomes": self._outcomes}

    def find(self, extract: Extract, bag: Bag, evidence: Evidence, past: Past) -> Precedent | None:
        of_source = self._of_source(extract, past)
        if not (keys := self._matches(extract, bag, evidence)):
            return of_source
        like = self._precedent(self._dragged[keys[0]][1], Kind.LIKE)
        is_outdone = of_source and of_source.column == like.column and of_source.confidence > like.confidence
        return of_source if is_outdone else like

    def drags(self, extract: Extract) -> list[int]:
        """The columns to which mail of its list or sender was last dragged, oldest first."""
        return [column for _, column in self._trails.get(source_key(extract), ())]

    def column_of_notice(self, extract: Extract) -> int | None:
        return next((self._dragged[key][1] for key in notice_keys(extract) if key in self._dragged), None)

    def test_likeness(self, number: int, extract: Extract, bag: Bag, evidence: Evidence, column: int) -> None:
        """Note whether a lesson follows its thread or near-copy, and drop the precedents that it breaks."""
        if keys := self._matches(extract, bag, evidence):
            keep_latest(self._outcomes[Kind.LIKE], number, self._dragged[keys[0]][1] == column, MAX_OUTCOMES)
            for key in dict.fromkeys(keys):
                if self._dragged[key][1] != column:
                    del self._dragged[key]

    def test_source(self, number: int, extract: Extract, past: Past, column: int, plain: int | None) -> None:
        """`plain` is the column of which the evidence was sure. A precedent earns nothing by saying the same."""
        if (precedent := self._of_source(extract, past)) and precedent.column != plain:
            keep_latest(self._outcomes[precedent.kind], number, precedent.column == column, MAX_OUTCOMES)

    def add(self, number: int, extract: Extract, bag: Bag, column: int) -> None:
        words = dict.fromkeys([*thread_keys(extract), *notice_keys(extract)], b"")
        if has_source(extract):
            source = source_key(extract)
            words[source] = _words(bag).astype("<u2").tobytes()
            trail = [*self._trails.get(source, ()), (number, column)]
            keep_latest(self._trails, source, trail[-HABIT_DRAGS:], MAX_SOURCES)
        for key, slots in words.items():
            keep_latest(self._dragged, key, (number, column, slots), MAX_PRECEDENTS)

    def remove(self, number: int, extract: Extract) -> None:
        source = source_key(extract)
        for outcomes in self._outcomes.values():
            outcomes.pop(number, None)
        for key in (*thread_keys(extract), *notice_keys(extract), source):
            if key in self._dragged and self._dragged[key][0] == number:
                del self._dragged[key]
        if rest := [drag for drag in self._trails.get(source, ()) if drag[0] != number]:
            self._trails[source] = rest
        else:
            self._trails.pop(source, None)

    def _of_source(self, extract: Extract, past: Past) -> Precedent | None:
        drags = self.drags(extract)
        if not drags or len({*drags, *past.filed[-1:]}) > 1:
            return None
        if len(drags) == HABIT_DRAGS:
            return self._precedent(drags[0], Kind.HABIT)
        if len({*drags, *past.filed}) > 1:
            return None
        if is_bulk(extract):
            return self._precedent(drags[0], Kind.BULK)
        return None if past.has_stayed else self._precedent(drags[0], Kind.PERSON)

    def _precedent(self, column: int, kind: Kind) -> Precedent:
        outcomes, assumed = self._outcomes[kind], ASSUMED_RIGHT[kind]
        return Precedent(column, kind, (sum(outcomes.values()) + assumed) / (len(outcomes) + assumed + 0.5))

    def _matches(self, extract: Extract, bag: Bag, evidence: Evidence) -> list[int]:
        if not self._dragged:
            return []
        keys = [key for key in ancestor_keys(extract) if key in self._dragged]
        if (source := source_key(extract)) in self._dragged:
            theirs = np.frombuffer(self._dragged[source][2], "<u2").astype(np.intp)
            if evidence.cosine(_words(bag), theirs) >= NEAR_COPY:
                keys.append(source)
        return keys


def _words(bag: Bag) -> Indexes:
    return bag.slots[bag.slots < VIEWS["word"]]
