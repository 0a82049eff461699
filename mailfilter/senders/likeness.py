"""The one measure of likeness: how much of an earlier message's text another message has, from 0 to 1.

No padding lowers it. It is the share of the stretch that is most lacking, so mail that has only the template or the
footer of the earlier message is not like it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mailfilter.mail.extract import Extract
from mailfilter.spam.features import Slots, features, running_text
from mailfilter.spam.weights import Weights

NEAR_COPY = 0.6
SAMPLE = 12  # Pairs of words from each stretch. The opening is one stretch, and the rest is cut into three.
STRETCHES = 4
FEW_PAIRS = 4

_MARKS = 1 << 16  # Slots are compared by their remainders, so that the table for it is quick to make.


def sketch_of(extract: Extract) -> bytes:
    """All that is needed of the earlier message. Empty if it says too little to tell a copy by."""
    found, _ = running_text(extract.text.encode())
    pairs = found.slots[len(found.slots) // 2 + 1 : -1]  # Less the first and the last, which have only one word.
    if len(pairs) < SAMPLE:
        return b""
    rest = pairs[SAMPLE:] if len(pairs) >= STRETCHES * SAMPLE else pairs
    stretches = pairs[:SAMPLE], *np.array_split(rest, STRETCHES - 1)
    # Slots are hashes, so the lowest are a fair sample.
    return np.concatenate([np.resize(np.unique(each), SAMPLE) for each in stretches]).astype("<u4").tobytes()


def wording_of(extract: Extract) -> Slots:
    """All that is needed of the later message. Its `Score` has this too."""
    return features([extract]).wording(0)


def shares_rare_wording(sketch: bytes, wording: Slots, weights: Weights) -> bool:
    """Whether a message has what good mail seldom has of the earlier one. A list's footer is in every post to it."""
    slots = np.unique(_slots(sketch))
    rare = slots[weights.is_rare_in_ham(slots)]
    return bool(np.isin(rare, wording).sum() >= max(FEW_PAIRS, NEAR_COPY * len(rare)))


def _slots(sketch: bytes) -> Slots:
    return np.frombuffer(sketch, "<u4").astype(np.intp)


class Sketches:
    """Compares a message with many earlier ones in one step."""

    def __init__(self, sketches: Sequence[bytes]) -> None:
        self._samples = np.full((STRETCHES * SAMPLE, len(sketches)), _MARKS, np.intp)
        for column, sketch in enumerate(sketches):
            if len(slots := _slots(sketch)) == STRETCHES * SAMPLE:
                self._samples[:, column] = slots % _MARKS

    def likeness(self, wording: Slots) -> NDArray[np.float64]:
        """To each of them, in their order."""
        marks = np.zeros(_MARKS + 1, np.uint8)  # The last is never set, and fills the empty sketches.
        marks[wording % _MARKS] = 1
        return marks.take(self._samples).reshape(STRETCHES, SAMPLE, -1).sum(1, np.uint8).min(0) / SAMPLE
