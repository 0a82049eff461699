"""The spam model learns in order, and a long run of one label drags it to that side. The log keeps them mixed."""

from collections.abc import Sequence
from itertools import groupby

MIN_RUN = 10
MIN_SHARE = 0.02  # Of all lessons. A shorter run does little harm, and is not worth learning everything again.
CHANCE = 10  # A run up to this many times the usual length is luck.


def has_long_run(ham: Sequence[int], spam: Sequence[int]) -> bool:
    """Each argument is one label's places in the log."""
    if not (ham and spam):
        return False
    tolerated = max(MIN_RUN, MIN_SHARE * (len(ham) + len(spam)))
    usual = {False: 1 + len(ham) / len(spam), True: 1 + len(spam) / len(ham)}
    runs = groupby(sorted([*ham, *spam]), set(spam).__contains__)
    return any(len(list(run)) > max(tolerated, CHANCE * usual[is_spam]) for is_spam, run in runs)


def evenly_mixed(*piles: Sequence[int]) -> list[int]:
    """Each pile keeps its own order, which the sorter and ageing rely on."""
    spread = [((rank + 0.5) / len(pile), place) for pile in piles for rank, place in enumerate(pile)]
    return [place for _, place in sorted(spread)]
