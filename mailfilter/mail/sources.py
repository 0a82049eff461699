"""Mail as people keep it: message files, mboxes, Maildirs, folders and standard input, compressed or not.

A source is cut into chunks of bounded size, which any process can read. What cannot be read raises InputError.
"""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from io import BufferedReader, BytesIO
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

from mailfilter.errors import InputError
from mailfilter.mail.extract import READ_BYTES, Extract
from mailfilter.mail.folder_roles import Role, role_of_name

CHUNK_BYTES = 1024 * 1024
CHUNK_FILES = 200
SNIFF_BYTES = 1024  # Enough to tell what a file is, or to see a whole separator.
_USEFUL_BYTES = CHUNK_BYTES + READ_BYTES + 2 * SNIFF_BYTES  # What follows in a chunk is the end of one long message.

# Writers do not all quote "From " in a body, so a separator must also have a full date, or a header below it.
_HEADER_LINE = re.compile(rb"[!-9;-~]{1,200}[ \t]{0,8}:")
_SEPARATOR = re.compile(
    rb"From (?<=\nFrom )"  # `re` scans faster for a rare first letter than for a line end.
    rb"(?:.{0,300}\d:\d\d:\d\d.{0,20} \d{4}\b.{0,60}\n|(?:.{0,300}\d:\d\d.{0,100}|\S{0,300} ?\r?)\n(?=%b))"
    % _HEADER_LINE.pattern
)
_QUOTED_FROM = re.compile(rb"\n>(>*From )")
_MAY_BE_QUOTED = re.compile(rb"From (?<=>From )")
# Thunderbird leaves moved and deleted mail in the file until it compacts it, with bit 8 set in its own first field.
_EXPUNGED = re.compile(rb"(?:X-(?:Account-Key|UIDL):.*\n){0,2}X-Mozilla-Status: \w{3}[89a-fA-F]\r?\nX-Mozilla-Status2:")
_PREAMBLE = b"\xef\xbb\xbf \t\r\n"  # Editors add a byte order mark, and pasting adds blank lines.
_BINARY = re.compile(rb"[\0-\x08\x10-\x1a]|\A%PDF")
_MAIL_HEADER = re.compile(
    rb"[a-z]++-[\w-]++:|(?=%b|>From )(?:.++(?<!\n\r)\n)*?(?:from|to|cc|date|subject|received|message-id) ?:"
    % _HEADER_LINE.pattern,
    re.I,
)
_EMLX = re.compile(rb"\d{1,10} *\r?\n(?=%b)" % _HEADER_LINE.pattern)  # Apple Mail: a length, the message and a plist.
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma", b"\x28\xb5\x2f\xfd": "zstandard"}
_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_COMPRESSED = (*_COMPRESSIONS, _DOVECOT_LZ4)
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "is an Outlook .msg file, which is not supported: export the mail as mbox or .eml",
    b"!BDN": "is an Outlook .pst or .ost file, which is not supported: export the mail as mbox or .eml",
    b"CRYPTED\x03\x07": "is encrypted by Dovecot: export the mail with doveadm backup",
    b"PK\x03\x04": "is a zip archive: unpack it first",
    **dict.fromkeys([b"\xff\xfe", b"\xfe\xff"], "is UTF-16 text: save the message unchanged, as .eml"),
}
_BOOKKEEPING = re.compile(
    r"\..*|(?!.*\.(eml|mbox|gz)$)(dovecot[.-]|courier(imap|pop)).*|maildirfolder|maildirsize|subscriptions"
    r"|table_of_contents|filterlog\.html|thumbs\.db|desktop\.ini|.*\.(msf|dat|json|sqlite|plist|mozmsgs)",
    re.I,
)
_TRASHED = re.compile(r"[:;!]2,[A-S]*T[U-Za-z]*$")

_TAKEOUT_FIELDS = (b"X-GM-THRID:", b"X-Gmail-Labels:")  # They stand above any that the sender wrote.


class Files(NamedTuple):
    """Files of one message each."""

    paths: list[str]
    size: int

    def read(self) -> list[bytes]:
        return [read_message_file(path) for path in self.paths]


class MboxRange(NamedTuple):
    path: str
    start: int
    size: int

    def read(self) -> list[bytes]:
        with _reading(self.path), Path(self.path).open("rb") as file:
            return _split_mbox(os.pread(file.fileno(), min(self.size, _USEFUL_BYTES), self.start))


class Streamed(NamedTuple):
    """Messages from a pipe or a compressed file, which cannot be read a second time."""

    path: str
    messages: list[bytes]
    size: int
    problem: str = ""  # Why a file in a folder was skipped.

    def read(self) -> list[bytes]:
        return self.messages


Chunk = Files | MboxRange | Streamed


class NotMail(InputError):
    """In a folder, such a file is skipped."""


def chunks(source: str, *, takes_bare_text: bool = True) -> Iterator[Chunk]:
    """A chunk's size is its share of `size_of(source)`. Text with no header is a message only if it is named itself."""
    if source == "-":
        with _reading("standard input"):
            yield from _stream_chunks(source, cast(BufferedReader, sys.stdin.buffer), takes_bare_text)
    elif stat.S_ISDIR(_stat(source).st_mode):
        yield from _folder_chunks(source)
    else:
        yield from _file_chunks(source, takes_bare_text)


def size_of(source: str) -> int:
    """Bytes on disk. A pipe has none."""
    if source == "-":
        return 0
    status = _stat(source)
    if stat.S_ISDIR(status.st_mode):
        return sum(_stat(path).st_size for path in _mail_files(source))
    return status.st_size if stat.S_ISREG(status.st_mode) else 0


def messages(source: str) -> Iterator[bytes]:
    for chunk in chunks(source):
        yield from chunk.read()


def read_message_file(path: str) -> bytes:
    with _reading(path), Path(path).open("rb") as file:
        return read_message(file)


def read_message(file: BufferedReader) -> bytes:
    if not file.peek().startswith(_COMPRESSED):
        return _bare_message(file.read(READ_BYTES))
    with _unpacked(file) as stream:
        return _bare_message(stream.read(READ_BYTES))


def _bare_message(saved: bytes) -> bytes:
    """Drop what saving or local delivery put around the message."""
    saved = saved.lstrip(_PREAMBLE)
    if emlx := _EMLX.match(saved):
        return saved[emlx.end() : saved.rfind(b"<?xml") if b"</plist>" in saved[-20:] else None]
    return saved.partition(b"\n")[2] if saved.startswith(b"From ") else saved


@contextmanager
def _unpacked(file: BufferedReader) -> Iterator[IO[bytes]]:
    start = file.peek()
    module = next((module for magic, module in _COMPRESSIONS.items() if start.startswith(magic)), None)
    try:
        if module:
            yield import_module(module).open(file, "rb")
        else:
            yield _from_lz4(file) if start.startswith(_DOVECOT_LZ4) else file
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # Each library has its own class for damaged data.
        raise OSError(error) from error


def _from_lz4(file: BufferedReader) -> IO[bytes]:
    """Dovecot frames it in a way of its own: the size of the largest block, then each block after its length."""
    try:
        from lz4.block import decompress
    except ImportError:
        raise OSError("it is compressed with LZ4, which needs the Python package lz4") from None
    largest, blocks = int.from_bytes(file.read(len(_DOVECOT_LZ4) + 4)[-4:]), BytesIO()
    while blocks.tell() < READ_BYTES and (length := int.from_bytes(file.read(4))):
        blocks.write(decompress(file.read(min(length, READ_BYTES)), min(largest, READ_BYTES)))
    return BytesIO(blocks.getvalue())


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _stat(path: str) -> os.stat_result:
    with _reading(path or "a source with an empty name"):
        return os.stat(path)  # noqa: PTH116 (pathlib takes an empty name for the current folder)


def _is_mbox(path: str, start: bytes, takes_bare_text: bool) -> bool:
    """Tell an mbox from a single message by its first bytes, and refuse what is neither."""
    for magic, problem in _UNSUPPORTED.items():
        if start.startswith(magic):
            raise NotMail(f"{path} {problem}")
    start = start.lstrip(_PREAMBLE)
    if b"\r" in start.rstrip(b"\r") and b"\n" not in start.rstrip() and not _BINARY.search(start):
        raise NotMail(f"{path} ends its lines with a bare CR: convert them to LF or CRLF")
    if not start or _SEPARATOR.match(b"\n" + start, 1):
        return True
    if start.startswith(b"From ") and _MAIL_HEADER.match(start.partition(b"\n")[2]):
        return True
    if _MAIL_HEADER.match(start) or _EMLX.match(start):
        return False
    if _next_separator(start, 0) < len(start):
        raise NotMail(f'{path} has text above its first "From " line: remove that text')
    if _BINARY.search(start) or not takes_bare_text:
        raise NotMail(f"{path} is not mail: it has no header, such as From or Subject")
    return False


def _file_chunks(path: str, takes_bare_text: bool) -> Iterator[Chunk]:
    with _reading(path), Path(path).open("rb") as file:
        start = file.peek(SNIFF_BYTES)[:SNIFF_BYTES]
        if start.startswith(_COMPRESSED) or not file.seekable():
            yield from _stream_chunks(path, file, takes_bare_text)
        elif _is_mbox(path, start, takes_bare_text):
            yield from _mbox_ranges(path, file.fileno())
        else:
            yield Files([path], os.fstat(file.fileno()).st_size)


def _folder_chunks(folder: str) -> Iterator[Chunk]:
    paths: list[str] = []
    size = 0
    for chunk in _chunk_for_each_file(folder):
        if paths and (not isinstance(chunk, Files) or len(paths) >= CHUNK_FILES or size >= CHUNK_BYTES):
            yield Files(paths, size)
            paths, size = [], 0
        if isinstance(chunk, Files):
            paths += chunk.paths
            size += chunk.size
        else:
            yield chunk
    if paths:
        yield Files(paths, size)


def _chunk_for_each_file(folder: str) -> Iterator[Chunk]:
    has_mail, problem = False, ""
    for path in _mail_files(folder):
        try:
            for chunk in _file_chunks(path, takes_bare_text=False):
                has_mail = True
                yield chunk
        except NotMail as error:
            problem = problem or str(error)
            yield Streamed(path, [], _stat(path).st_size, str(error))
    if problem and not has_mail:
        raise InputError(f"there is no mail in {folder}. For one, {problem}")


def _mail_files(folder: str) -> Iterator[str]:
    """A Maildir is its own messages alone: its Maildir++ subfolders (.Junk, .Trash) hold another kind of mail."""
    with _reading(folder):
        entries = list(os.scandir(folder))
        subfolders = {entry.name: entry for entry in entries if entry.is_dir()}
        if "cur" in subfolders or {"new", "tmp"} <= subfolders.keys():
            entries = [entry for name in ("cur", "new") if name in subfolders for entry in os.scandir(subfolders[name])]
    for entry in sorted(entries, key=lambda entry: entry.name):
        if _BOOKKEEPING.fullmatch(entry.name) or _TRASHED.search(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _mail_files(entry.path)
        elif entry.is_file():
            yield entry.path


def _next_separator(data: bytes, position: int) -> int:
    return found.start() if (found := _SEPARATOR.search(data, position + 1)) else len(data)


def _split_mbox(data: bytes) -> list[bytes]:
    found = []
    data = data.lstrip(_PREAMBLE)
    start = 0
    while start < len(data):
        end = _next_separator(data, start)
        start = data.find(b"\n", start, end) + 1 or end
        message = data[start : min(end, start + READ_BYTES)]
        if not _EXPUNGED.match(message):
            found.append(_QUOTED_FROM.sub(rb"\n\1", message) if _MAY_BE_QUOTED.search(message) else message)
        start = end
    return found


def _mbox_ranges(path: str, descriptor: int) -> Iterator[MboxRange]:
    window = 32 * 1024
    start, size = 0, os.fstat(descriptor).st_size
    while start < size:
        end = start + CHUNK_BYTES
        while end < size:
            data = os.pread(descriptor, window + SNIFF_BYTES, end)
            found = _next_separator(data, 0)
            end += min(found, window)
            if found <= window:
                break
        end = min(end, size)
        yield MboxRange(path, start, end - start)
        start = end


def _stream_chunks(path: str, file: BufferedReader, takes_bare_text: bool) -> Iterator[Streamed]:
    done = 0
    with _unpacked(file) as stream:
        for chunk in _plain_stream_chunks(path, stream, takes_bare_text):
            size = file.tell() - done if file.seekable() else chunk.size
            done += size
            yield chunk._replace(size=size)


def _plain_stream_chunks(path: str, stream: IO[bytes], takes_bare_text: bool) -> Iterator[Streamed]:
    pending = stream.read(CHUNK_BYTES)
    blocks = iter(partial(stream.read, CHUNK_BYTES), b"")
    if not _is_mbox(path, pending[:SNIFF_BYTES], takes_bare_text):
        pending += b"".join(islice(blocks, READ_BYTES // CHUNK_BYTES - 1))
        yield Streamed(path, [_bare_message(pending)], len(pending) + sum(map(len, blocks)))
        return
    for block in blocks:
        searched = max(0, len(pending) - SNIFF_BYTES)
        pending += block
        if (end := _next_separator(pending, searched)) < len(pending):
            yield Streamed(path, _split_mbox(pending[:end]), end)
            pending = pending[end:]
        elif len(pending) > _USEFUL_BYTES:
            pending = pending[:_USEFUL_BYTES] + pending[-SNIFF_BYTES:]
    yield Streamed(path, _split_mbox(pending), len(pending))


def was_in_gmails_spam(mail: Extract) -> bool:
    """Google Takeout's "All mail" file has the spam in it too, and people give it as their good mail."""
    if not mail.raw_header.startswith(_TAKEOUT_FIELDS):
        return False
    labels = "".join(mail.fields("X-Gmail-Labels")[:1]).split(",")  # In the user's language.
    return any(role_of_name(label.strip())[1] is Role.JUNK for label in labels)
