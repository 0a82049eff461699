"""Figures from outcomes, as the TREC spam track defines them. No I/O."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.evaluation.replay import Outcome
from mailfilter.judge import Verdict, logit
from mailfilter.lesson import Label

Scores = NDArray[np.float64]

HAM_PER_LOSS = 1000  # One ham lost in this many is the customary limit.
THRESHOLDS = (0.9, 0.95, 0.98, 0.99, 0.995, 0.998, *(round(1 - 10.0**-nines, nines) for nines in range(3, 13)))


class SpamMeasures(NamedTuple):
    ham: int
    spam: int
    roca: float  # The area above the ROC curve, in percent. NaN without both ham and spam, as is the next.
    missed_at_limit: float  # The percentage of spam missed at the score that loses 0.1% of ham.
    ham_lost: int
    spam_missed: int
    unsure_ham: int
    unsure_spam: int


class FolderMeasures(NamedTuple):
    messages: int
    right: int
    filed: int
    filed_right: int


class Suggestion(NamedTuple):
    threshold: float
    ham_lost: int
    spam_missed: int
    has_enough_ham: bool


def sorted_scores(outcomes: Sequence[Outcome], label: Label) -> Scores:
    return np.sort(np.fromiter((outcome.answer.score for outcome in outcomes if outcome.label == label), float))


def area_above_roc(ham: Scores, spam: Scores) -> float:
    """The percentage of (ham, spam) pairs in which the ham scores higher; a tie is half of one. `spam` is sorted."""
    if not len(ham) or not len(spam):
        return math.nan
    halves = np.searchsorted(spam, ham, "left").sum() + np.searchsorted(spam, ham, "right").sum()
    return float(50 * halves / (len(ham) * len(spam)))


def measure_spam(outcomes: Sequence[Outcome]) -> SpamMeasures:
    ham, spam = sorted_scores(outcomes, Label.HAM), sorted_scores(outcomes, Label.SPAM)
    junked = [outcome.label for outcome in outcomes if outcome.answer.acted]
    unsure = [outcome.label for outcome in outcomes if outcome.answer.decision == Verdict.UNSURE]
    return SpamMeasures(
        ham=len(ham),
        spam=len(spam),
        roca=area_above_roc(ham, spam),
        missed_at_limit=float(100 * np.mean(spam <= _limit_score(ham))) if len(ham) and len(spam) else math.nan,
        ham_lost=junked.count(Label.HAM),
        spam_missed=len(spam) - junked.count(Label.SPAM),
        unsure_ham=unsure.count(Label.HAM),
        unsure_spam=unsure.count(Label.SPAM),
    )


def measure_folders(outcomes: Sequence[Outcome]) -> FolderMeasures:
    right = [outcome.answer for outcome in outcomes if outcome.answer.decision == outcome.label]
    filed = sum(outcome.answer.acted for outcome in outcomes)
    return FolderMeasures(len(outcomes), len(right), filed, sum(answer.acted for answer in right))


def suggest_threshold(outcomes: Sequence[Outcome], current: float) -> Suggestion | None:
    """The lowest round threshold that loses at most 0.1% of ham. Too little ham to show that never lowers it."""
    scored = [outcome for outcome in outcomes if outcome.answer.is_trained]
    ham, spam = sorted_scores(scored, Label.HAM), sorted_scores(scored, Label.SPAM)
    if not len(ham) or not len(spam):
        return None
    has_enough_ham = len({outcome.name for outcome in scored if outcome.label == Label.HAM}) >= HAM_PER_LOSS
    candidates = sorted(step for step in {current, *THRESHOLDS} if has_enough_ham or step >= current)
    threshold = next((step for step in candidates if logit(step) > _limit_score(ham)), candidates[-1])
    unscored_spam = sum(outcome.label == Label.SPAM for outcome in outcomes) - len(spam)
    cutoff = logit(threshold)
    return Suggestion(threshold, int((ham >= cutoff).sum()), int((spam < cutoff).sum()) + unscored_spam, has_enough_ham)


def _limit_score(ham: Scores) -> float:
    """The highest score of the ham that must not be lost."""
    return float(ham[-1 - len(ham) // HAM_PER_LOSS])
