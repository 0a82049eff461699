"""The bytes under an IMAP connection: bounded reading, and sets of UIDs."""

import socket
import ssl
import sys
from collections.abc import Collection, Iterator

MAX_UIDS = 5_000_000
MAX_RESPONSE_BYTES = 64 << 20  # Of one line or literal. A list of MAX_UIDS fits.
MAX_RANGES = 300  # RFC 7162, 4 asks for command lines under 8 kB.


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
