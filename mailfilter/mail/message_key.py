"""The key that names a message wherever it is moved, copied or exported.

Keys are stored, so this recipe is part of the store format, down to its strict and odd way of decoding a field.
"""

import binascii
import re

from webencodings import LABELS
from xxhash import xxh3_128_hexdigest

from mailfilter.mail.decoding import decode_as

KEY_FIELDS = {b"message-id": 200, b"date": 200, b"from": 200, b"to": 600, b"subject": 400}  # And how much of each.
KEY_BYTES = 512 * 1024  # A header that is longer counts only so far.
KEY_BODY_BYTES = 8192  # The header and this much of the body are all that a key needs.
MAX_ENCODED_WORDS = 500  # Of mail that is longer than SHORT_BYTES, no more are decoded.
SHORT_BYTES = 32 * 1024

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD_LINES = re.compile(rb"(?:From .*+\n)?(?:(?:[^:\n]*+:|(?<=\n)[ \t]).*+\n?)*+")
_KEY_FIELD = re.compile(rb"\n(?=[MDFTSmdfts])((?i:%b)):[ \t]*+(.*+(?:\n[ \t].*+)*+)" % b"|".join(KEY_FIELDS))
_FOLD = re.compile(r"\r?\n[^\S\n\x1c-\x1f]*+")
_WORD_START, _WORD_END = re.compile(rb"=\?"), re.compile(rb"\?=")
_WORD = re.compile(rb"([^?]*+)\?(?:[Qq]\?(.*)|[Bb]\?((?:[a-zA-Z0-9+/]{2}(?:[a-zA-Z0-9+/][a-zA-Z0-9+/=]|==))*+))")
_PADDED = re.compile(rb"[^=]++=*+")
_UNPRINTABLE = bytes(range(256)).translate(None, b"\t" + bytes(range(32, 127)))
_Q_ESCAPE = re.compile(rb"=(?:([0-9a-fA-F]{2}|$)|..?)")
_OPENS, _CLOSES, _FOLDED = "\ud800\ud801\ud802"  # They mark decoded words and folds, since no text can hold them.
_BETWEEN_WORDS = re.compile(rf"{_CLOSES}\s*+(?:{_FOLDED}(?:(?==\?)|{_OPENS})|{_OPENS}|\Z)")
_UNMARKED = str.maketrans(_FOLDED, " ", _OPENS + _CLOSES)

_VERDICT = (
    r"(?:(?:possibl[ey]|probabl[ey]|potential|suspected|likely)[ _-])?"
    r"(?:spam(?:verdacht)?|junk|bulk|phishing|垃圾[邮郵]件|迷惑メール|спам)"
)
_TAG = re.compile(rf"[\[*{{(<【]++ ?{_VERDICT}[\d .?!/:=%()-]*[\]*}})>】]++\s*|^\s*{_VERDICT}:\s*", re.I)


def untagged(subject: str) -> str:
    """The tags that filters put in a subject are no evidence, and no part of a key."""
    return _TAG.sub("", subject)


def body_offset(message: bytes) -> int:
    found = _BLANK_LINE.search(message)
    return found.end() if found else len(message)


def message_key(message: bytes, *, has_sound_header: bool = False) -> str:
    """A header that is known to be nothing but fields need not be searched for the first line that is none."""
    message = message[:KEY_BYTES]
    header = message[: (start := body_offset(message))]
    if len(message) > SHORT_BYTES and header.count(b"=?") > MAX_ENCODED_WORDS:
        header = header.replace(b"=?", b"= ?").replace(b"= ?", b"=?", MAX_ENCODED_WORDS)
    if not has_sound_header and (lines := _FIELD_LINES.match(header.lstrip() if header[:1] == b" " else header)):
        header = lines[0]
    fields: dict[bytes, list[bytes]] = {}
    for name, value in _KEY_FIELD.findall(b"\n" + header):
        fields.setdefault(name, []).append(value)
    first_spelling = {name.lower(): values for name, values in reversed(fields.items())}
    *others, subject = [
        "\n".join(map(_decoded, first_spelling.get(name, ())[:size]))[:size] for name, size in KEY_FIELDS.items()
    ]
    stable = "\0".join([*others, untagged(subject)]).encode().translate(None, b" \t\r\n")
    # Line ends and the ">" of mbox quoting depend on where the message was stored.
    body = message[start : start + KEY_BODY_BYTES].translate(None, b"\r\n>")[: KEY_BODY_BYTES // 2]
    return xxh3_128_hexdigest(stable + b"\0" + body)


def _decoded(value: bytes) -> str:
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = value.decode("latin-1")
    text = text.rstrip("\r")
    lines = _FOLD.split(f"\n{text}")[1:] if "\n" in text or text[:1].isspace() else [text]
    if "=?" not in text:
        return " ".join(lines)
    return _BETWEEN_WORDS.sub("", _FOLDED.join(map(_with_words_decoded, lines))).translate(_UNMARKED)


def _with_words_decoded(line: str) -> str:
    """An encoded word must stand apart. Its neighbours are looked for among characters, by an offset in bytes."""

    def is_gap(offset: int) -> bool:
        return offset < 0 or line[offset : offset + 1].strip() in '"(),<>'

    source, done = line.encode(), 0
    pieces: list[str] = []
    for start in _WORD_START.finditer(source):
        if start.start() >= done and is_gap(start.start() - 1):
            if not (end := next((end for end in _WORD_END.finditer(source, start.end()) if is_gap(end.end())), None)):
                break
            word = _word(source[start.end() : end.start()])
            as_written = source[start.start() : end.end()].decode()
            pieces += source[done : start.start()].decode(), as_written if word is None else f"{_OPENS}{word}{_CLOSES}"
            done = end.end()
    return "".join([*pieces, source[done:].decode()])


def _word(written: bytes) -> str | None:
    if not (word := _WORD.fullmatch(written)):
        return None
    if word[2] is None:
        content = b"".join(map(binascii.a2b_base64, _PADDED.findall(word[3])))
    else:
        trimmed = (text := word[2].decode().replace("_", " ")).rstrip()
        printable = trimmed.encode().translate(None, _UNPRINTABLE).rstrip()
        content = _Q_ESCAPE.sub(lambda code: binascii.a2b_qp(code[0]) if code[1] is not None else code[0], printable)
        content += text[len(trimmed) :].encode()
    if (label := word[1].strip().lower().decode()) == "utf-7":
        return content.decode(label, "replace").encode(errors="replace").decode()
    return None if LABELS.get(label) in (None, "replacement") else decode_as(content, LABELS[label])
