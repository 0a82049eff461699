"""Finds the worst passage of a text, since good text around spam must not cancel it, hidden or not.

The more the rest of a message speaks for spam, the more its text counts only by its worst passage. Most good mail is
spared the search. Learning is from the message as a whole.
"""

import numpy as np
from msgspec.structs import replace

from mailfilter.mail.extract import MAX_TEXT, Extract
from mailfilter.mail.letters import plain_letters
from mailfilter.spam.bar import Age
from mailfilter.spam.features import running_text
from mailfilter.spam.weights import Reading, Weights

MIN_WORDS = 30  # Punctuation included.
SUSPICIOUS = 0.2  # From this suspicion on, the passage counts in full.
OF_PAGE = 0.6  # Added to the suspicion of HTML mail as the model grows, since only a page can hide its padding.
PLAIN_SPAM = 0.25  # A passage needs this margin to count. Milder ones junk nothing, and spoil the ranking.
GAP = 0.75  # To a grown model, any text has a passage this much worse than the whole. Padding makes a wider gap.
MAX_SEARCHED = 1280 << 10  # Characters. Of a longer text, both ends.
MAX_SEARCHED_BEYOND_ASCII = 200_000  # These cost several times as much.


def suspicion_of(mail: Extract, whole: Reading, age: Age) -> float:
    """How far its headers, route, links and form speak for spam."""
    return whole.beside_text - age.caution(whole.familiarity) + OF_PAGE * (1 - age.youth) * ("html" in mail.traits)


def cut_to_worst_passage(mail: Extract, weights: Weights) -> Extract:
    return replace(mail, text=mail.passage or _search(_searchable(mail), weights))


def lift(whole: float, passage: float, suspicion: float, facts: float, age: Age) -> float:
    """What the worst passage adds to the margin of the whole."""
    is_worse = passage > max(whole + GAP * (1 - age.youth), PLAIN_SPAM - facts)
    return min(1, (suspicion + facts) / SUSPICIOUS) * (passage - whole) if is_worse else 0.0


def _searchable(extract: Extract) -> str:
    if not (text := extract.full_text):
        return extract.text
    is_costly = len(text.encode()) - len(text) > MAX_SEARCHED_BEYOND_ASCII
    return plain_letters(text, MAX_SEARCHED_BEYOND_ASCII if is_costly else MAX_SEARCHED, [])


def _search(text: str, weights: Weights) -> str:
    """The stretch of MIN_WORDS or more whose evidence has the largest sum (Kadane). Or all of a shorter text."""
    encoded = text.encode()
    found, starts = running_text(encoded)
    if len(starts) <= MIN_WORDS + 1:
        return text[:MAX_TEXT]
    totals = np.concatenate(([0], weights.evidence(found).reshape(2, -1).sum(0).cumsum(dtype=float)))
    latest_first = int((totals[MIN_WORDS:] - np.minimum.accumulate(totals[:-MIN_WORDS])).argmax())
    first, past_last = totals[: latest_first + 1].argmin(), latest_first + MIN_WORDS
    return plain_letters(encoded[starts[first] : starts[past_last]].decode(errors="ignore"), MAX_TEXT, [])
