"""Folder names as they are sent: in modified UTF-7 (RFC 3501, 5.1.3), or in UTF-8 to the newest servers."""

import re
from contextlib import suppress
from typing import Any

from imapclient import imap_utf7

INBOX = "INBOX"

# imapclient's lexer wants a "]" for each "[", which a folder's name need not have.
_BARE_NAME = re.compile(rb'(?<= )[^ "]*\[[^ "]*\Z')


def decode_name(wire_name: bytes, is_utf8: bool) -> str:
    if wire_name.upper() == b"INBOX":
        return INBOX
    with suppress(UnicodeError):  # Some servers send UTF-8 unasked, or a bare "&". It is sent back as it came.
        if not is_utf8 and imap_utf7.encode(name := str(imap_utf7.decode(wire_name))) == wire_name:
            return name
    return wire_name.decode(errors="replace")


def encode_name(name: str, is_utf8: bool) -> bytes:
    return name.encode() if is_utf8 else bytes(imap_utf7.encode(name))


def with_name_quoted(line: Any) -> Any:
    """Of a LIST response."""
    return _BARE_NAME.sub(rb'"\g<0>"', line) if isinstance(line, bytes) else line
