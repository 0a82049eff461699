"""The text, links and attachments of a message. One budget is shared among all the parts that a reader is shown."""

import re
from typing import NamedTuple

from xxhash import xxh32_hexdigest

from mailfilter.mail.decoding import decode_field, decode_text, decode_transfer
from mailfilter.mail.structure import Part

MAX_TEXT_BYTES = 1280 << 10
MAX_ATTACHMENTS = 20
MAX_FIELD_BYTES = 1000
MAX_DOCUMENTS = 2
MAX_DOCUMENT_BYTES = 2 << 20  # As encoded. A part of such a file cannot be read.
DIGESTED_BYTES = 16 << 10

_PAGES = ("text/html", "application/xhtml+xml", "image/svg+xml")
_CALENDARS = ("text/calendar", "application/ics", "text/x-vcalendar")
_DOCUMENTS = ("application/pdf", "application/vnd.openxmlformats-officedocument.wordprocessingml.document")
# Mail readers open a file by its name, whatever type it claims.
_KIND_OF_ENDING = {
    **dict.fromkeys(["htm", "html", "shtm", "shtml", "xhtm", "xhtml", "svg"], _PAGES[0]),
    **dict.fromkeys(["ics", "ical", "vcs"], _CALENDARS[0]),
    **dict.fromkeys(["pdf", "docx", "docm"], _DOCUMENTS[0]),
}
_DOUBLE_EXTENSION = re.compile(
    r"\.(?:pdf|docx?|xlsx?|jpe?g|png|gif|txt|wav|mp[34])[\s_]*+\.(?!pdf|jpe?g|png)\w+$", re.I
)
_CALENDAR_FOLD = re.compile(r"\r?\n[ \t]")
_CALENDAR_TEXT = re.compile(
    r'\n(?:SUMMARY|DESCRIPTION|LOCATION|URL|(X-ALT-DESC))(?:;(?:[^":\n]|"[^"\n]*+")*+)?:(.*)', re.I
)


class Body(NamedTuple):
    text: str
    hidden: str
    links: list[str]
    traits: list[str]
    attachments: list[str]  # "type/subtype filename"
    documents: list[Part]


def read_body(root: Part, shown: list[Part]) -> Body:
    readable, attachments, traits = _sort_out(root, shown)
    documents = [part for part in readable if part.kind in _DOCUMENTS]
    readable = [part for part in readable if part.kind not in _DOCUMENTS] if documents else readable
    share = _fair_share([part.end - part.start for part in readable])
    pages: list[str] = []
    texts: list[str] = []
    for part in readable:
        if not (text := _text(part, share)) or text.isspace():
            continue
        if part.kind in _CALENDARS:
            for is_page, value in _invitation(text):
                (pages if is_page else texts).append(value)
        else:
            (pages if part.kind in _PAGES else texts).append(text)
    if not pages:
        return Body("\n".join(texts), "", [], traits, attachments, documents)
    from mailfilter.mail.html import read_pages  # Its parser is slow to import.

    page = read_pages(pages)
    return Body("\n".join([page.text, *texts]), page.hidden, page.links, page.traits + traits, attachments, documents)


def read_documents(documents: list[Part]) -> str:
    from mailfilter.mail.documents import document_text

    small = [part for part in documents if part.end - part.start <= MAX_DOCUMENT_BYTES][:MAX_DOCUMENTS]
    return "\n".join(
        [document_text(decode_transfer(part.source[part.start : part.end], part.encoding)) for part in small]
    )


def bytes_read_at_each_end(kind: str, file_name: str, size: int) -> int:
    """At most, of a part's body."""
    kind = _opened_as(kind, file_name)
    if kind.startswith(("message/", "multipart/")) or (kind in _DOCUMENTS and size <= MAX_DOCUMENT_BYTES):
        return size
    return MAX_TEXT_BYTES // 2 if kind.startswith("text/") or kind in _PAGES + _CALENDARS else 0


def _opened_as(kind: str, file_name: str) -> str:
    _, dot, ending = file_name.rstrip(". ").lower().rpartition(".")
    return _KIND_OF_ENDING.get(ending, kind) if dot and not kind.startswith("message/") else kind


def _sort_out(root: Part, shown: list[Part]) -> tuple[list[Part], list[str], list[str]]:
    """The parts to read, the attachments and their traits. Attached pages, invitations and documents are read too."""
    readable: list[Part] = []
    attachments: list[str] = []
    traits: list[str] = []
    for part in shown:
        is_inline = part.kind.startswith("text/") if part is root else part.is_inline_text
        if not is_inline and len(attachments) < MAX_ATTACHMENTS:
            attachments.append(f"{part.kind} {(name := part.file_name)}")
            traits += _file_traits(part, name) if name else []
            if part.forwarded_subject:
                readable.append(Part.of_text(decode_field(part.forwarded_subject[:MAX_FIELD_BYTES])))
            part = part._replace(kind=_opened_as(part.kind, name))
        if is_inline or part.kind in _PAGES + _CALENDARS + _DOCUMENTS:
            readable.append(part)
    return readable, attachments, traits


def _file_traits(part: Part, name: str) -> list[str]:
    """A campaign sends one file under many names, so a digest of its start is a clue."""
    start = part.source[part.start : min(part.end, part.start + 2 * DIGESTED_BYTES)].translate(None, b"\r\n")
    digest = xxh32_hexdigest(start[:DIGESTED_BYTES])
    return [digest, "doubleextension"] if _DOUBLE_EXTENSION.search(name) else [digest]


def _fair_share(sizes: list[int]) -> int:
    """The most that is read of any one part. What small parts leave goes to the large ones."""
    left = MAX_TEXT_BYTES
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > left:
            return left // (len(sizes) - done)
        left -= size
    return MAX_TEXT_BYTES


def _text(part: Part, share: int) -> str:
    """Of a part that is longer than its share, both ends."""
    source, start, end = part.source, part.start, part.end
    if end - start <= share:
        content = decode_transfer(source[start:end], part.encoding)
    else:
        tail = source[end - share // 2 : end]
        ends = source[start : start + share // 2], tail[tail.find(b"\n", 0, 100) + 1 :]  # Base64 lines stand alone.
        content = b"\n".join([decode_transfer(each, part.encoding) for each in ends])
    return decode_text(content, part.parameters.get("charset", ""))


def _invitation(calendar: str) -> list[tuple[bool, str]]:
    """Its texts, and whether each is in HTML (RFC 5545, 3.1 and 3.3.11)."""
    values = dict.fromkeys(_CALENDAR_TEXT.findall(_CALENDAR_FOLD.sub("", calendar)))
    return [(bool(page), text.replace("\\n", "\n").replace("\\N", "\n").replace("\\", "")) for page, text in values]
