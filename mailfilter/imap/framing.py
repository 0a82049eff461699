"""The bytes under an IMAP connection: bounded reading, sets of UIDs, and the spelling of folder names."""

import re
import socket
import ssl
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from imapclient import imap_utf7

MAX_UIDS = 5_000_000
MAX_RESPONSE_BYTES = 64 << 20  # Of one line or literal. A list of MAX_UIDS fits.
MAX_RANGES = 300  # RFC 7162, 4 asks for command lines under 8 kB.

# imapclient's lexer wants a "]" for each "[", which a folder's name need not have.
_BARE_NAME = re.compile(rb'(?<= )[^ "]*\[[^ "]*\Z')


class Reader:
    """Stands in for imaplib's file, which cannot tell whether it holds more, and so misses news during IDLE."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._buffer = bytearray()

    def has_more(self) -> bool:
        return bool(self._buffer) or (isinstance(self._socket, ssl.SSLSocket) and self._socket.pending() > 0)

    def readline(self) -> bytes:
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            self._receive()
        return self.read(end + 1)

    def read(self, size: int) -> bytes:
        while len(self._buffer) < size:
            self._receive()
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken

    def _receive(self) -> None:
        if len(self._buffer) > MAX_RESPONSE_BYTES:
            raise ValueError(f"it is over {MAX_RESPONSE_BYTES >> 20} MB")
        if not (received := self._socket.recv(1 << 16)):
            raise ConnectionError("the server closed the connection")
        self._buffer += received


def uid_sets(uids: Collection[int], most: int = sys.maxsize) -> Iterator[str]:
    """Sets such as 1:3,7, each short enough for one command and of `most` UIDs at most. No UIDs give no set."""
    ordered = sorted(set(uids))
    for first in range(0, len(ordered), most):
        ranges: list[list[int]] = []
        for uid in ordered[first : first + most]:
            if ranges and ranges[-1][1] == uid - 1:
                ranges[-1][1] = uid
            else:
                ranges.append([uid, uid])
        for start in range(0, len(ranges), MAX_RANGES):
            some = ranges[start : start + MAX_RANGES]
            yield ",".join(str(low) if low == high else f"{low}:{high}" for low, high in some)


def uids_in(uid_set: str) -> list[int]:
    ends = [[int(end) for end in part.split(":")] for part in uid_set.split(",") if part]
    ranges = [range(min(pair), max(pair) + 1) for pair in ends]
    if sum(map(len, ranges)) > MAX_UIDS:
        raise ValueError(f"it names over {MAX_UIDS:,} messages")
    return [uid for each in ranges for uid in each]


def decode_name(wire_name: bytes, is_utf8: bool) -> str:
    if wire_name.upper() == b"INBOX":
        return "INBOX"
    with suppress(UnicodeError):  # Some servers send UTF-8 unasked, or a bare "&". It is sent back as it came.
        if not is_utf8 and imap_utf7.encode(name := str(imap_utf7.decode(wire_name))) == wire_name:
            return name
    return wire_name.decode(errors="replace")


def encode_name(name: str, is_utf8: bool) -> bytes:
    """In modified UTF-7 (RFC 3501, 5.1.3), or in UTF-8 for the newest servers."""
    return name.encode() if is_utf8 else bytes(imap_utf7.encode(name))


def with_name_quoted(line: Any) -> Any:
    """Of a LIST response."""
    return _BARE_NAME.sub(rb'"\g<0>"', line) if isinstance(line, bytes) else line
