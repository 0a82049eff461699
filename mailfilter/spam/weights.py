"""Ranks mail: naive Bayes, with a correction to each feature's weight that is learned from near misses.

A message's margin is the sum of its features' evidence. Learning aims for +1 on spam and -1 on ham.
Counts are taken back exactly. So is a correction, but for rounding: the size of each lesson's step is kept.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import Extract
from mailfilter.spam.features import BATCH, PARTS, SLOTS, Features, Slots, Values, features

SMOOTHING = 0.08
COUNTS_WEIGHT = 0.6
YOUNG_COUNTS_WEIGHT = 1.5  # Added at first, while few corrections have been learned.
NEUTRAL_PULL = 0.3  # Lets a correction act through a feature whose counts favour neither side.
STEP = 5.0
SLIP_MARGIN = -0.35  # A lesson further than this on the wrong side is more and more likely a mistake.
SLIP_DECAY = 8.0
DOUBTING_LESSONS = 40  # With fewer of either label, the model gives less weight to its own opinion of a lesson.
RARE = 0.005  # Of the lessons. Not 0, since words share their slots with others.

_CELL = np.dtype([("ham", np.uint16), ("spam", np.uint16), ("correction", np.float32)])
Cells = NDArray[np.void]

_LINK, _HEADER, _ROUTE, _FORM = map(PARTS.index, ["link", "header", "route", "form"])


class Reading(NamedTuple):
    margin: float
    beside_text: float  # The part of it that comes from headers, route, links and form.
    familiarity: float  # How much of its headers and route speaks for good mail, whatever else they say.
    wording: Slots


class Weights:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        # A cell is fetched as one integer: one cache miss for each feature.
        self._table: NDArray[np.uint64] = state["table"] if state else np.zeros(SLOTS, np.uint64)
        self.lessons: list[int] = state["lessons"] if state else [0, 0]  # Ham, spam.
        self._steps: dict[str, float] = state["steps"] if state else {}

    def state(self) -> dict[str, Any]:
        return {"table": self._table, "lessons": self.lessons, "steps": self._steps}

    def read(self, extracts: Sequence[Extract]) -> Iterator[Reading]:
        for start in range(0, len(extracts), BATCH):
            found = features(extracts[start : start + BATCH])
            yield from _readings(found, self.evidence(found))

    def read_as_new(self, lessons: Sequence[Extract], is_spam: bool) -> Iterator[Reading]:
        """Read each of these standing lessons as if it alone had not been taught."""
        others = [self.lessons[0] - (not is_spam), self.lessons[1] - is_spam]
        for start in range(0, len(lessons), BATCH):
            found = features(batch := lessons[start : start + BATCH])
            steps = np.repeat([self._steps.get(each.key, 0.0) for each in batch], np.diff(found.bounds))
            cells = _less(self._cells(found.slots), is_spam, steps * found.values)
            yield from _readings(found, _margins(cells, found.values, others))

    def margins_without(self, extracts: Sequence[Extract]) -> list[float]:
        """Their margins as if they had not been taught. Only near misses are taken out, as others change little."""
        steps = [(self._steps[each.key], features([each])) for each in extracts if each.key in self._steps]
        touched = np.concatenate([np.zeros(0, np.intp), *(found.slots for _, found in steps)])
        before = self._table.take(touched), self.lessons.copy()
        try:
            for step, found in steps:
                self._subtract(step > 0, step, found.slots, found.values)
            return [reading.margin for reading in self.read(extracts)]
        finally:
            self._table[touched], self.lessons = before

    def owed_to(self, reports: Mapping[str, Slots], extract: Extract) -> float:
        """About how much some spam lessons add to a message's margin. They are given by key, with their slots."""
        slots, values, _ = found = features([extract])
        cells = self._cells(slots)
        for key in sorted(reports.keys() & self._steps.keys()):
            is_shared = np.isin(slots, reports[key]) & (cells["spam"] > 0)
            cells[is_shared] = _less(cells[is_shared], True, self._steps[key] * values[is_shared])
        return float(self.evidence(found).sum() - _margins(cells, values, self.lessons).sum())

    def evidence(self, found: Features) -> Values:
        """What each feature adds to the margin."""
        return _margins(self._cells(found.slots), found.values, self.lessons)

    def counts(self, slots: Slots) -> tuple[Values, Values]:
        """In how many ham and spam lessons each slot was seen, as if there were equally many of both."""
        cells, balance = self._cells(slots), _balance(self.lessons)
        return cells["ham"] / np.float32(balance), cells["spam"] * np.float32(balance)

    def is_rare_in_ham(self, slots: Slots) -> NDArray[np.bool_]:
        return self._cells(slots)["ham"] <= RARE * self.lessons[0]

    def apply(self, changes: Sequence[Change]) -> set[int]:
        """Returns the numbers of the lessons that were near misses."""
        near_misses = set()
        for start in range(0, len(changes), BATCH):
            batch = changes[start : start + BATCH]
            found = features([change.lesson.extract for change in batch])
            for change, (first, last) in zip(batch, pairwise(found.bounds), strict=True):
                slots, values = found.slots[first:last], found.values[first:last]
                if change.taken_back:
                    step = self._steps.pop(change.lesson.extract.key, 0.0)
                    self._subtract(change.lesson.label is Label.SPAM, step, slots, values)
                elif self._learn(change.lesson, slots, values):
                    near_misses.add(change.number)
        return near_misses

    def count(self, extracts: Sequence[Extract], is_spam: bool) -> None:
        """Learn with no corrections: plain naive Bayes, which ranks worse but is not bent by a few wrong labels."""
        for start in range(0, len(extracts), BATCH):
            found = features(extracts[start : start + BATCH])
            for first, last in pairwise(found.bounds):
                self._table.view(_CELL)["spam" if is_spam else "ham"][found.slots[first:last]] += 1
        self.lessons[is_spam] += len(extracts)

    def _learn(self, lesson: Lesson, slots: Slots, values: Values) -> bool:
        """Returns whether it was a near miss."""
        is_spam = lesson.label is Label.SPAM
        sign = 1 if is_spam else -1
        cells = self._cells(slots)
        margin = sign * float(_margins(cells, values, self.lessons).sum())
        if margin < 1:
            step = self._steps[lesson.extract.key] = sign * _step(margin, min(self.lessons))
            cells["correction"] += step * values
        cells["spam" if is_spam else "ham"] += 1
        self._table[slots] = cells.view(np.uint64)
        self.lessons[is_spam] += 1
        return margin < 1

    def _subtract(self, is_spam: bool, step: float, slots: Slots, values: Values) -> None:
        self._table[slots] = _less(self._cells(slots), is_spam, step * values).view(np.uint64)
        self.lessons[is_spam] -= 1

    def _cells(self, slots: Slots) -> Cells:
        return self._table.take(slots).view(_CELL)


def _readings(found: Features, evidence: Values) -> Iterator[Reading]:
    starts = np.array(found.edges[:-1])
    sums = np.add.reduceat(evidence, starts).reshape(-1, len(PARTS)).tolist()
    good_sums = np.add.reduceat(np.minimum(evidence, 0), starts).reshape(-1, len(PARTS)).tolist()
    for index, (part, good) in enumerate(zip(sums, good_sums, strict=True)):
        beside_text = part[_LINK] + part[_HEADER] + part[_ROUTE] + part[_FORM]
        yield Reading(sum(part), beside_text, -good[_HEADER] - good[_ROUTE], found.wording(index))


def _less(cells: Cells, is_spam: bool, corrections: Values) -> Cells:
    """Take one lesson out of the cells of its features."""
    cells["correction"] -= corrections
    cells["spam" if is_spam else "ham"] -= 1
    cells["correction"][(cells["ham"] | cells["spam"]) == 0] = 0  # Rounding leaves no trace of forgotten mail.
    return cells


def _balance(lessons: Sequence[int]) -> float:
    return math.sqrt((lessons[0] + 1) / (lessons[1] + 1))


def _margins(cells: Cells, values: Values, lessons: Sequence[int]) -> Values:
    """values * (counts_weight * values * ratio + correction * (|ratio| + NEUTRAL_PULL) / sqrt(seen + 2))

    A correction acts most through features that are rare and one-sided. Written in place, for speed.
    """
    ham, spam = cells["ham"].astype(np.float32), cells["spam"].astype(np.float32)
    seen = ham + spam
    seen += 2
    balance = _balance(lessons)
    ham /= balance
    ham += SMOOTHING
    spam *= balance
    spam += SMOOTHING
    spam /= ham
    ratio = np.log(spam, out=spam)
    margins = np.abs(ratio, out=ham)
    margins += NEUTRAL_PULL
    margins /= np.sqrt(seen, out=seen)
    margins *= cells["correction"]
    ratio *= values
    ratio *= COUNTS_WEIGHT + YOUNG_COUNTS_WEIGHT / (1 + sum(lessons) / 50)
    margins += ratio
    margins *= values
    return margins


def _step(margin: float, fewest_lessons: int) -> float:
    doubt = SLIP_MARGIN - margin * fewest_lessons / (fewest_lessons + DOUBTING_LESSONS)
    return STEP * (1 - SLIP_MARGIN) * math.exp(-SLIP_DECAY * doubt) if doubt > 0 else STEP * (1 - margin)
