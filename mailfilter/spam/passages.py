"""Judges a message by its worst passage too, so that good text around spam cannot cancel it, hidden or not.

Any long text has a bad passage. So one counts only if it is plain spam, and if the way that the message was sent and
built does not lean to ham, which spares most good mail the search. Learning is from the message as a whole.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from mailfilter.mail.extract import MAX_TEXT, Extract
from mailfilter.mail.letters import plain_letters
from mailfilter.spam.caution import caution
from mailfilter.spam.features import PARTS, Features, Values, features, running_text

MIN_WORDS = 30  # Punctuation included. With twice as many, a spam of one sentence was drowned.
SURE_MARGIN = 1.0  # Learning aims no higher, so a message that is there already needs no search.
DOUBT = 0.4  # Taken off a passage's margin when headers, route and form barely lean to spam.
SUSPICIOUS = 0.25  # When they lean this far, nothing is taken off.
LEAST_LEAN_OF_PAGE = -0.1  # Only a page can hide its padding, so one is searched unless it leans this far to ham.
LEAST_MARGIN = 0.3  # Weaker passages junk nothing, and would only spoil the ranking.
LEAST_LIFT = 0.4  # Any text is a little milder than its worst passage. Padding makes a far wider gap.
CAUTIONS = 2  # To a young model, the worst passage of a post is its list's footer. Without this, 3% were lost.
MAX_SEARCHED = 1280 << 10  # Characters. Of a longer text, both ends.
MAX_SEARCHED_BEYOND_ASCII = 200_000  # These cost several times as much.

_HEADER, _ROUTE, _FORM = map(PARTS.index, ("header", "route", "form"))

Weigh = Callable[[Features], Values]  # What each feature adds to the margin.


class Worst(NamedTuple):
    margin: float
    passage: str = ""  # Empty if the message as a whole is worse than any passage.


def worst_reading(extract: Extract, by_part: list[float], envelope: Values, spam_lessons: int, weigh: Weigh) -> Worst:
    """`by_part` is the margin of each of the message's PARTS, and `envelope` the evidence of its headers and route."""
    whole = Worst(sum(by_part))
    beside = by_part[_HEADER] + by_part[_ROUTE] + by_part[_FORM]
    if beside <= (LEAST_LEAN_OF_PAGE if "html" in extract.traits else 0) or whole.margin >= SURE_MARGIN:
        return whole
    if (passage := extract.passage or _worst_passage(_searchable(extract), weigh)) == extract.text:
        return whole
    margin = float(weigh(features([replace(extract, text=passage)])).sum()) - DOUBT * max(0, 1 - beside / SUSPICIOUS)
    margin -= CAUTIONS * caution(envelope, spam_lessons)
    return Worst(margin, passage) if margin > max(whole.margin + LEAST_LIFT, LEAST_MARGIN) else whole


def _searchable(extract: Extract) -> str:
    if not (text := extract.full_text):
        return extract.text
    is_costly = len(text.encode()) - len(text) > MAX_SEARCHED_BEYOND_ASCII
    return plain_letters(text, MAX_SEARCHED_BEYOND_ASCII if is_costly else MAX_SEARCHED, [])


def _worst_passage(text: str, weigh: Weigh) -> str:
    """The stretch of MIN_WORDS or more whose evidence has the largest sum (Kadane). Or all of a shorter text."""
    encoded = text.encode()
    found, starts = running_text(encoded)
    if len(starts) <= MIN_WORDS + 1:
        return text[:MAX_TEXT]
    totals = np.concatenate(([0], weigh(found).reshape(2, -1).sum(0).cumsum(dtype=float)))
    latest_first = int((totals[MIN_WORDS:] - np.minimum.accumulate(totals[:-MIN_WORDS])).argmax())
    first, past_last = totals[: latest_first + 1].argmin(), latest_first + MIN_WORDS
    return plain_letters(encoded[starts[first] : starts[past_last]].decode(errors="ignore"), MAX_TEXT, [])
