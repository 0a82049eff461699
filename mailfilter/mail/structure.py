"""Finds the parts of a message that a reader is shown, wherever they lie, and decodes none of them.

MIME libraries build every part of what they are given, so a sender could choose what that costs. This walk steps over
attachments at the speed of a byte search, and has a budget for each kind of work.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from mailfilter.mail.decoding import decode_field, decode_transfer
from mailfilter.mail.fields import Fields, read_fields, read_parameters, uncommented

MAX_STEPS = 10_000  # A step is a boundary, or 100 bytes of parameters.
MAX_DEPTH = 250
MAX_HEADER_BYTES = 768 << 10  # Of all parts together.
MAX_SEARCHED_BYTES = 64 << 20  # Each level of nesting searches its content for boundaries again.
MAX_ENCODED_FORWARD = 256 << 10
MAX_FIELD = 100 << 10
MAX_FILE_NAME = 1000

_TEXTS = ("text/plain", "text/html")
_FORWARDS = ("message/rfc822", "message/global")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD_LINES = re.compile(rb"(?:(?:[!-9;-~]++[ \t]*+:|(?<=\n)[ \t]).*+\n?)*+(\r?\n|\Z)?")
_LAST_COMMON_FIELD = re.compile(rb".*\n(?=(?:[a-z]++-[a-z-]++|from|to|cc|date|subject|received):)", re.I | re.S)
_MEDIA_TYPE = re.compile(r"\s*+([\w.+-]++)\s*+/\s*+([\w.+-]+)")
_TOKEN = re.compile(r"""[\s"']*+([\w-]*)""")
_AFTER_BOUNDARY = re.compile(rb"(--)?[ \t\r]{0,999}+(?:\n|\Z)")
_BLANK = re.compile(rb"\s{0,999}+")


class Part(NamedTuple):
    source: bytes  # The body is source[start:end].
    start: int
    end: int
    kind: str  # "type/subtype"
    parameters: dict[str, str]
    encoding: str
    fields: Fields
    header: bytes = b""
    has_strays: bool = False  # Its header has a line that is no field.
    forwarded_subject: str = ""

    @classmethod
    def of_text(cls, text: str) -> "Part":
        return cls(source := text.encode(), 0, len(source), "text/plain", {"charset": "utf-8"}, "", {})

    @property
    def is_inline_text(self) -> bool:
        return self.kind in _TEXTS and _token(self.fields, "content-disposition") != "attachment"

    @property
    def file_name(self) -> str:
        disposition = read_parameters(uncommented(_first(self.fields, "content-disposition")))
        return decode_field((disposition.get("filename") or self.parameters.get("name", ""))[:MAX_FILE_NAME])

    @property
    def is_blank(self) -> bool:
        return _BLANK.fullmatch(self.source, self.start, self.end) is not None


def outline(message: bytes) -> tuple[Part, list[Part]]:
    """The message as a whole, and in order its texts, attachments and forwarded messages."""
    walk = _Walk()
    root = walk.part(message, 0, len(message))
    return root, walk.shown(root, 0)


class _Walk:
    def __init__(self) -> None:
        self._steps = MAX_STEPS
        self._header_bytes = MAX_HEADER_BYTES
        self._searched_bytes = MAX_SEARCHED_BYTES

    def part(self, source: bytes, start: int, end: int, default_kind: str = "text/plain") -> Part:
        header, body, has_strays = self._header(source, start, end)
        fields = read_fields(header)
        content_type = uncommented(written := _first(fields, "content-type"))
        self._steps -= len(written) // 100
        named = _MEDIA_TYPE.match(content_type)
        kind = f"{named[1]}/{named[2]}".lower() if named else default_kind  # RFC 2045, 5.2
        encoding = _token(fields, "content-transfer-encoding")
        return Part(source, body, end, kind, read_parameters(content_type), encoding, fields, header, has_strays)

    def shown(self, part: Part, depth: int) -> list[Part]:
        if part.kind in _FORWARDS and depth < MAX_DEPTH and self._steps > 0:
            self._steps -= 1
            forwarded = self._forwarded(part)
            subject = _first(forwarded.fields, "subject")
            return [part._replace(forwarded_subject=subject), *self.shown(forwarded, depth + 1)]
        if not part.kind.startswith("multipart/"):
            return [part]
        children = [self.shown(child, depth + 1) for child in self._children(part)] if depth < MAX_DEPTH else []
        if not children:
            return [part._replace(kind="text/plain")]  # Readers show it as it stands.
        if part.kind == "multipart/alternative":
            children = _chosen(children)
        return [leaf for child in children for leaf in child]

    def _header(self, source: bytes, start: int, end: int) -> tuple[bytes, int, bool]:
        """Also where the body starts, and whether the header has stray lines. Of one past the budget, both ends."""
        limit = min(end, start + max(self._header_bytes, 0))
        if limit < end:
            limit = source.rfind(b"\n", start, limit) + 1 or limit
        lines = _field_lines(source, start, limit)
        if lines[1] is None:
            limit = min(limit, lines.end() + MAX_FIELD)
            self._header_bytes -= limit - start
            lines = _field_lines(source, _past_stray_lines(source, lines.end(), limit), limit)
            return source[start : lines.end() - len(lines[1] or b"")], lines.end(), True
        self._header_bytes -= lines.end() - start
        if lines[1] or not start < limit < end:
            return source[start : lines.start(1)], lines.end(), False
        self._header_bytes, body = 0, _after_blank_line(source, limit - 1, end)
        return b"%b\n%b" % (source[start:limit], source[max(limit, body - MAX_FIELD) : body]), body, False

    def _forwarded(self, part: Part) -> Part:
        if part.encoding not in ("base64", "quoted-printable"):
            return self.part(part.source, part.start, part.end)
        size = max(0, min(part.end - part.start, MAX_ENCODED_FORWARD, self._header_bytes))
        self._header_bytes -= size
        message = decode_transfer(part.source[part.start : part.start + size], part.encoding)
        return self.part(message, 0, len(message))

    def _children(self, part: Part) -> Iterator[Part]:
        source, boundary = part.source, part.parameters.get("boundary", "").rstrip()
        self._searched_bytes -= part.end - part.start
        if not boundary or self._searched_bytes < 0:
            return
        delimiter = b"\n--" + boundary.encode("latin-1")
        default_kind = "message/rfc822" if part.kind == "multipart/digest" else "text/plain"
        position, opened = max(part.start - 1, 0), None
        while self._steps > 0 and (found := source.find(delimiter, position, part.end)) >= 0:
            self._steps -= 1
            position = found + len(delimiter)
            if rest := _AFTER_BOUNDARY.match(source, position, part.end):
                if opened is not None:
                    yield self.part(source, opened, max(opened, found), default_kind)
                if rest[1]:
                    return
                opened = rest.end()
        if opened is not None:
            yield self.part(source, opened, part.end, default_kind)


def _field_lines(source: bytes, start: int, end: int) -> re.Match[bytes]:
    """Its group is the blank line that follows them, if one does."""
    return cast("re.Match[bytes]", _FIELD_LINES.match(source, start, end))


def _after_blank_line(source: bytes, start: int, end: int) -> int:
    for blank in (b"\n\n", b"\n\r\n"):  # Over millions of lines, `find` is ten times as fast as `re`.
        end = found + len(blank) if (found := source.find(blank, start, end)) >= 0 else end
    return end


def _past_stray_lines(source: bytes, start: int, end: int) -> int:
    """A line that is no field starts the body, unless the header goes on below it."""
    blank = _BLANK_LINE.search(source, start, end)
    below = _LAST_COMMON_FIELD.match(source, start, blank.start() if blank else end)
    return below.end() if below else start


def _chosen(alternatives: list[list[Part]]) -> list[list[Part]]:
    """Readers show the last that has HTML, so a harmless text beside it counts for nothing."""
    for chosen in reversed(alternatives):
        if any(part.kind == "text/html" and not part.is_blank for part in chosen):
            return [
                each if each is chosen else [part for part in each if part.kind not in _TEXTS] for each in alternatives
            ]
    return alternatives


def _first(fields: Fields, name: str) -> str:
    return fields[name][0][:MAX_FIELD] if name in fields else ""


def _token(fields: Fields, name: str) -> str:
    return found[1].lower() if name in fields and (found := _TOKEN.match(uncommented(_first(fields, name)))) else ""
