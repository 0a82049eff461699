"""Turns margins into log-odds, so that 0.99 lies just clear of the user's own good mail.

The margin that earns 0.99 is the bar. The constants are fitted to the first days and the full replays of public mail:
the most spam caught, while at most 0.05% of regular senders' mail is lost and 0.25% of strangers'.
"""

import heapq
import math
from statistics import fmean
from typing import NamedTuple

from mailfilter.spam.caution import caution
from mailfilter.spam.holdout import Witnesses
from mailfilter.spam.weights import Reading, Weights

AT_BAR = math.log(0.99 / 0.01)
HARDEST_SENDERS = 4
LOWEST_BAR = 0.15  # Mail that is like nothing known has a margin of 0, and that is no ground for junking it.
LOG_ODDS_PER_MARGIN = 8.0
GROWN_LESSONS = 330  # Margins count for less until each label has several times this many.


class SelfTest(NamedTuple):
    """What the model makes of its witnesses, when each sender is new to it."""

    hardest: float = 0.0  # The margin of the good senders that look most like spam.
    weak_spam: float = 0.0  # The margin that four fifths of the spam clears.
    ham: int = 0
    junked: int = 0
    spam: int = 0
    caught: int = 0


class Scale(NamedTuple):
    bar: float
    spam_lessons: int
    slope: float

    @classmethod
    def of(cls, test: SelfTest, ham: int, spam: int) -> "Scale":
        # The less good mail there is, the further beyond its hardest the next may lie.
        clear = 1.25 * test.hardest - 0.24 + 10.9 / math.sqrt(ham + 1)
        # And the likelier that it holds no hard kind at all, such as newsletters.
        clear = max(clear, 0.6 / (1 + ham / 400), LOWEST_BAR)
        # The more kinds of spam there are, the likelier that new good mail resembles one.
        clear += 0.24 * spam / (spam + 200)
        # In a grown model, good mail that stands above this is nearly always spam with the wrong label.
        highest = max(0.58 + 95 / (min(spam, 2.5 * ham) + 1), test.weak_spam / 2)
        # Where spam stands far out, boldness gains nothing. That may be one flood, so it counts only so far.
        spare = min(0.3 * test.weak_spam, 0.8)
        return cls(max(min(clear, highest), spare), spam, slope(ham, spam))

    def log_odds(self, reading: Reading) -> float:
        """Nothing changes sides. Short of the bar, it keeps to the slope as far as it can: that ranks best."""
        margin = reading.margin
        if margin <= 0:
            return self.slope * margin
        bar = self.bar + caution(reading.envelope, self.spam_lessons)
        if margin >= bar:
            return AT_BAR + self.slope * (margin - bar)
        short = AT_BAR * math.tanh(self.slope * margin / AT_BAR)
        return short + (AT_BAR - short) * (margin / bar) ** 4


def self_test(weights: Weights, witnesses: Witnesses) -> SelfTest:
    if not all(weights.lessons):
        return SelfTest()

    def clearance(reading: Reading) -> float:
        return reading.margin - caution(reading.envelope, weights.lessons[1])

    senders = list(witnesses.hear(weights, is_spam=False))
    ham = [reading for sender in senders for reading in sender]
    spam = [reading for sender in witnesses.hear(weights, is_spam=True) for reading in sender]
    hardest = heapq.nlargest(HARDEST_SENDERS, (max(map(clearance, sender)) for sender in senders))
    weak_spam = sorted(map(clearance, spam))[len(spam) // 5] if spam else 0.0
    test = SelfTest(fmean(hardest) if hardest else math.inf, weak_spam)
    scale = Scale.of(test, *weights.lessons)
    junked, caught = (sum(scale.log_odds(reading) >= AT_BAR for reading in side) for side in (ham, spam))
    return test._replace(ham=len(ham), junked=junked, spam=len(spam), caught=caught)


def slope(ham: int, spam: int) -> float:
    """Log-odds for each unit of margin, away from the bar."""
    fewest = min(ham, spam)
    return LOG_ODDS_PER_MARGIN * math.pow(fewest / (fewest + GROWN_LESSONS), 0.25)
