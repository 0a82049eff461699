"""Is this spam? Its words and the facts about its sender add up to a margin, and a test on the lessons sets the bar.

The test falls due at fixed places in the log, so every machine gets the same result. It is put off until a score is
asked for, so that many lessons cost one test. Until then, the changes after the latest such place wait unlearned.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mailfilter.lesson import Change, Label
from mailfilter.mail.extract import Extract
from mailfilter.senders.facts import facts_of
from mailfilter.spam.bar import Age, log_odds
from mailfilter.spam.features import Slots
from mailfilter.spam.holdout import Holdout, SelfTest
from mailfilter.spam.passages import cut_to_worst_passage, lift, suspicion_of
from mailfilter.spam.weights import Weights

RETEST_SHARE = 0.1  # Of a label's lessons. When this many have changed, the test is due.
RETEST_CHANGES = 400
PLAINLY_GOOD = -1.0  # No facts can outweigh this margin, and to find them takes longer than to score the words.


@dataclass(slots=True)
class Score:
    words: float  # The margin of its words and headers.
    bar: float
    slope: float
    wording: Slots = field(compare=False)  # So that the search for near-copies need not hash the message again.
    facts: float = 0.0  # The margin of the facts about its sender.
    weighed_facts: dict[str, float] = field(default_factory=dict)
    passage: str = ""  # The worst passage of its text, if that raised the margin.

    @property
    def margin(self) -> float:
        return self.words + self.facts

    @property
    def log_odds(self) -> float:
        return log_odds(self.margin, self.bar, self.slope)


class SpamModel:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self._weights = Weights(state.get("weights"))
        self._holdout = Holdout(state.get("holdout"))
        self._test = SelfTest(*state.get("test", (Age(0, 0).bar([]), {})))
        self._untested: float = state.get("untested", 0.0)  # The next test is due at 1.
        self._is_test_due = False
        self._waiting: list[Change] = []
        self.lessons = self._weights.lessons.copy()  # Ham, spam.

    def state(self) -> dict[str, Any]:
        parts = {"weights": self.weights.state(), "holdout": self._holdout.state()}
        return {**parts, "test": self._test, "untested": self._untested}

    @property
    def weights(self) -> Weights:
        self._settle()
        return self._weights

    @property
    def self_test(self) -> SelfTest:
        self._settle()
        return self._test

    def scores(self, extracts: Sequence[Extract]) -> list[Score]:
        weights, age = self.weights, Age(*self.lessons)
        scores, suspects = [], []
        for mail, reading in zip(extracts, weights.read(extracts), strict=True):
            score = Score(reading.margin, self._test.bar + age.caution(reading.familiarity), age.slope, reading.wording)
            suspicion = suspicion_of(mail, reading, age)
            if score.words >= PLAINLY_GOOD or suspicion + age.margin_of_facts(math.inf) > 0:
                self._add_facts(score, mail, age)
            if score.margin < score.bar and suspicion + score.facts > 0:
                suspects.append((score, suspicion, cut_to_worst_passage(mail, weights)))
            scores.append(score)
        for (score, suspicion, cut), alone in zip(suspects, weights.read([cut for *_, cut in suspects]), strict=True):
            if added := lift(score.words, alone.margin, suspicion, score.facts, age):
                score.passage, score.words = cut.text, score.words + added
        return scores

    def held_out(self, extracts: Sequence[Extract]) -> list[float]:
        """The margins of their words, as if none of them had been taught."""
        return self.weights.margins_without(extracts)

    def apply(self, changes: Sequence[Change]) -> None:
        for change in changes:
            is_spam = change.lesson.label is Label.SPAM
            self.lessons[is_spam] += -1 if change.taken_back else 1
            self._untested += 1 / min(RETEST_SHARE * (self.lessons[is_spam] or 1), RETEST_CHANGES)
            self._waiting.append(change)
            if self._untested >= 1:
                self._learn_waiting()
                self._untested, self._is_test_due = 0.0, True

    def _add_facts(self, score: Score, extract: Extract, age: Age) -> None:
        known = self._test.fact_weights
        score.weighed_facts = {fact: known[fact] for fact in facts_of(extract) if fact in known}
        log_ratio = sum(score.weighed_facts.values())
        score.facts = age.margin_of_facts(log_ratio)
        score.bar += age.caution_for_facts(log_ratio)

    def _settle(self) -> None:
        if self._is_test_due:
            self._test, self._is_test_due = self._holdout.test(self._weights), False
        if self._waiting:
            self._learn_waiting()

    def _learn_waiting(self) -> None:
        self._holdout.apply(self._waiting, self._weights.apply(self._waiting))
        self._waiting = []
