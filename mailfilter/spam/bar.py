"""The bar is the margin that earns 0.99. It lies clear of the good senders who look most like spam.

The constants are fitted to public mail: the most spam caught, while at most 0.25% of good strangers' mail is lost.
"""

import math
from collections.abc import Sequence
from statistics import fmean

AT_BAR = math.log(0.99 / 0.01)
HARDEST = 4  # Good senders.
FOLLOWING = 0.42  # How far the bar follows them. In full, a few wrong labels would lift it above most spam.
LOWEST = 0.2  # Mail that is like nothing known has a margin of 0, and that is no ground for junking it.
CAUTION = 6.0
MUCH_SPAM = 200  # Lessons.


def bar_for(held_out_ham: Sequence[float], ham: int, spam: int) -> float:
    """From the margins of good senders, each scored as a stranger and less its caution, and the counts of lessons."""
    hardest = fmean(sorted(held_out_ham)[-HARDEST:] or [0])
    room = 90 / (ham + 30)  # The less good mail there is, the further beyond its hardest the next may lie.
    variety = 1.25 * spam / (spam + MUCH_SPAM)  # The more kinds of spam, the likelier that good mail resembles one.
    return max(LOWEST, FOLLOWING * hardest + room + variety)


def caution(familiarity: float, spam_lessons: int) -> float:
    """What is added to the bar for mail whose headers and route are partly those of good mail.

    Among few spam, one that came through a list or a forwarder taints all mail that comes that way.
    """
    return CAUTION * math.exp(-spam_lessons / MUCH_SPAM) * familiarity


def slope(ham: int, spam: int) -> float:
    """Log-odds for each unit of margin, away from the bar. A young model's margins count for less."""
    fewest = min(ham, spam)
    return 8 * math.pow(fewest / (fewest + 330), 0.25)


def log_odds(margin: float, bar: float, slope: float) -> float:
    """A margin of 0 is even odds. Short of the bar this keeps to the slope as far as it can, which ranks best."""
    if margin <= 0:
        return slope * margin
    if margin >= bar:
        return AT_BAR + slope * (margin - bar)
    short = AT_BAR * math.tanh(slope * margin / AT_BAR)
    return short + (AT_BAR - short) * (margin / bar) ** 4
