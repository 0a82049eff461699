"""Requests and replies of spamd's protocol, version 1.5, as SpamAssassin's spamd and libspamc speak it. No I/O.

Each is a first line, header lines, an empty line and perhaps a message. A connection carries one of each.
"""

import math
import os
import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from mailfilter.judge import Reason, Verdict, logit
from mailfilter.lesson import Label
from mailfilter.mail.printable import printable
from mailfilter.mta.judging import Judged
from mailfilter.spam.clues import Clue
from mailfilter.status.reasons import reasons
from mailfilter.status.wording import because

MAX_REQUEST_HEADER = 64 * 1024
MAX_MESSAGE = 256 * 1024 * 1024  # The most that spamc sends.
MAX_USER = 320
# Clients always name a user: unless told otherwise, the one that they run as.
SYSTEM_USERS = frozenset({"root", "nobody", "mailfilter", "spamd", "debian-spamd", "debian-exim", "amavis"})

THRESHOLD = 5.0  # In points. SpamAssassin's own, which its clients assume.

PONG = b"SPAMD/1.5 0 PONG\r\n"
_OK = b"SPAMD/1.1 0 EX_OK\r\n"

_FIRST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d\.\d)")
STEP = 0.1  # Points have one decimal.
FOR_REJECTION = 100.0


class ProtocolError(Exception):
    """The request cannot be served as it is."""


class Command(StrEnum):
    CHECK = "CHECK"
    SYMBOLS = "SYMBOLS"
    REPORT = "REPORT"
    REPORT_IFSPAM = "REPORT_IFSPAM"
    PROCESS = "PROCESS"
    HEADERS = "HEADERS"
    TELL = "TELL"
    PING = "PING"
    SKIP = "SKIP"


class Request(NamedTuple):
    command: Command
    version: float
    headers: dict[str, str]  # By lower-case name.

    @classmethod
    def parse(cls, lines: list[bytes]) -> "Request":
        first, *rest = (line.decode(errors="replace").strip() for line in lines or [b""])
        found = _FIRST_LINE.fullmatch(first)
        if not found or found[1] not in Command.__members__:
            raise ProtocolError(f"{first[:80]!a} is no request of spamc's")
        if not all(":" in line for line in rest):
            raise ProtocolError("a header line has no colon")
        headers = {name.strip().lower(): value.strip() for name, _, value in (line.partition(":") for line in rest)}
        if "compress" in headers:
            raise ProtocolError("compression is not supported: run spamc without -z")
        return cls(Command(found[1]), float(found[2]), headers)

    @property
    def user(self) -> str:
        """The recipient. Empty for the site as a whole."""
        user = self.headers.get("user", "").lower()
        if len(user) > MAX_USER or not user.isprintable():
            raise ProtocolError("User is no name or address")
        return "" if user in SYSTEM_USERS else user

    @property
    def length(self) -> int | None:
        """None if the message ends where the client stops sending."""
        if (text := self.headers.get("content-length")) is None:
            return None
        if not re.fullmatch("[0-9]{1,10}", text) or int(text) > MAX_MESSAGE:
            raise ProtocolError(f"Content-length must be a number up to {MAX_MESSAGE}")
        return int(text)

    @property
    def label(self) -> Label:
        if (word := self.headers.get("message-class", "").lower()) not in (Label.HAM, Label.SPAM):
            raise ProtocolError("Message-class must be ham or spam")
        return Label(word)

    def is_local(self, header: str) -> bool:
        """Whether Set or Remove is meant for us, and not only for the blocklists that SpamAssassin reports to."""
        return "local" in self.headers.get(header, "").lower()

    def verdict(self, is_spam: bool, points: float, length: int) -> bytes:
        """The start of the reply, before `length` bytes more. Old clients, Exim among them, read just one header."""
        spam = f"Spam: {is_spam} ; {points:.1f} / {THRESHOLD}\r\n"
        size = f"Content-length: {length}\r\n"
        if self.command is Command.CHECK:
            headers = spam
        elif self.version >= 1.3:
            headers = size + spam
        else:
            headers = size if self.command in (Command.PROCESS, Command.HEADERS) else spam
        return _OK + headers.encode() + b"\r\n"


def told(header: str | None) -> bytes:
    """The reply to TELL. `header` is DidSet or DidRemove, or None if nothing changed."""
    return _OK + (f"{header}: local\r\n".encode() if header else b"") + b"\r\n\r\n"


def failure(text: str, status: int = os.EX_TEMPFAIL) -> bytes:
    """On this, spamc passes the message on as it was, and Exim defers it."""
    return f"SPAMD/1.0 {status} {text}\r\n".encode()


def points(judged: Judged, spam_threshold: float, is_refused: bool) -> float:
    """The log-odds, shifted to the threshold. Clients are often set to reject from 10 points, so spam stays under."""
    margin = judged.judgement.log_odds - logit(spam_threshold)
    if is_refused:
        return FOR_REJECTION
    if judged.tag.verdict is Verdict.SPAM:
        return THRESHOLD + (THRESHOLD - STEP) * math.tanh(max(margin, 0) / 20)
    return 0.0 if judged.judgement.reason.is_unscored else THRESHOLD + min(margin, -STEP)


def symbols(judged: Judged) -> bytes:
    words = [judged.tag.verdict, *([] if judged.tag.reason == Reason.SCORE else [judged.tag.reason])]
    return ",".join(f"MAILFILTER_{word.upper().replace('-', '_')}" for word in words).encode()


def report(judged: Judged, clues: Sequence[Clue]) -> bytes:
    """In ASCII, as Exim puts it into a header."""
    tag = judged.tag
    lines = [f"mailfilter: score={tag.score:.4f} verdict={tag.verdict} reason={tag.reason}"]
    is_judges_own = tag.reason == judged.judgement.reason
    lines += map(printable, reasons(judged.judgement) if is_judges_own else [because(tag.reason)])
    lines += [f"{weight:+6.1f} {printable(word)}" for word, weight in clues]
    return "".join(f"{line}\n" for line in lines).encode("ascii", "backslashreplace")
