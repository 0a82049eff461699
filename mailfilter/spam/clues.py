"""Turns the spam model's hashed features back into words that a person can read."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from mailfilter.mail.extract import Extract
from mailfilter.mail.sites import sites_linked
from mailfilter.spam.bar import Age
from mailfilter.spam.features import PARTS, SLOT_BITS, SLOTS, Values, features, hashed, keys_of
from mailfilter.spam.scoring import SpamModel

Clue = tuple[str, float]

_WORD = re.compile(rb"(?:[\xe3-\xed][\x80-\xbf]{2}){1,2}|[^\s\x01\xe3-\xed]+")  # Chinese and Japanese go in pairs.
_PLAIN_WORD = re.compile(r"\b[^\W\d_]{3,20}\b")
MAX_CLUE = 40

_PUNCTUATION = "\"'()<>[],.:;?"
_READABLE = re.compile(r"[^\W\d_]{2}|[^\W\0-\x7f]|\d[%€]|[$£€]\d")
_CHECK = re.compile(r"(spf|dkim|dmarc)(\w+)")
_TRAITS = {
    "html": "that it is in HTML",
    "longhtml": "very long HTML",
    "image": "its pictures",
    **dict.fromkeys(["onlyimage", "onlypdf", "fewwords"], "hardly any text"),
    "zerowidth": "invisible characters inside words",
    "lookalike": "look-alike letters",
    "linkedimage": "a picture that is a link",
    "oddname": "a sender's name unlike the address",
    "doubleextension": "an attachment with two extensions",
}


def spam_clues(model: SpamModel, extract: Extract) -> list[Clue]:
    """Strongest first. Each feature's evidence goes to the word where it stands, so the clues add up to the score."""
    [score] = model.scores([extract])
    judged = replace(extract, text=score.passage or extract.text)
    evidence = _summing_to(score.words, model.weights.evidence(features([judged])))
    facts = score.weighed_facts
    words, runs = hashed([judged])
    keys = keys_of(words, runs)
    _, feature_at, repeats = np.unique(keys, False, True, True)
    shares = zip((keys >> SLOT_BITS).tolist(), (evidence / repeats)[feature_at].tolist(), strict=True)
    by_word: defaultdict[tuple[int, bytes], float] = defaultdict(float)
    for text, starts in (words.text, words.starts[:-1]), (words.text, words.starts[1:]), (runs.text, runs.starts):
        found = list(_WORD.finditer(text))
        nearest = np.searchsorted([word.end() for word in found[:-1]], starts, "right").tolist()
        for index, (part, share) in zip(nearest, shares, strict=False):
            if share:
                by_word[part, found[index][0]] += share
    by_fact = _summing_to(score.facts, Age(*model.lessons).fact_share * np.fromiter(facts.values(), "f4")).tolist()
    weights = defaultdict(float, {f"[{fact}]": weight for fact, weight in zip(facts, by_fact, strict=True)})
    for (part, word), share in by_word.items():
        weights[clue_name(PARTS[part], word.decode(errors="replace").lower(), judged)] += share
    scale = score.log_odds / (score.margin or 1)
    return sorted(((name, scale * weight) for name, weight in weights.items()), key=lambda clue: -abs(clue[1]))


def _summing_to(total: float, shares: Values) -> Values:
    """Each bears the difference by its size. One arises since facts are bounded, and a passage may count in part."""
    sizes = np.abs(shares)
    return shares + (total - shares.sum()) * sizes / (sizes.sum() or 1)


def telling_words(model: SpamModel, extracts: Sequence[Extract], count: int) -> tuple[list[Clue], list[Clue]]:
    """Of the words in `extracts`, those most typical of spam and of ham, with their log-likelihood ratios."""
    seen = Counter(
        word for each in extracts for word in set(_PLAIN_WORD.findall(f"{each.subject} {each.text}".lower()))
    )
    # A slot stands for every word with the same start, so a rare word may look as telling as a common one.
    vocabulary = " ".join(word for word, times in seen.items() if times > len(extracts) // 100)
    words, runs = hashed([Extract("", text=vocabulary)])
    ham, spam = model.weights.counts((keys_of(words, runs) & (SLOTS - 1)).astype(np.intp))
    ratios = dict(zip(map(int, words.starts[:-1]), np.log((spam + 1) / (ham + 1)).tolist(), strict=False))
    in_text = _WORD.finditer(words.text)
    ranked = sorted(((word[0].decode(), ratios.get(word.start(), 0.0)) for word in in_text), key=lambda clue: clue[1])
    return [clue for clue in ranked[::-1][:count] if clue[1] > 0], [clue for clue in ranked[:count] if clue[1] < 0]


def clue_name(part: str, word: str, extract: Extract) -> str:
    """`word` is in lower case, and stands in that part of the features. What is not a quotation is in brackets."""
    if part == "header":
        for name, value in extract.headers.items():
            if word == name or word in value.lower().split():
                return _field(name, value)
        return "[which header fields it has]"
    if part == "route":
        return _field("received", extract.headers.get("received", ""))
    if part == "form":
        if check := _CHECK.fullmatch(word):
            return f"[{check[1].upper()}: {check[2][:MAX_CLUE]}]"
        return f"[{_TRAITS.get(word, 'its attachments' if extract.attachments else 'its form')}]"
    if sites := sites_linked(word):
        return f"[links to {sites[0][-MAX_CLUE:]}]"
    if part == "link":
        return "[its links]"
    return word.strip(_PUNCTUATION)[:MAX_CLUE] if _READABLE.search(word) else "[numbers and signs]"


def _field(name: str, value: str) -> str:
    return f"[{name.title()}: {' '.join(value.split())[:MAX_CLUE]}]"
