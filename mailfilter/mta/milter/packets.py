"""The packets of the milter protocol, version 6, as libmilter's mfdef.h defines them. No I/O.

A packet is a 32-bit length, a command byte and data. Strings in the data end with NUL.
"""

import struct
from collections.abc import Sequence

from mailfilter.mail.headers import Edit
from mailfilter.mta.tagging import MAX_FIELDS

VERSION = 6
MAX_PACKET = 1024 * 1024  # The most that an MTA can be set to send.
MAX_ADDRESS = 320

NEGOTIATE, MACROS, CONNECT, HELO, MAIL, RECIPIENT, DATA, HEADER, END_OF_HEADER = b"ODCHMRTLN"
BODY, END_OF_MESSAGE, ABORT, UNKNOWN, QUIT, QUIT_AND_REUSE = b"BEAUQK"

EDIT_HEADERS = 0x01 | 0x10  # The actions "add headers" and "change headers".
LEADING_SPACE = 0x100000  # Header values keep the space after their colon, in both directions.
DECLINE = {END_OF_HEADER: 0x40, UNKNOWN: 0x100, DATA: 0x200}
NO_REPLY = {
    HEADER: 0x80, CONNECT: 0x1000, HELO: 0x2000, MAIL: 0x4000, RECIPIENT: 0x8000, DATA: 0x10000, UNKNOWN: 0x20000,
    END_OF_HEADER: 0x40000, BODY: 0x80000,
}  # fmt: skip

_NUMBER = struct.Struct("!I")
_OPTIONS = struct.Struct("!III")


class ProtocolError(Exception):
    """The peer is no MTA that we can work with."""


class PacketReader:
    def __init__(self) -> None:
        self._partial = bytearray()
        self._needed = 0

    @property
    def is_between_packets(self) -> bool:
        return not self._partial

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        """The commands that are now whole, each with its data."""
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return []
            data = bytes(self._partial)
        packets, start, end, size = [], 0, 0, len(data)
        while start + 4 <= size:
            (length,) = _NUMBER.unpack_from(data, start)
            if not 0 < length <= MAX_PACKET:
                raise ProtocolError(f"a packet claims {length} bytes")
            end = start + 4 + length
            if end > size:
                break
            packets.append((data[start + 4], data[start + 5 : end]))
            start = end
        self._partial, self._needed = bytearray(data[start:]), end - start
        return packets


def packet(command: bytes, data: bytes = b"") -> bytes:
    return _NUMBER.pack(len(data) + 1) + command + data


CONTINUE = packet(b"c")


def negotiate(offer: bytes) -> tuple[int, bytes]:
    """The options that we take of those offered, and the reply that says so."""
    if len(offer) < _OPTIONS.size:
        raise ProtocolError("the opening packet is too short")
    version, actions, offered = _OPTIONS.unpack_from(offer)
    if version < 2 or actions & EDIT_HEADERS != EDIT_HEADERS:
        raise ProtocolError("the MTA does not let us edit headers: set milter_protocol = 6")
    options = offered & (LEADING_SPACE | sum(DECLINE.values()) | sum(NO_REPLY.values()))
    return options, packet(b"O", _OPTIONS.pack(min(version, VERSION), EDIT_HEADERS, options))


def macros(data: bytes) -> dict[bytes, bytes]:
    words = data[1:].translate(None, b"\r\n").split(b"\0")
    return dict(zip(words[::2], words[1::2], strict=False))


def address(data: bytes) -> bytes:
    """Of MAIL or RCPT."""
    return data[:MAX_ADDRESS].partition(b"\0")[0].translate(None, b"<>\r\n")


def refusal(reply: bytes) -> bytes:
    return packet(b"y", reply + b"\0")


def edit_requests(edits: Sequence[Edit], options: int) -> bytes:
    """Existing fields go from the bottom up, because deleting one renumbers those below it."""

    def field(name: bytes, value: bytes) -> bytes:
        value = value if options & LEADING_SPACE else value.removeprefix(b" ")
        return b"%b\0%b\0" % (name.rstrip(), value.replace(b"\0", b""))

    changes: list[bytes] = []
    appended, inserted = [], []
    for name, value, old in edits:
        if old is None:
            inserted.append(packet(b"i", _NUMBER.pack(0) + field(name, value)))
        elif len(changes) == MAX_FIELDS:
            continue
        elif old.name == name:
            changes.append(packet(b"m", _NUMBER.pack(old.occurrence) + field(name, value)))
        else:  # The protocol cannot rename, and deletes by changing to nothing.
            changes.append(packet(b"m", _NUMBER.pack(old.occurrence) + field(old.name, b"")))
            appended.append(packet(b"h", field(name, value)))
    return b"".join([*reversed(changes), *appended, *reversed(inserted)])
