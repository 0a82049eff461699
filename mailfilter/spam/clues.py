"""Turns the spam model's hashed features back into words that a person can read."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from mailfilter.mail.extract import Extract
from mailfilter.spam.bar import Age
from mailfilter.spam.clue_names import clue_name
from mailfilter.spam.features import PARTS, SLOT_BITS, SLOTS, Values, features, occurrences
from mailfilter.spam.model import SpamModel

Clue = tuple[str, float]

_WORD = re.compile(rb"(?:[\xe3-\xed][\x80-\xbf]{2}){1,2}|[^\s\x01\xe3-\xed]+")  # Chinese and Japanese go in pairs.
_PLAIN_WORD = re.compile(r"\b[^\W\d_]{3,20}\b")


def spam_clues(model: SpamModel, extract: Extract) -> list[Clue]:
    """Strongest first. Each feature's evidence goes to the word where it stands, so the clues add up to the score."""
    [score] = model.scores([extract])
    judged = replace(extract, text=score.passage or extract.text)
    evidence = _summing_to(score.words, model.weights.evidence(features([judged])))
    facts = score.weighed_facts
    places = occurrences([judged])
    _, feature_at, repeats = np.unique(np.concatenate([found.keys for found in places]), False, True, True)
    shares = iter((evidence / repeats)[feature_at].tolist())
    by_word: defaultdict[tuple[int, bytes], float] = defaultdict(float)
    for found in places:
        words = list(_WORD.finditer(found.text))
        nearest = np.searchsorted([word.end() for word in words[:-1]], found.starts, "right").tolist()
        for index, part, share in zip(nearest, (found.keys >> SLOT_BITS).tolist(), shares, strict=False):
            if share:
                by_word[part, words[index][0]] += share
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
    found = occurrences([Extract("", text=vocabulary)])[0]
    ham, spam = model.weights.counts((found.keys & (SLOTS - 1)).astype(np.intp))
    ratios = dict(zip(np.asarray(found.starts).tolist(), np.log((spam + 1) / (ham + 1)).tolist(), strict=True))
    in_text = _WORD.finditer(found.text)
    ranked = sorted(((word[0].decode(), ratios.get(word.start(), 0.0)) for word in in_text), key=lambda clue: clue[1])
    return [clue for clue in ranked[::-1][:count] if clue[1] > 0], [clue for clue in ranked[:count] if clue[1] < 0]
