"""Is this spam? The weights rank mail, and a test on the user's own lessons says how bold the model may be.

The test falls due at fixed places in the log, so every node gets the same result. It is run only when it is needed:
the changes after the latest such place wait until then, and a bulk of lessons costs one test.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mailfilter.lesson import Change, Label
from mailfilter.mail.extract import Extract
from mailfilter.spam.bar import Scale, SelfTest, self_test
from mailfilter.spam.features import Slots, Values, features
from mailfilter.spam.holdout import Witnesses
from mailfilter.spam.weights import Weights

RETEST_SHARE = 0.1  # Of a label's lessons. When this many have changed, the test is due.
RETEST_CHANGES = 400


@dataclass(slots=True)
class Score:
    log_odds: float
    wording: Slots = field(compare=False)  # So that the search for near-copies need not hash the message again.
    envelope: Values = field(compare=False)  # What each feature of its headers and route adds to the margin.
    passage: str = ""  # Of its text, if that decided and not the whole.


class SpamModel:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self._weights = Weights(state.get("weights"))
        self._witnesses = Witnesses(state.get("witnesses"))
        self._test = SelfTest(*state.get("test", ()))
        self._untested: float = state.get("untested", 0.0)  # The next test is due at 1.
        self._is_test_due = False
        self._waiting: list[Change] = []
        self._scale: Scale | None = None  # None while there is work left over from `apply`.
        self.lessons = self._weights.lessons.copy()  # Ham, spam.

    def state(self) -> dict[str, Any]:
        self._settle()
        parts = {"weights": self._weights.state(), "witnesses": self._witnesses.state()}
        return {**parts, "test": self._test, "untested": self._untested}

    @property
    def self_test(self) -> SelfTest:
        self._settle()
        return self._test

    def scores(self, extracts: Sequence[Extract]) -> list[Score]:
        scale = self._settle()
        return [
            Score(scale.log_odds(each), each.wording, each.envelope, each.passage)
            for each in self._weights.read(extracts)
        ]

    def held_out(self, extracts: Sequence[Extract]) -> list[float]:
        """Their margins, as if none of them had been taught."""
        self._settle()
        return self._weights.margins_without(extracts)

    def evidence(self, extract: Extract) -> tuple[Extract, Values]:
        """The message as it was judged, and what each of its features adds to the log-odds."""
        scale = self._settle()
        [reading] = self._weights.read([extract])
        judged = replace(extract, text=reading.passage or extract.text)
        evidence = self._weights.evidence(features([judged]))
        return judged, evidence * (scale.log_odds(reading) / (float(evidence.sum()) or 1))

    def owed_to(self, wordings: Mapping[str, Slots], extract: Extract) -> float:
        """About how much some spam lessons, by key, add to a message's log-odds."""
        scale = self._settle()
        taught, untaught = map(scale.log_odds, self._weights.read_with_and_without(extract, wordings))
        return taught - untaught

    def counts(self, slots: Slots) -> tuple[Values, Values]:
        self._settle()
        return self._weights.counts(slots)

    def unseen_in_ham(self, slots: Slots) -> NDArray[np.bool_]:
        self._settle()
        return self._weights.unseen_in_ham(slots)

    def apply(self, changes: Sequence[Change]) -> None:
        for change in changes:
            is_spam = change.lesson.label is Label.SPAM
            self.lessons[is_spam] += -1 if change.taken_back else 1
            self._untested += 1 / min(RETEST_SHARE * (self.lessons[is_spam] or 1), RETEST_CHANGES)
            self._waiting.append(change)
            self._scale = None
            if self._untested >= 1:
                self._learn_waiting()
                self._untested, self._is_test_due = 0.0, True

    def _settle(self) -> Scale:
        if self._scale is None:
            if self._is_test_due:
                self._test, self._is_test_due = self_test(self._weights, self._witnesses), False
            self._learn_waiting()
            self._scale = Scale.of(self._test, *self.lessons)
        return self._scale

    def _learn_waiting(self) -> None:
        self._witnesses.apply(self._waiting, self._weights.apply(self._waiting))
        self._waiting = []
