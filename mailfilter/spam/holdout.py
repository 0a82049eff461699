"""A bounded sample of the lessons, one for each sending site. It gives the facts their weights, and sets the bar."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import Extract
from mailfilter.mail.sites import site_of_address
from mailfilter.senders.facts import SHRINKAGE, facts_of, log_ratio
from mailfilter.spam.bar import Age
from mailfilter.spam.weights import Weights

# Mail that was merely left alone is taught only if it looked good already, so it must not crowd out the rest.
SIZES = {"ham": 250, "left alone": 50, "spam": 100}
OLDEST_KEPT = 25  # Or a flood that is taken back would leave nothing to test on.


class SelfTest(NamedTuple):
    """What the model makes of the sample, with each message scored as if it had not been taught."""

    bar: float
    fact_weights: dict[str, float]  # Log-likelihood ratios.
    ham: int = 0
    junked: int = 0
    spam: int = 0
    caught: int = 0


class Holdout:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        self._groups = msgspec.convert(state or {name: {} for name in SIZES}, dict[str, dict[str, Extract]])

    def state(self) -> dict[str, Any]:
        return self._groups

    def apply(self, changes: Sequence[Change], near_misses: Container[int]) -> None:
        """Once there is enough good mail, only what was hard to tell is added."""
        for number, lesson, taken_back in changes:
            name, mail = _group_of(lesson), lesson.extract
            group, site = self._groups[name], site_of_address(mail.sender) or mail.key
            if site in group:
                if taken_back and group[site].key == mail.key:
                    del group[site]
            elif not taken_back and (name == "spam" or len(group) < SIZES[name] or number in near_misses):
                group[site] = mail
                if len(group) > SIZES[name]:
                    del group[next(islice(group, OLDEST_KEPT, None))]

    def test(self, weights: Weights) -> SelfTest:
        age = Age(*weights.lessons)
        sides = [*(self._groups["left alone"] | self._groups["ham"]).values()], [*self._groups["spam"].values()]
        facts = [[facts_of(mail) for mail in side] for side in sides]
        ham, spam = (Counter(fact for some in side for fact in some) for side in facts)
        # Where nearly all good mail comes from a few sites, any stranger's facts would look like spam.
        breadth = len(sides[0]) / (len(sides[0]) + SHRINKAGE)

        def weight(fact: str, less_ham: int = 0, less_spam: int = 0) -> float:
            totals = len(sides[0]) - less_ham, len(sides[1]) - less_spam
            return breadth * log_ratio(ham[fact] - less_ham, spam[fact] - less_spam, *totals)

        def margins(is_spam: bool) -> list[float]:
            others = {fact: weight(fact, not is_spam, is_spam) for fact in (spam if is_spam else ham)}
            by_facts = (age.margin_of_facts(sum(map(others.__getitem__, own))) for own in facts[is_spam])
            readings = zip(weights.read_as_new(sides[is_spam], is_spam), by_facts, strict=True)
            return [words.margin + margin - age.caution(words.familiarity) for words, margin in readings]

        good, bad = margins(is_spam=False), margins(is_spam=True)
        bar = age.bar(good)
        junked, caught = (sum(margin >= bar for margin in side) for side in (good, bad))
        fact_weights = {fact: weight(fact) for fact in sorted(ham | spam)}
        return SelfTest(bar, fact_weights, len(good), junked, len(bad), caught)


def _group_of(lesson: Lesson) -> str:
    if lesson.label is Label.SPAM:
        return "spam"
    return "left alone" if lesson.origin.is_silence else "ham"
