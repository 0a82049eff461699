"""Extracts as hashed features, a batch at a time and with no Python loop over words.

A message is a few parts, each a text. A part's features are its words and pairs of words, or its runs of letters.
Each feature counts once, and each part is scaled to a fixed weight, so that a long part cannot drown the others.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mailfilter.mail.extract import Extract

SLOT_BITS = 20
SLOTS = 1 << SLOT_BITS
BATCH = 32  # Messages. Their arrays then stay in the processor's cache.
RUN_TEXT = 400
RUN = 4
PAD = 10  # Added to a part's size, so that the few features of a tiny part do not get all its weight.
USUAL_VALUE = 0.035  # Of a word in a text of ordinary length.

Slots = NDArray[np.intp]
Values = NDArray[np.float32]

WORD_PARTS = {"text": 1.2, "link": 0.35, "header": 0.7, "route": 0.7, "form": 0.25}
RUN_PARTS = {"spelling": 0.8, "subject": 0.35}
PARTS = [*WORD_PARTS, *RUN_PARTS]
# For each set of parts that a message may have, as bits: their weights, scaled to a length of 1.
_PART_BITS = 1 << np.arange(len(PARTS))
_WEIGHTS = (np.arange(1 << len(PARTS))[:, None] & _PART_BITS > 0) * [*WORD_PARTS.values(), *RUN_PARTS.values()]
_SHARES = _WEIGHTS / (np.linalg.norm(_WEIGHTS, axis=1, keepdims=True) + 1e-9)

_AUTHENTICATION = re.compile(r"\b(spf|dkim|dmarc)=(\w+)")

_OPENING = b" \x01 "  # Of each part: its constant feature, and the partner of the previous part's last word.
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_SALTS = (np.arange(1, len(PARTS) + 1, dtype=np.uint64) * _MIX >> 64 - SLOT_BITS).astype(np.uint32)
# Made once, because each NumPy call adds a microsecond to a lone message.
_FIRST_KEYS = np.arange(0, BATCH * len(PARTS) * SLOTS + 1, SLOTS, dtype=np.uint32)
_TAGS = _FIRST_KEYS[:-1].reshape(BATCH, len(PARTS)) | _SALTS
_WORD_TAGS, _RUN_TAGS = _TAGS[:, : len(WORD_PARTS)].ravel(), _TAGS[:, len(WORD_PARTS) :].ravel()


def _kind(byte: int) -> int:
    """A word is a stretch of one kind. Chinese, Japanese and Korean have no spaces, so each character starts a word."""
    if 0xE3 <= byte <= 0xED:
        return 3
    return 1 if byte > 127 or chr(byte).isalnum() else 0 if byte != 1 and byte <= 32 else 2


_KINDS = bytes(map(_kind, range(256)))


class Features(NamedTuple):
    slots: Slots
    values: Values
    edges: list[int]  # Where each part of each message starts, and where the last one ends.

    @property
    def bounds(self) -> list[int]:
        """Message n has the features from bounds[n] up to bounds[n + 1]."""
        return self.edges[:: len(PARTS)]

    def wording(self, message: int) -> Slots:
        """The slots of its subject and text."""
        first = message * len(PARTS)
        return self.slots[self.edges[first] : self.edges[first + 1]]


class Occurrences(NamedTuple):
    """Every feature where it stands in `text`, repeats included."""

    text: bytes
    starts: Slots | range
    keys: NDArray[np.uint32]  # Message and part above SLOT_BITS, slot below.


def word_texts(extract: Extract) -> tuple[str, ...]:
    headers = extract.headers.copy()
    route, results = headers.pop("received", ""), headers.pop("authentication-results", "")
    headers.pop("date", None)
    headers.pop("references", None)
    return (
        f"{extract.subject} {extract.text}",
        extract.links,
        " ".join(chain.from_iterable(headers.items())),
        route,
        " ".join([extract.traits, extract.attachments, *map("".join, _AUTHENTICATION.findall(results))]).strip(),
    )


def run_texts(extract: Extract) -> tuple[str, ...]:
    return f"{extract.subject} {extract.text[:RUN_TEXT]}", extract.subject


def features(extracts: Sequence[Extract]) -> Features:
    """For up to BATCH messages."""
    words, pairs, runs = occurrences(extracts)
    keys = np.concatenate((words.keys, pairs.keys, runs.keys, _FIRST_KEYS[-1:]))  # The last sorts past all others.
    keys.sort()
    keys = keys.compress(keys[:-1] != keys[1:])
    edges = keys.searchsorted(_FIRST_KEYS[: len(extracts) * len(PARTS) + 1])
    sizes = edges[1:] - edges[:-1]
    by_part = sizes.reshape(-1, len(PARTS))
    has_content = by_part > 2  # An empty part has only the features of its opening mark.
    scale = _SHARES.take(has_content @ _PART_BITS, 0) / np.sqrt(by_part + PAD)
    values = scale.astype(np.float32).ravel().repeat(sizes)
    return Features((keys & (SLOTS - 1)).astype(np.intp), values, edges.tolist())


def running_text(text: bytes) -> tuple[Features, Slots]:
    """A text's words in order, then the pair that each begins; and where each word starts, and the last ends."""
    words, pairs = _words([text.lower()])
    slots = (np.concatenate((words.keys, pairs.keys)) & (SLOTS - 1)).astype(np.intp)
    starts = np.concatenate(([len(_OPENING)], pairs.starts)) - len(_OPENING)
    return Features(slots, np.full(len(slots), USUAL_VALUE, np.float32), [0, len(slots)]), starts


def occurrences(extracts: Sequence[Extract]) -> tuple[Occurrences, Occurrences, Occurrences]:
    """Words, pairs of words, and runs of letters."""
    word_parts = [text.lower().encode() for extract in extracts for text in word_texts(extract)]
    run_parts = [text.encode() for extract in extracts for text in run_texts(extract)]
    return *_words(word_parts), _runs(run_parts)


def _words(parts: list[bytes]) -> tuple[Occurrences, Occurrences]:
    """A word is known by its first eight bytes, which one unaligned load reads. That also serves as stemming."""
    text = _OPENING.join([b"", *parts, b"       "])
    kinds = np.frombuffer(text.translate(_KINDS), np.uint8)
    before, after = kinds[:-1], kinds[1:]
    edges = (((before != after) & (before != 3)) | (after == 3)).nonzero()[0] + 1
    words = kinds.take(edges).nonzero()[0]
    starts = edges.take(words)
    hashes = np.ndarray((len(text) - 7,), "<u8", text, 0, (1,))[starts]
    hashes &= _MASKS.take(edges[1:].take(words) - starts, mode="clip")
    hashes *= _MIX
    firsts = starts.searchsorted([0, *accumulate([len(part) + len(_OPENING) for part in parts])])
    tags = _WORD_TAGS[: len(parts)].repeat(firsts[1:] - firsts[:-1])
    pairs = hashes[:-1] >> 7
    pairs += hashes[1:]
    pairs *= _MIX
    return Occurrences(text, starts[:-1], _keys(hashes[:-1], tags)), Occurrences(text, starts[1:], _keys(pairs, tags))


def _runs(parts: list[bytes]) -> Occurrences:
    gap = b" " * (RUN - 1)
    text = gap.join([b"", *parts, b"       "])
    sizes = [len(part) + len(gap) for part in parts]
    hashes = np.ndarray((sum(sizes),), f"<u{RUN}", text, 0, (1,)).astype(np.uint64)
    hashes *= _MIX
    keys = _keys(hashes, _RUN_TAGS[: len(parts)].repeat(sizes))
    return Occurrences(text, range(RUN // 2, len(hashes) + RUN // 2), keys)


def _keys(hashes: NDArray[np.uint64], tags: NDArray[np.uint32]) -> NDArray[np.uint32]:
    keys = (hashes >> 64 - SLOT_BITS).astype(np.uint32)
    keys ^= tags
    return keys
