"""A message as the sorter reads it: a few views, each a bag of terms, hashed into slots."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from mailfilter.lesson import INBOX
from mailfilter.mail.extract import Extract

# Each view has a range of slots to itself, so that a word cannot be mistaken for a sender.
VIEWS = {"word": 42_000, "subject": 9_000, "people": 7_000, "from": 6_000, "list": 1_500}
SLOTS = sum(VIEWS.values())
OPENING = 30  # Words. They count twice: what follows is often a quotation or a signature.
STEM = 6  # Bytes by which a word is known.

Floats = NDArray[np.float32]
Indexes = NDArray[np.intp]

VIEW_OF_SLOT = np.arange(len(VIEWS), dtype=np.uint8).repeat(list(VIEWS.values()))

_RANGES = np.array([[0, *accumulate(VIEWS.values())][:-1], list(VIEWS.values())], np.uint64)
_MIX = np.uint64(0x9E3779B97F4A7C15 << 8 * (8 - STEM) & (1 << 64) - 1)  # Bytes past the stem overflow away.
_HALF = np.uint64(32)

_LETTERS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_LEAD_BYTES = bytes(range(0xC2, 0xE1))  # Of UTF-8. Without them, a Greek or Russian stem has as many letters.
_PUNCTUATION = re.compile(r"[^\0-\x7f\w]")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{2,}")


class Terms(NamedTuple):
    words: list[bytes]  # Known by their stems.
    names: list[bytes]  # Known in full.


class Bag(NamedTuple):
    slots: Indexes  # Each once.
    emphasis: Floats  # 1 + log(repeats)


class Names:
    """People name a folder for what is in it, so mail that uses the name speaks for the folder from its first day."""

    def __init__(self, folders: Sequence[str]) -> None:
        """The folders are by column."""
        words = [_word_slots(name.removeprefix(INBOX).rpartition("/")[2]) for name in folders]
        sizes = np.array([len(slots) for slots in words], np.intp)
        self._slots = np.array([slot for slots in words for slot in slots], np.intp)
        self._columns = np.arange(len(folders)).repeat(sizes)
        self._shares = 1 / sizes.take(self._columns)
        self._count = len(folders)

    def mentions(self, bag: Bag, rarity: Floats) -> Floats:
        """By column: the mean rarity of its name's words, of which one that the message lacks has none."""
        if not len(bag.slots):
            return np.zeros(self._count, np.float32)
        places = bag.slots[:-1].searchsorted(self._slots)
        found = (bag.slots.take(places) == self._slots) * rarity.take(places)
        return np.bincount(self._columns, found * self._shares, self._count).astype(np.float32)


def bag_of(extract: Extract) -> Bag:
    slots, repeats = np.unique(_slots(_terms(extract)), return_counts=True)
    return Bag(slots.astype(np.intp), np.log(repeats, dtype=np.float32) + 1)


def spellings(extract: Extract) -> dict[int, str]:
    """The term in each of the message's slots, for a person to read."""
    labels = [
        ("" if view == "word" else f"{view}: ") + term.decode()
        for view, (words, names) in zip(VIEWS, _terms(extract, without=b""), strict=True)
        for term in words + names
    ]
    return dict(zip(_slots(_terms(extract)).tolist(), labels, strict=True))


def _word_slots(text: str) -> list[int]:
    """Those that its words have in a message's text. A lone letter is no word."""
    words = [word for word in _words(text, _LEAD_BYTES) if len(word) > 1]
    slots: list[int] = _slots([Terms(words, []), *[Terms([], [])] * (len(VIEWS) - 1)]).tolist()
    return slots


def list_id(extract: Extract) -> str:
    """Without the free text that may come first (RFC 2919, 3)."""
    return extract.headers.get("list-id", "").lower().rpartition("<")[2].strip("> ")


def _terms(extract: Extract, without: bytes = _LEAD_BYTES) -> list[Terms]:
    """In the order of VIEWS."""
    headers = extract.headers
    text, subject = _words(extract.text, without), _words(extract.subject, without)
    author = _words(headers.get("from", ""), without)
    people = author + _words(f"{headers.get('to', '')} {headers.get('cc', '')}", without)
    sender = [b"@" + extract.sender.rpartition("@")[2].encode(), extract.sender.encode()] if extract.sender else []
    mailing_list = list_id(extract)
    return [
        Terms(text + text[:OPENING] + subject + subject + people, []),  # A name in a header matches one in the text.
        Terms(subject, []),
        Terms(people, sender + [address.encode() for address in extract.addresses("to", "cc")]),
        Terms(author, sender + sender[1:]),
        Terms([], [mailing_list.encode()] if mailing_list else []),
    ]


def _slots(views: list[Terms]) -> NDArray[np.uint32]:
    """One for each term: view by view, words and then names."""
    keys: list[bytes] = []
    for words, names in views:
        keys += words
        keys += map(xxh3_64_digest, names)
    starts, sizes = _RANGES.repeat([len(words) + len(names) for words, names in views], axis=1)
    hashes = np.array(keys, "S8").view("<u8") * _MIX >> _HALF
    slots: NDArray[np.uint64] = (hashes * sizes >> _HALF) + starts
    return slots.astype(np.uint32)


def _words(text: str, without: bytes) -> list[bytes]:
    if not text.isascii():  # Chinese and Japanese have no spaces: pairs of characters stand in for words.
        text = _UNSPACED.sub(lambda run: " ".join(["", *map("".join, pairwise(run[0])), ""]), text)
        text = _PUNCTUATION.sub(" ", text)
    return text.lower().encode().translate(_LETTERS, without).split()
