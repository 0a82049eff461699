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

from mailfilter.lesson import Change, Label, Origin
from mailfilter.mail.extract import Extract
from mailfilter.spam.features import BATCH, SLOTS, Features, Slots, Values, features
from mailfilter.spam.passages import worst_reading

SMOOTHING = 0.08
COUNTS_WEIGHT = 0.6
YOUNG_COUNTS_WEIGHT = 1.5  # Added at first, while few corrections have been learned.
NEUTRAL_PULL = 0.3  # Lets a correction act through a feature whose counts favour neither side.
STEP = 5.0
SLIP_MARGIN = -0.35  # A lesson further than this on the wrong side is more and more likely a mistake.
SLIP_DECAY = 8.0
DOUBTING_LESSONS = 40  # A model with fewer of either label is in no position to doubt a lesson.
MAX_RESCUE_STEP = 4.0
SAMPLED_SLOTS = 1000

_CELL = np.dtype([("ham", np.uint16), ("spam", np.uint16), ("correction", np.float32)])
Cells = NDArray[np.void]


class Reading(NamedTuple):
    margin: float
    wording: Slots
    envelope: Values  # The evidence of each feature of the headers and the route.
    passage: str = ""  # If there is one, the margin is that of the message with this for its text.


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
            found = features(batch := extracts[start : start + BATCH])
            yield from self._readings(batch, found, self.evidence(found))

    def read_as_new(self, lessons: Sequence[Extract], is_spam: bool) -> list[Reading]:
        """Read standing lessons as if none of them had been taught."""
        found = [features([extract]) for extract in lessons]
        touched = np.concatenate([each.slots for each in found])
        before = self._table.take(touched), self.lessons.copy()
        try:
            for extract, each in zip(lessons, found, strict=True):
                self._subtract(is_spam, self._steps.get(extract.key, 0.0), each.slots, each.values)
            pairs = zip(lessons, found, strict=True)
            return [self._readings([extract], each, self.evidence(each))[0] for extract, each in pairs]
        finally:
            self._table[touched], self.lessons = before

    def margins_without(self, extracts: Sequence[Extract]) -> list[float]:
        """As if those of them that were near misses had not been taught. The others changed little."""
        steps = [(self._steps[each.key], features([each])) for each in extracts if each.key in self._steps]
        touched = np.concatenate([np.zeros(0, np.intp), *(found.slots for _, found in steps)])
        before = self._table.take(touched), self.lessons.copy()
        try:
            for step, found in steps:
                self._subtract(step > 0, step, found.slots, found.values)
            return [reading.margin for reading in self.read(extracts)]
        finally:
            self._table[touched], self.lessons = before

    def read_with_and_without(self, extract: Extract, wordings: Mapping[str, Slots]) -> list[Reading]:
        """The second is roughly as if some spam lessons, by key, had not been taught. Only their wording is known."""
        found = features([extract])
        cells = self._cells(found.slots)
        is_wording = np.isin(found.slots, found.wording(0))
        for key in sorted(wordings.keys() & self._steps.keys()):
            is_shared = (cells["spam"] > 0) & (~is_wording | np.isin(found.slots, wordings[key]))
            cells["correction"] -= self._steps[key] * found.values * is_shared
            cells["spam"] -= is_shared
        evidences = self.evidence(found), self._margins(cells, found.values)
        return [Reading(float(each.sum()), found.wording(0), each[found.envelope(0)]) for each in evidences]

    def evidence(self, found: Features) -> Values:
        """What each feature adds to the margin."""
        return self._margins(self._cells(found.slots), found.values)

    def counts(self, slots: Slots) -> tuple[Values, Values]:
        """In how many ham and spam lessons each slot was seen, as if there were equally many of both."""
        cells, balance = self._cells(slots), self._balance()
        return cells["ham"] / np.float32(balance), cells["spam"] * np.float32(balance)

    def unseen_in_ham(self, slots: Slots) -> NDArray[np.bool_]:
        """A word that no ham has still shares its slot with others, as often as any slot does."""
        by_collision = np.sort(self._table[:SAMPLED_SLOTS].view(_CELL)["ham"])[SAMPLED_SLOTS // 2]
        return self._cells(slots)["ham"] <= int(by_collision)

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
                elif self._learn(change, slots, values) < 1:
                    near_misses.add(change.number)
        return near_misses

    def count(self, extracts: Sequence[Extract], is_spam: bool) -> None:
        """Learn with no corrections: plain naive Bayes, which ranks worse but is not bent by a few wrong labels."""
        for start in range(0, len(extracts), BATCH):
            found = features(extracts[start : start + BATCH])
            for first, last in pairwise(found.bounds):
                self._table.view(_CELL)["spam" if is_spam else "ham"][found.slots[first:last]] += 1
        self.lessons[is_spam] += len(extracts)

    def _readings(self, extracts: Sequence[Extract], found: Features, evidence: Values) -> list[Reading]:
        by_part = np.add.reduceat(evidence, found.edges[:-1]).reshape(len(extracts), -1).tolist()
        readings = []
        for index, extract in enumerate(extracts):
            envelope = evidence[found.envelope(index)]
            margin, passage = worst_reading(extract, by_part[index], envelope, self.lessons[1], self.evidence)
            readings.append(Reading(margin, found.wording(index), envelope, passage))
        return readings

    def _learn(self, change: Change, slots: Slots, values: Values) -> float:
        """Returns how far on the right side the lesson was."""
        is_spam = change.lesson.label is Label.SPAM
        sign = 1 if is_spam else -1
        cells = self._cells(slots)
        margin = sign * float(self._margins(cells, values).sum())
        if margin < 1:
            step = _step(margin, min(self.lessons))
            if change.lesson.origin is Origin.RESCUED:  # Believing a wrong rescue loses no mail.
                step = max(step, min(STEP * (1 - margin), MAX_RESCUE_STEP))
            self._steps[change.lesson.extract.key] = sign * step
            cells["correction"] += sign * step * values
        cells["spam" if is_spam else "ham"] += 1
        self._table[slots] = cells.view(np.uint64)
        self.lessons[is_spam] += 1
        return margin

    def _subtract(self, is_spam: bool, step: float, slots: Slots, values: Values) -> None:
        cells = self._cells(slots)
        cells["correction"] -= step * values
        cells["spam" if is_spam else "ham"] -= 1
        cells["correction"][(cells["ham"] | cells["spam"]) == 0] = 0  # Rounding leaves no trace of forgotten mail.
        self._table[slots] = cells.view(np.uint64)
        self.lessons[is_spam] -= 1

    def _cells(self, slots: Slots) -> Cells:
        return self._table.take(slots).view(_CELL)

    def _balance(self) -> float:
        return math.sqrt((self.lessons[0] + 1) / (self.lessons[1] + 1))

    def _margins(self, cells: Cells, values: Values) -> Values:
        """values * (counts_weight * values * ratio + correction * (|ratio| + NEUTRAL_PULL) / sqrt(seen + 2))

        A correction acts most through features that are rare and one-sided. Written in place, for speed.
        """
        ham, spam = cells["ham"].astype(np.float32), cells["spam"].astype(np.float32)
        seen = ham + spam
        seen += 2
        balance = self._balance()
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
        ratio *= COUNTS_WEIGHT + YOUNG_COUNTS_WEIGHT / (1 + sum(self.lessons) / 50)
        margins += ratio
        margins *= values
        return margins


def _step(margin: float, fewest_lessons: int) -> float:
    doubt = SLIP_MARGIN - margin * fewest_lessons / (fewest_lessons + DOUBTING_LESSONS)
    return STEP * (1 - SLIP_MARGIN) * math.exp(-SLIP_DECAY * doubt) if doubt > 0 else STEP * (1 - margin)
