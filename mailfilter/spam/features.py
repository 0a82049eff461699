"""Extracts as hashed features, a batch at a time and with no Python loop over words.

A message is a few parts, each a text. A part's features are its words and pairs of words, or its runs of letters.
Each feature counts once, and each part is scaled to a fixed weight, so that a long part cannot drown the others.
"""

import math
import re
from collections.abc import Sequence
from itertools import accumulate, chain
from operator import sub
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
_WEIGHTS = [*WORD_PARTS.values(), *RUN_PARTS.values()]

_AUTHENTICATION = re.compile(r"\b(spf|dkim|dmarc)=(\w+)")

_OPENING = b" \x01 "  # Of each part: its constant feature, and the partner of the previous part's last word.
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_SALTS = (np.arange(1, len(PARTS) + 1, dtype=np.uint64) * _MIX >> 64 - SLOT_BITS).astype(np.uint32)
_SLOT_SHIFT, _PAIR_SHIFT, _SLOT_MASK = np.uint64(64 - SLOT_BITS), np.uint64(7), np.uint32(SLOTS - 1)
# Each NumPy call adds about 3 µs to a lone message, so there are as few as possible, and these tables are made once.
_FIRST_KEYS = np.arange(0, BATCH * len(PARTS) * SLOTS + 1, SLOTS, dtype=np.uint32)
_TAGS = _FIRST_KEYS[:-1].reshape(BATCH, len(PARTS)) | _SALTS
_WORD_TAGS, _RUN_TAGS = _TAGS[:, : len(WORD_PARTS)].ravel(), _TAGS[:, len(WORD_PARTS) :].ravel()


def _kind(byte: int) -> int:
    """A word is a stretch of one kind. Chinese, Japanese and Korean have no spaces, so each character starts a word."""
    if 0xE3 <= byte <= 0xED:
        return 3
    return 1 if byte > 127 or chr(byte).isalnum() else 0 if byte != 1 and byte <= 32 else 2


_KINDS = bytes(map(_kind, range(256)))
_KINDS_AS_BEFORE = _KINDS.replace(b"\3", b"\1")  # The further bytes of such a character belong to it.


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


class Hashed(NamedTuple):
    """The words or the runs of some parts, repeats included."""

    text: bytes
    starts: Slots | range  # In `text`.
    hashes: NDArray[np.uint64]
    sizes: list[int]  # How many each part has.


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
    keys = keys_of(*hashed(extracts))
    keys.sort()
    is_first = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], is_first[1:])
    keys = keys.compress(is_first)
    edges = keys.searchsorted(_FIRST_KEYS[: len(extracts) * len(PARTS) + 1]).tolist()
    sizes = list(map(sub, edges[1:], edges))
    values = [each for at in range(0, len(sizes), len(PARTS)) for each in _values(sizes[at : at + len(PARTS)])]
    return Features((keys & _SLOT_MASK).astype(np.intp), np.array(values, np.float32).repeat(sizes), edges)


def _values(sizes: list[int]) -> list[float]:
    """The value of a feature in each part of one message. An empty part has only two, from its opening mark."""
    weights = [weight if size > 2 else 0.0 for weight, size in zip(_WEIGHTS, sizes, strict=True)]
    length = math.hypot(*weights) or 1
    return [weight / length / math.sqrt(size + PAD) for weight, size in zip(weights, sizes, strict=True)]


def running_text(text: bytes) -> tuple[Features, Slots]:
    """A text's words in order, then the pair that each begins; and where each word starts, and the last ends."""
    words = _words([text.lower()])
    slots = keys_of(words, _runs([])).astype(np.intp)
    starts = np.concatenate(([len(_OPENING)], words.starts[1:])) - len(_OPENING)
    return Features(slots, np.full(len(slots), USUAL_VALUE, np.float32), [0, len(slots)]), starts


def hashed(extracts: Sequence[Extract]) -> tuple[Hashed, Hashed]:
    """Their words, and their runs of letters."""
    word_parts = [text.lower().encode() for extract in extracts for text in word_texts(extract)]
    return _words(word_parts), _runs([text.encode() for extract in extracts for text in run_texts(extract)])


def keys_of(words: Hashed, runs: Hashed) -> NDArray[np.uint32]:
    """Of each word, then each pair, then each run. A key is a message and a part, and below those a slot."""
    firsts = words.hashes[:-1]
    hashes = np.concatenate((firsts, ((firsts >> _PAIR_SHIFT) + words.hashes[1:]) * _MIX, runs.hashes))
    word_tags = _WORD_TAGS[: len(words.sizes)]
    tags = np.concatenate((word_tags, word_tags, _RUN_TAGS[: len(runs.sizes)])).repeat(2 * words.sizes + runs.sizes)
    hashes >>= _SLOT_SHIFT
    tags ^= hashes.astype(np.uint32)
    return tags


def _words(parts: list[bytes]) -> Hashed:
    """A word is known by its first eight bytes, which one unaligned load reads. That also serves as stemming.

    One more opening mark ends the text. It is the partner of the last word, and belongs to no part.
    """
    text = _OPENING.join([b"", *parts, b"       "])
    kinds = np.frombuffer(text.translate(_KINDS), np.uint8)
    [edges] = (kinds != np.frombuffer(b"\0" + text[:-1].translate(_KINDS_AS_BEFORE), np.uint8)).nonzero()
    [words] = kinds.take(edges).astype(np.bool_).nonzero()
    starts = edges.take(words)
    hashes = np.ndarray((len(text) - 7,), "<u8", text, 0, (1,))[starts]
    hashes &= _MASKS.take(edges[1:].take(words) - starts, mode="clip")
    hashes *= _MIX
    firsts = starts.searchsorted([0, *accumulate([len(part) + len(_OPENING) for part in parts])]).tolist()
    return Hashed(text, starts, hashes, list(map(sub, firsts[1:], firsts)))


def _runs(parts: list[bytes]) -> Hashed:
    gap = b" " * (RUN - 1)
    text = gap.join([b"", *parts, b"       "])
    sizes = [len(part) + len(gap) for part in parts]
    hashes = np.ndarray((sum(sizes),), f"<u{RUN}", text, 0, (1,)).astype(np.uint64)
    hashes *= _MIX
    return Hashed(text, range(RUN // 2, len(hashes) + RUN // 2), hashes, sizes)
