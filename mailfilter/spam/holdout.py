"""A bounded sample of the latest lessons, on which the spam model is tested."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import Extract
from mailfilter.spam.weights import Reading, Weights

# Mail that was merely left alone is taught only if it looked good already, so it must not crowd out the rest.
SEATS = {"ham": 150, "left alone": 50, "spam": 50}
SENIOR_SPAM = 25  # These keep their seats, or one flood would be all that is left to test on.
MAX_HELD_OUT = 0.2  # Of a label's lessons, at one time. Without more, it would be another model that is tested.


class Witnesses:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        self._benches = msgspec.convert(state or {bench: {} for bench in SEATS}, dict[str, dict[str, Extract]])

    def state(self) -> dict[str, Any]:
        return self._benches

    def apply(self, changes: Sequence[Change], near_misses: Container[int]) -> None:
        """Once its seats are taken, only ham that was hard to tell is of interest."""
        for number, lesson, taken_back in changes:
            name = _bench_for(lesson)
            bench = self._benches[name]
            if taken_back:
                bench.pop(lesson.extract.key, None)
            elif len(bench) < SEATS[name]:
                bench[lesson.extract.key] = lesson.extract
            elif name == "spam" or number in near_misses:
                del bench[next(islice(bench, SENIOR_SPAM if name == "spam" else 0, None))]
                bench[lesson.extract.key] = lesson.extract

    def hear(self, weights: Weights, is_spam: bool) -> Iterator[list[Reading]]:
        """Each sender's witnesses, read as if they came from a stranger."""
        seated = self._benches["spam"] if is_spam else self._benches["ham"] | self._benches["left alone"]
        by_sender: defaultdict[str, list[Extract]] = defaultdict(list)
        for extract in seated.values():
            by_sender[extract.sender or extract.key].append(extract)
        most = max(1, int(MAX_HELD_OUT * weights.lessons[is_spam]))
        for extracts in by_sender.values():
            for start in range(0, len(extracts), most):
                yield weights.read_as_new(extracts[start : start + most], is_spam)


def _bench_for(lesson: Lesson) -> str:
    if lesson.label is Label.SPAM:
        return "spam"
    return "left alone" if lesson.origin.is_silence else "ham"
