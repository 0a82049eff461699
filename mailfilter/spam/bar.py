"""Turns a margin into log-odds. The bar is the margin that earns 0.99, and lies clear of the hardest good senders.

The constants are fitted to public mail: the most spam caught, while at most 0.25% of good strangers' mail is lost.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

AT_BAR = math.log(0.99 / 0.01)
HARDEST = 4  # The bar follows the mean margin of so many good senders, those that look most like spam.
EASIEST = -1.0  # The least that this mean counts as. Below it, the good mail is probably all of one kind.
MISLABELLED = 0.8  # The most that it counts as. Above it, those senders are probably spam that was taught as good.
FOLLOWING = 0.4  # The share of that mean in the bar. It rests on few messages, so it is noisy.
LOWEST = 0.2  # Mail that is like nothing known has a margin of 0, and that is no ground for junking it.
GROWN_BAR = 0.54  # Added as the model grows: the more kinds of spam it knows, the more good mail resembles one.
HALF_GROWN = 100  # Spam lessons.
FACTS_SHARE = 0.175  # Margin for each unit of log-likelihood. The facts overlap, and in full would drown the words.
FACTS_BOUND = 6.0  # In log-likelihood. A stranger can arrange nearly all of them.
CAUTION = 6.5  # Without it, strangers lose 28 times as much good mail in the first days.
CAUTION_LESSONS = 300  # Of spam, after which about a third of the caution is left.
GOOD_FACTS_CAUTION = 0.04  # Margin for each unit of log-likelihood beyond FACTS_BOUND.


class Age(NamedTuple):
    """How many lessons a model has. While it knows little spam, its words need the most help."""

    ham: int
    spam: int

    @property
    def youth(self) -> float:
        return HALF_GROWN / (HALF_GROWN + self.spam)

    @property
    def fact_share(self) -> float:
        return FACTS_SHARE * self.youth

    def margin_of_facts(self, log_ratio: float) -> float:
        return self.fact_share * max(-FACTS_BOUND, min(FACTS_BOUND, log_ratio))

    def caution(self, familiarity: float) -> float:
        """What is added to the bar for mail whose headers and route are partly those of good mail.

        Among few spam, one that came through a list or a forwarder taints all mail that comes that way.
        """
        return CAUTION * math.exp(-self.spam / CAUTION_LESSONS) * familiarity

    @staticmethod
    def caution_for_facts(log_ratio: float) -> float:
        """Good facts beyond the bound lift the bar, or reports of a few firms' mail would junk the next firm's."""
        return GOOD_FACTS_CAUTION * max(0, -log_ratio - FACTS_BOUND)

    def bar(self, held_out_ham: Sequence[float]) -> float:
        """From the margins of good senders, each scored as a stranger and less its caution."""
        hardest = min(MISLABELLED, max(EASIEST, fmean(sorted(held_out_ham)[-HARDEST:] or [0])))
        room = 100 / (self.ham + 30)  # The less good mail there is, the further beyond its hardest the next may lie.
        return max(LOWEST, FOLLOWING * hardest + room + GROWN_BAR * (1 - self.youth))

    @property
    def slope(self) -> float:
        """Log-odds for each unit of margin, away from the bar."""
        return 7 * math.sqrt(min(self) / (min(self) + 50))


def log_odds(margin: float, bar: float, slope: float) -> float:
    """A margin of 0 is even odds, and the bar is 0.99. A straight line between the two ranks up to a sixth worse."""
    if margin <= 0:
        return slope * margin
    if margin >= bar:
        return AT_BAR + slope * (margin - bar)
    short = AT_BAR * math.tanh(slope * margin / AT_BAR)
    return short + (AT_BAR - short) * (margin / bar) ** 4
