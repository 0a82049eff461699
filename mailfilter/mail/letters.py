"""Undoes the spellings that keep a word readable to people and strange to filters."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

import msgspec

MAX_DISGUISED_WORDS = 10_000

_UNSEEN = (
    "[\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0"
    "\U000e0000-\U000e01ef\ufffd]"  # The last stands for bytes that could not be decoded, which are no evidence.
)
_INVISIBLE = re.compile(f"{_UNSEEN}{_UNSEEN}*")  # `re` scans faster for a set that is not under a `+`.
_BLANK_LETTERS = re.compile("[\u2800\u3164\uffa0]")  # They are as wide as a space, and part words as one does.
_HAIR_IN_WORD = re.compile(r"\u200a(?<=[a-zA-Z].)\u200a*+(?=[a-zA-Z])")
_SPLIT_WORD = re.compile(
    "[\u200b-\u200d\u2060-\u2064\ufeff](?<=[a-zA-Z].)[\u200b-\u200d\u2060-\u2064\ufeff]{0,8}[a-zA-Z]"
)
_ASCII = bytes(range(128))
# Normalising takes time with the square of a run of combining marks. They are no letters to `re`.
_LONG_RUN = re.compile(r"([^\w\s\0-\x7f]{8})[^\w\s\0-\x7f]+")
_MARKS = "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20f0\ufe20-\ufe2f"
_SMALL_CAPITALS = "\u0262\u026a\u0274\u0276\u0280\u028f\u0299\u029c\u029f\u1d00-\u1d2b\ua730\ua731\ua7af"
_ENCLOSED = "\U0001f150-\U0001f169\U0001f170-\U0001f189"
# Greek less the mu of units, Cyrillic, Armenian, Cherokee, Coptic and Lisu. Their real words have no Latin letters.
_ALPHABETS = "\u0370-\u03bb\u03bd-\u0482\u048a-\u058f\u13a0-\u13ff\u2c80-\u2cff\ua4d0-\ua4ff"
# Letters with a dot or a bar, less the ones of Welsh, German and the romanised languages of Asia.
_DOTTED = "(?![ḍḏḥḫẖḵḷḹḻṁṃṅṇṉṛṝṟṣṭṯẁẃẅẓßỳ])[\u1e00-\u1ea1\u1eb8\u1eb9\u1eca-\u1ecd\u1ee4\u1ee5\u1ef4\u1ef5]"
_ANY_DOTTED = re.compile(_DOTTED, re.I)
_DOTTED_WORD = re.compile(rf"\b(?=[^\W\d_]*?{_DOTTED})[^\W\d_]++", re.I)
_VOWEL = "[aeiouyà-åè-ïò-öù-ýăĩũơư\u1ea0-\u1ef9]"
# Real words with dotted vowels: a syllable of Vietnamese, or the open syllables of Yoruba and Igbo.
_REAL_WORD = re.compile(
    f"[b-zđ]{{0,3}}{_VOWEL}{{1,3}}(?:[cn]h?|ng|[mpt])?|(?:[b-df-hj-np-tv-zṣṅ]{{0,3}}+(?![ạỵ]){_VOWEL}++)+[mn]?", re.I
)
_IN_NAME = re.compile(
    r"(?:SMALL CAPITAL|NEGATIVE \w+ LATIN CAPITAL LETTER|SMALL LETTER(?= KRA$)) ([A-Z]|AE|OE)(?:RA)?$"
)
_SUSPECT = re.compile(f"[\u1e00-\u1eff{_MARKS}{_SMALL_CAPITALS}{_ENCLOSED}{_ALPHABETS}]")
_LETTER = f"[a-zA-Z\u00c0-\u024f\u1e00-\u1eff{_MARKS}{_SMALL_CAPITALS}{_ENCLOSED}{_ALPHABETS}]"
_DISGUISED_WORD = re.compile(
    f"(?<!{_LETTER})(?={_LETTER}*?(?:[{_SMALL_CAPITALS}{_ENCLOSED}]|[a-zA-Z\u00c0-\u024f][{_MARKS}]"
    f"|[a-zA-Z][{_ALPHABETS}]|[{_ALPHABETS}][a-zA-Z])){_LETTER}++"
)
_MARK = re.compile(f"[{_MARKS}]")
_RUSSIAN = re.compile("[а-я]{2}", re.I)
_TO_CYRILLIC = str.maketrans("aceikopxyABCEHIKMOPTX", "асеікорхуАВСЕНІКМОРТХ")
_ALPHABET_WORD = re.compile(f"[{_ALPHABETS}]+")


def plain_letters(text: str, limit: int, traits: list[str]) -> str:
    """At most `limit` characters, single-spaced and in plain spelling. The tricks found are added to `traits`."""
    if "\u200a" in text:  # A hair space is too thin to part words.
        text = _HAIR_IN_WORD.sub("", text)
    kept = _both_ends(text, limit, _single_spaced)
    if kept.isascii():
        return kept
    if _INVISIBLE.search(_beyond_ascii(kept)):
        kept = _both_ends(text, limit, _visible)
        if _SPLIT_WORD.search(text, 0, 2 * limit):
            traits.append("zerowidth")
    if _LONG_RUN.search(_beyond_ascii(kept)):
        kept = _LONG_RUN.sub(r"\1", kept)
    text = unicodedata.normalize("NFKC", kept)[:limit]
    if _SUSPECT.search(_beyond_ascii(text)) and (plain := _undisguised(text)) != text:
        traits.append("lookalike")
        return plain[:limit]
    return text


def _beyond_ascii(text: str) -> str:
    """Few characters in most mail, and so quick to search."""
    return text.encode().translate(None, _ASCII).decode()


def _undisguised(text: str) -> str:
    dotted = _DOTTED_WORD.findall(text) if _ANY_DOTTED.search(_beyond_ascii(text)) else []
    if 2 * sum(not _REAL_WORD.fullmatch(word) for word in dotted) > len(dotted):
        text = _DOTTED_WORD.sub(lambda word: _in_latin(word[0]), text, MAX_DISGUISED_WORDS)
    if not _DISGUISED_WORD.search(text):
        return text
    text = _DISGUISED_WORD.sub(lambda word: _in_one_alphabet(word[0]), text, MAX_DISGUISED_WORDS)
    latin = {ord(letter): _in_latin(letter) for letter in set("".join(_ALPHABET_WORD.findall(text)))}
    # Unless there is real Russian or Greek, the words made wholly of look-alikes were disguised too.
    return text.translate(latin) if all(map(str.isascii, latin.values())) else text


def _in_one_alphabet(word: str) -> str:
    if not _ALPHABET_WORD.search(in_latin := _in_latin(word)):
        return in_latin
    return word.translate(_TO_CYRILLIC) if _RUSSIAN.search(word) else word


def _in_latin(word: str) -> str:
    return "".join(map(_latin_twin, _MARK.sub("", unicodedata.normalize("NFD", word))))


@cache
def _latin_twin(letter: str) -> str:
    """Or the letter itself, if no plain Latin one looks just like it."""
    if letter.isascii():
        return letter
    for twin in [letter, *(each.c for each in _confusables().get(letter, []))]:
        if twin.isascii() and twin.isalpha():
            return "I" if twin == "l" and letter.isupper() else twin
        if len(twin) == 1 and (named := _IN_NAME.search(unicodedata.name(twin, ""))):
            return named[1].lower()
    return letter


class _Twin(msgspec.Struct, gc=False):
    c: str


@cache
def _confusables() -> dict[str, list[_Twin]]:
    """Unicode's table (UTS 39). The package's own loader also keeps every letter's name, which takes 8 MB."""
    from importlib.resources import files

    table = files("confusable_homoglyphs").joinpath("confusables.json").read_bytes()
    return msgspec.json.decode(table, type=dict[str, list[_Twin]])


def _both_ends(text: str, limit: int, tidy: Callable[[str], str]) -> str:
    """The end of a long text, with its signature or small print, tells more than its middle."""
    tail = limit // 4
    head = limit - tail - 1
    reach = tail + tail // 4  # Most text has few blanks to lose, but HTML may be nearly all blanks.
    while 4 * reach < len(text):
        if len(end := tidy(text[-reach:])) >= tail and len(start := tidy(text[: 3 * reach])) >= head:
            return f"{start[:head]} {end[-tail:]}"
        reach *= 4
    text = tidy(text)
    return text if len(text) <= limit else f"{text[:head]} {text[-tail:]}"


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _visible(text: str) -> str:
    return _single_spaced(_INVISIBLE.sub("", _BLANK_LETTERS.sub(" ", _single_spaced(text))))
