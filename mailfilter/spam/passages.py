"""Good text around spam must not cancel it, hidden or not.

So the more the rest of a message speaks for spam, the more its text counts only by its worst passage. Most good mail is
spared the search. Learning is from the message as a whole.
"""

import numpy as np
from msgspec.structs import replace

from mailfilter.mail.extract import MAX_TEXT, Extract
from mailfilter.mail.letters import plain_letters
from mailfilter.spam.bar import Age
from mailfilter.spam.features import running_text
from mailfilter.spam.weights import Reading, Weights

MIN_WORDS = 18  # Punctuation included. A young model takes up to twice as many: it would lose good mail.
SUSPICIOUS = 0.2  # From this suspicion on, the passage counts in full.
OF_PAGE = 0.6  # Suspicion, to a grown model: only a page can hide its padding.
PLAIN_SPAM = 0.25  # Any long text has a bad passage. One with less margin junks nothing, and spoils the ranking.
GAP = 0.9  # A grown model finds any text this much milder than its worst passage. Padding makes a wider gap.
MAX_SEARCHED = 1280 << 10  # Characters. Of a longer text, both ends.
MAX_SEARCHED_BEYOND_ASCII = 200_000  # These cost several times as much.


def suspicion(mail: Extract, whole: Reading, age: Age) -> float:
    """How far all but its text and the facts speaks for spam."""
    return whole.beside_text - age.caution(whole.familiarity) + OF_PAGE * (1 - age.youth) * ("html" in mail.traits)


def worst_passage(mail: Extract, whole: Reading, facts: float, weights: Weights) -> tuple[str, float]:
    """The passage, and what it adds to the margin of the whole. Empty if it adds nothing."""
    age = Age(*weights.lessons)
    if (share := min(1, (suspicion(mail, whole, age) + facts) / SUSPICIOUS)) <= 0:
        return "", 0.0
    passage = mail.passage or _search(_searchable(mail), round(MIN_WORDS * (1 + age.youth)), weights)
    [alone] = [whole] if passage == mail.text else weights.read([replace(mail, text=passage)])
    if alone.margin <= max(whole.margin + GAP * (1 - age.youth), PLAIN_SPAM - facts):
        return "", 0.0
    return passage, share * (alone.margin - whole.margin)


def _searchable(extract: Extract) -> str:
    if not (text := extract.full_text):
        return extract.text
    is_costly = len(text.encode()) - len(text) > MAX_SEARCHED_BEYOND_ASCII
    return plain_letters(text, MAX_SEARCHED_BEYOND_ASCII if is_costly else MAX_SEARCHED, [])


def _search(text: str, fewest: int, weights: Weights) -> str:
    """The stretch of so many words or more whose evidence has the largest sum (Kadane). Or all of a shorter text."""
    encoded = text.encode()
    found, starts = running_text(encoded)
    if len(starts) <= fewest + 1:
        return text[:MAX_TEXT]
    totals = np.concatenate(([0], weights.evidence(found).reshape(2, -1).sum(0).cumsum(dtype=float)))
    latest_first = int((totals[fewest:] - np.minimum.accumulate(totals[:-fewest])).argmax())
    first, past_last = totals[: latest_first + 1].argmin(), latest_first + fewest
    return plain_letters(encoded[starts[first] : starts[past_last]].decode(errors="ignore"), MAX_TEXT, [])
