"""Header edits that leave every other byte of a message alone, so that its signatures still verify."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mailfilter.mail.message_key import body_offset


class Field(NamedTuple):
    name: bytes  # As written, with any space before the colon.
    value: bytes  # All from the colon to the last line end, folds included.
    start: int
    occurrence: int  # Among the fields of its name, from 1.

    @property
    def key(self) -> bytes:
        return self.name.rstrip().lower()

    @property
    def end(self) -> int:
        return self.start + len(self.name) + 1 + len(self.value)


class Edit(NamedTuple):
    """A field to write in place of `old`, or at the top if there is none."""

    name: bytes
    value: bytes
    old: Field | None = None


class FieldFinder:
    """Finds the header fields of some names, in any letter case, topmost first."""

    def __init__(self, *names: bytes) -> None:
        name = b"|".join(map(re.escape, names))
        self._pattern = re.compile(rb"\n((?:%b)[ \t]*+):([^\n]*+(?:\n[ \t][^\n]*+)*+)" % name, re.I)

    def __call__(self, message: bytes) -> Iterator[Field]:
        seen: dict[bytes, int] = {}
        # The line end in front stands in for that of a line before the first, and makes the search a fast one.
        for found in self._pattern.finditer(b"\n" + message[: header_size(message)]):
            key = found[1].rstrip().lower()
            seen[key] = seen.get(key, 0) + 1
            yield Field(found[1], found[2].removesuffix(b"\r"), found.start(), seen[key])


_find_status = FieldFinder(b"X-Spam-Status", b"X-Mailfilter-Shadow")
_OUR_YES = re.compile(rb"\s*Yes, score=[\d.]+ verdict=spam\b")


def was_tagged_as_spam(message: bytes) -> bool:
    """By us, or in shadow by the earlier filter. Our field is the topmost, and a sender's own lie below it."""
    fields = list(_find_status(message))
    if shadow := next((field for field in fields if field.key == b"x-mailfilter-shadow"), None):
        return shadow.value.endswith(b" earlier=spam")
    return any(_OUR_YES.match(status.value) for status in fields)


def header_size(message: bytes) -> int:
    return 0 if message.startswith((b"\n", b"\r\n")) else body_offset(message)


def holds_end_of_header(lines: bytes) -> bool:
    return header_size(lines) < len(lines) or lines.endswith((b"\n\n", b"\n\r\n"))


def edit_header(message: bytes, edits: Sequence[Edit]) -> bytes:
    """`message` may stop anywhere after its header. Edits of existing fields must come in the header's order."""
    first_end = message.find(b"\n")
    newline = b"\r\n" if first_end < 0 or message.endswith(b"\r", 0, first_end) else b"\n"
    added = [b"%b:%b%b" % (name, value, newline) for name, value, old in edits if old is None]
    return b"".join([*added, *_replaced(memoryview(message), edits)])


def _replaced(message: memoryview, edits: Iterable[Edit]) -> Iterator[bytes | memoryview]:
    position = 0
    for name, value, old in edits:
        if old:
            yield from (message[position : old.start], name, b":", value)
            position = old.end
    yield message[position:]
