"""How much of one message's wording another has. Wording is the words and pairs of words that the author wrote."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.spam.features import Slots

SAMPLE = 32  # Slots are hashes, so the lowest few are a fair sample.
SCREENING_SHARE = 0.4
MAX_PASSING = 8
FEW_WORDS = 12  # Features: what a name, a number and a date come to.
NEARLY_ALL = 0.75

_MARKS = 0xFFFF  # Slots are compared by their remainders, so that the table for it is quick to make.


class Wording:
    def __init__(self, slots: Slots) -> None:
        self.size = len(slots)
        self.marks = np.zeros(_MARKS + 1, np.bool_)  # The last is never set, and pads short samples.
        self.marks[slots % _MARKS] = True

    def has(self, slots: Slots) -> NDArray[np.bool_]:
        return self.marks.take(slots % _MARKS)

    def overlap(self, slots: Slots) -> "Overlap":
        shared = int(np.count_nonzero(self.has(slots)))
        return Overlap(shared, len(slots) - shared, max(0, self.size - shared))


class Overlap(NamedTuple):
    """Counts of features: of a message, against an earlier one."""

    shared: int
    lacking: int
    added: int

    @property
    def share(self) -> float:
        """Of the earlier one, which no padding can lower."""
        return self.shared / max(1, self.shared + self.lacking)

    @property
    def likeness(self) -> float:
        """The share of the longer one."""
        return self.shared / max(1, self.shared + self.lacking, self.shared + self.added)

    @property
    def distance(self) -> int:
        return self.lacking + self.added

    @property
    def is_verbatim(self) -> bool:
        return max(self.lacking, self.added) < FEW_WORDS and self.shared >= NEARLY_ALL * (self.shared + self.distance)


class Screen:
    """Picks, in one step, the few wordings that are worth comparing with a message."""

    def __init__(self, wordings: Sequence[Slots]) -> None:
        self._samples = np.full((SAMPLE, len(wordings)), _MARKS, np.uint16)
        for column, slots in enumerate(wordings):
            self._samples[: len(slots), column] = slots[:SAMPLE] % _MARKS
        self._needed = np.ceil(SCREENING_SHARE * (self._samples < _MARKS).sum(0)).astype(np.uint8)

    def passing(self, wording: Wording) -> list[int]:
        hits = wording.marks.take(self._samples).sum(0, np.uint8)
        passed: list[int] = (hits >= self._needed).nonzero()[0].tolist()
        return sorted(passed, key=hits.item, reverse=True)[:MAX_PASSING]
