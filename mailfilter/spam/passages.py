"""Good text around spam must not cancel it, hidden or not.

So the more the rest of a message speaks for spam, the more its text counts only by its worst passage. Most good mail is
spared the search. Learning is from the message as a whole.
"""

import numpy as np
from msgspec.structs import replace

from mailfilter.mail.extract import MAX_TEXT, Extract
from mailfilter.mail.letters import plain_letters
from mailfilter.spam.features import running_text
from mailfilter.spam.weights import Reading, Weights

MIN_WORDS = 60  # Punctuation included. With half as many, five times as much good mail was lost.
SUSPICIOUS = 0.2  # From this suspicion on, the passage counts in full.
MAX_SEARCHED = 1280 << 10  # Characters. Of a longer text, both ends.
MAX_SEARCHED_BEYOND_ASCII = 200_000  # These cost several times as much.


def worst_passage(extract: Extract, whole: Reading, suspicion: float, weights: Weights) -> tuple[str, float]:
    """The passage, and what it adds to the margin; empty if the whole is as bad. `suspicion` is all but the text."""
    if (share := min(1.0, suspicion / SUSPICIOUS)) <= 0:
        return "", 0.0
    if (passage := extract.passage or _search(_searchable(extract), weights)) == extract.text:
        return "", 0.0
    [alone] = weights.read([replace(extract, text=passage)])
    return (passage, share * (alone.margin - whole.margin)) if alone.margin > whole.margin else ("", 0.0)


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
