"""What each term says for each folder. Folders are columns here, and have no names.

Two tables have a row for each slot that was ever taught. `counts` holds how many of a folder's lessons had the term,
for naive Bayes. `weights` holds a linear model for each view, moved by each lesson as far as that view misjudged it, so
that recent filing counts most. Both hold whole numbers, so a count or a move is undone exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.sorter.views import SLOTS, VIEW_OF_SLOT, VIEWS, Bag, Floats, Indexes

STEP = 0.7  # The share of a view's error that one lesson puts right.
RARITY_POWER = 0.75  # Softens the inverse document frequency.
UNSEEN = 5  # Lessons of other mail that are assumed, so that what all of the first few share still counts.
SMOOTHING = 2000  # Terms' worth of average mail that is mixed into each folder's counts.
UNIT = 1024  # A stored weight of 1. Weights stay within about 10, and 32 would fit.

_VIEW_ROWS = np.eye(len(VIEWS), dtype=np.float32)


class Match(NamedTuple):
    """A message, weighed against the lessons so far."""

    rows: Indexes
    spread: Floats
    rarity: Floats
    word_emphasis: Floats  # 0 for the terms of other views.
    values: Floats  # By view and term. Each view's have a length just under 1.
    scales: Floats  # What brought each view to that length.
    scores: Floats  # By view and column: about 1 for mail like the folder's own, and 0 for other mail.


class Evidence:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self._slots = state.get("slots", np.array([SLOTS], np.uint16))  # In order, and a last one past all others.
        self._slot_rows = state.get("slot_rows", np.zeros(1, np.uint16))  # The row of each. Row 0 stays empty.
        self._counts = state.get("counts", np.zeros((1, 0), np.uint16))
        self._weights = state.get("weights", np.zeros((1, 0), np.int16))
        self._spread = state.get("spread", np.zeros(1, np.float32))  # Lessons that had the term.
        self._terms = state.get("terms", np.zeros(0, np.int64))  # Terms in each folder's lessons.
        self.lessons: NDArray[np.int64] = state.get("lessons", np.zeros(0, np.int64))
        self.total = int(self.lessons.sum())
        self._rows = len(self._spread)

    def state(self) -> dict[str, Any]:
        return {
            "slots": self._slots,
            "slot_rows": self._slot_rows,
            "counts": self._counts[: self._rows],
            "weights": self._weights[: self._rows],
            "spread": self._spread[: self._rows],
            "terms": self._terms,
            "lessons": self.lessons,
        }

    def read(self, bag: Bag) -> Match:
        rows = self._rows_of(bag.slots)
        spread = self._spread.take(rows)
        rarity = self._rarity(spread)
        emphasis = _VIEW_ROWS.take(VIEW_OF_SLOT.take(bag.slots), axis=1) * bag.emphasis
        values = emphasis * rarity
        # As if each view had one more unknown term, so that a lone common term is not blown up.
        scales = (np.vecdot(values, values) + math.log(self.total + UNSEEN) ** (2 * RARITY_POWER))[:, None] ** -0.5
        values *= scales
        scores = (values * (rarity / UNIT)) @ self._weights.take(rows, axis=0).astype(np.float32)
        return Match(rows, spread, rarity, emphasis[0], values, scales, scores)

    def by_counts(self, match: Match, columns: Indexes) -> Floats:
        """By column, two rows: naive Bayes's mean log-likelihood ratio, and how far one word is the folder's own."""
        counts = self._counts.take(match.rows, axis=0).T[columns].astype(np.float32)
        shares = match.values.sum(0) / (match.values.sum() + 1e-9)
        rates = counts * ((self._terms.sum() + 100) / (match.spread + 0.01)) + SMOOTHING
        bayes = np.log(rates / (self._terms[columns, None] + SMOOTHING)) @ shares
        telltale = (counts * (np.sqrt(match.word_emphasis) / (match.spread + 2))).max(1, initial=0) ** 2
        return np.array([bayes, telltale], np.float32)

    def term_scores(self, match: Match, column: int) -> Floats:
        """By view and term: its part in the view's score."""
        scores: Floats = match.values * match.rarity * self._weights[match.rows, column] / UNIT
        return scores

    def steps(self, match: Match, columns: Indexes) -> Floats:
        """By view and column: what raises the first folder's score towards 1 and lowers the others' towards 0."""
        scores = match.scores.take(columns, axis=1)
        errors = -np.maximum(scores, 0)
        errors[:, 0] = np.maximum(1 - scores[:, 0], 0)
        return errors * match.scales * (STEP * UNIT)

    def move(self, bag: Bag, columns: Indexes, steps: Floats) -> None:
        rows = self._rows_for(bag.slots)
        change = np.rint(steps.take(VIEW_OF_SLOT.take(bag.slots), axis=0) * bag.emphasis[:, None])
        self._weights[rows[:, None], columns] += change.astype(np.int16)

    def count(self, bag: Bag, column: int, sign: int) -> None:
        rows = self._rows_for(bag.slots)
        self._counts[rows, column] += np.int16(sign).view(np.uint16)
        self._spread[rows] += sign
        self._terms[column] += sign * len(rows)
        self.lessons[column] += sign
        self.total += sign

    def open_column(self, column: int) -> None:
        """Make ready the next column, or one whose lessons were all taken back."""
        if column < len(self.lessons):
            self._weights[:, column] = 0
        else:
            self._grow(rows=0, columns=1 + column // 8)

    def _rarity(self, spread: Floats) -> Floats:
        rarity: Floats = np.log((self.total + UNSEEN) / (spread + 1), dtype=np.float32) ** np.float32(RARITY_POWER)
        return rarity

    def _rows_of(self, slots: Indexes) -> Indexes:
        """Row 0 for those that were never taught."""
        places = self._slots.searchsorted(slots.astype(np.uint16))
        rows: Indexes = (self._slot_rows.take(places) * (self._slots.take(places) == slots)).astype(np.intp)
        return rows

    def _rows_for(self, slots: Indexes) -> Indexes:
        """With new rows for those that were never taught."""
        rows = self._rows_of(slots)
        if len(new := (rows == 0).nonzero()[0]):
            rows[new] = np.arange(self._rows, self._rows + len(new))
            self._rows += len(new)
            places = self._slots.searchsorted(slots[new].astype(np.uint16))
            self._slots = np.insert(self._slots, places, slots[new])
            self._slot_rows = np.insert(self._slot_rows, places, rows[new])
        if self._rows > len(self._spread):
            self._grow(rows=min(self._rows + self._rows // 4, SLOTS + 1) - len(self._spread), columns=0)
        return rows

    def _grow(self, rows: int, columns: int) -> None:
        self._counts = np.pad(self._counts, ((0, rows), (0, columns)))
        self._weights = np.pad(self._weights, ((0, rows), (0, columns)))
        self._spread = np.pad(self._spread, (0, rows))
        self._terms, self.lessons = np.pad(self._terms, (0, columns)), np.pad(self.lessons, (0, columns))
