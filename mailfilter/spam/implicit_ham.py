"""Bounds how much the model of words takes from good mail that was merely kept or filed.

Spam that is never reported brings no lessons, so good mail alone would pile up until no word spoke for spam. Once the
model has a start, such mail therefore only keeps pace with what is really said: corrections, and new spam.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from mailfilter.lesson import Change, Label, Lesson

START = 150  # Ham lessons.
PACE = 50  # A user who reports half of the misses hardly meets this limit. At 3, twice as much good mail was lost.


class Silence:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        counts: Sequence[int] = state["counts"] if state else (0, 0, 0)
        self._ham, self._silent, self._said = counts
        self._passed_over: set[int] = set(state["passed_over"] if state else ())

    def state(self) -> dict[str, Any]:
        return {"counts": (self._ham, self._silent, self._said), "passed_over": sorted(self._passed_over)}

    def admit(self, changes: Sequence[Change]) -> Iterator[Change]:
        for change in changes:
            number, lesson, taken_back = change
            is_silent = lesson.label is Label.HAM and lesson.origin.is_silence
            if taken_back and number in self._passed_over:
                self._passed_over.remove(number)
            elif is_silent and not taken_back and self._ham >= START and self._silent >= PACE * self._said:
                self._passed_over.add(number)
            else:
                times = -1 if taken_back else 1
                self._ham += times * (lesson.label is Label.HAM)
                self._silent += times * is_silent
                self._said += times * _is_said(lesson)
                yield change


def _is_said(lesson: Lesson) -> bool:
    return lesson.origin.shows_mistake or (lesson.label is Label.SPAM and lesson.origin.is_silence)
