"""Fetches messages, or just enough to recognise them. One that fails again and again is reported and stepped over."""

import logging
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from mailfilter.accounts.sync.large_mail import ranges_to_fetch
from mailfilter.imap.connection import Connection, Fetched, lowered
from mailfilter.imap.failures import ImapError, Refused, Throttled
from mailfilter.mail.extract import Extract, extract
from mailfilter.mail.headers import was_tagged_as_spam
from mailfilter.mail.message_key import KEY_BYTES
from mailfilter.mail.printable import printable
from mailfilter.store.history import Action, Entry, History

GROUP_BYTES = 2 << 20  # Downloaded with one command.
HEADER_BYTES = 16 << 10
PLACEHOLDER_HEAD = 1024
MAX_STRIKES = 3

_GLANCE = "FLAGS RFC822.SIZE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID DATE FROM SUBJECT)]"
_MESSAGE_ID = re.compile(rb"^message-id:\s*<[^>]", re.I | re.M)
_FROM_EXCHANGE = re.compile(rb'^from: "?Microsoft Exchange', re.I | re.M)
_RECEIVED = re.compile(rb"^received:", re.I | re.M)

logger = logging.getLogger(__name__)


class Glance(NamedTuple):
    uid: int
    flags: frozenset[str]  # In lower case.
    size: int
    stamp: str  # Stands in for the key of a message that has not been downloaded.
    has_id: bool  # If not, other messages may well have the same stamp.


class Download(NamedTuple):
    extract: Extract
    is_marked_by_us: bool  # As spam, in transit.


class Fetcher:
    """Outlives connections, because a damaged message can make the server hang up."""

    def __init__(self, account_name: str, history: History) -> None:
        self._history = history
        self._account_name = account_name
        self._strikes: Counter[tuple[str | None, int, str]] = Counter()
        self._unreadable: set[str] = set()
        self.failed = 0
        self.stepped_over = 0

    def glance(self, connection: Connection, uids: Sequence[int]) -> list[Glance]:
        glances = []
        for uid, answer in self._fetch(connection, uids, _GLANCE).items():
            fields, size = (_content(answer) or b"")[:HEADER_BYTES], answer.get(b"RFC822.SIZE") or 0
            stamp = "~" + xxh3_128_hexdigest(b"%d %s" % (size, b"".join(sorted(fields.split()))))[:20]
            flags = lowered(answer.get(b"FLAGS") or ())
            glances.append(Glance(uid, flags, size, stamp, bool(_MESSAGE_ID.search(fields))))
        return glances

    def download(
        self, connection: Connection, glances: Sequence[Glance], limit: int = KEY_BYTES, section: str = ""
    ) -> dict[int, Download]:
        """The first `limit` bytes of each and any later text, or of its `section`. What cannot be had is left out."""
        downloads = {}
        sizes = {glance.uid: glance.size for glance in glances}
        for uids in _groups(glances, limit):
            for uid, answer in self._fetch(connection, uids, f"BODY.PEEK[{section}]<0.{limit}>").items():
                message = _content(answer) or b""
                if _is_placeholder(message):
                    continue
                if not section and len(message) == limit < sizes[uid]:
                    message += self._later_text(connection, uid, sizes[uid], limit)
                try:
                    downloads[uid] = Download(extract(message), was_tagged_as_spam(message))
                except Exception as error:
                    self._step_over(connection, uid, f"it cannot be parsed ({type(error).__name__})")
        return downloads

    def _later_text(self, connection: Connection, uid: int, size: int, fetched: int) -> bytes:
        pieces = ranges_to_fetch(self._structure(connection, uid), size, fetched)
        answers = (self._fetch(connection, [uid], f"BODY.PEEK[]<{each.start}.{len(each)}>") for each in pieces)
        return b"".join([_content(answer[uid]) or b"" for answer in answers if answer])

    def _structure(self, connection: Connection, uid: int) -> object:
        """None if the server refuses to tell it, or if its answer once broke the connection."""
        strike = connection.selected, uid, "BODYSTRUCTURE"
        if self._strikes[strike]:
            return None
        try:
            return connection.fetch([uid], "BODYSTRUCTURE").get(uid, {}).get(b"BODYSTRUCTURE")
        except Refused:
            return None
        except ImapError:
            self._strikes[strike] = 1
            raise

    def _fetch(self, connection: Connection, uids: Sequence[int], items: str) -> dict[int, Fetched]:
        """After a failure the messages are asked for one by one, which finds the one to blame."""
        strikes = {uid: self._strikes[connection.selected, uid, items] for uid in uids}
        groups = [[uid] for uid in uids if 0 < strikes[uid] < MAX_STRIKES] + [[uid for uid in uids if not strikes[uid]]]
        found: dict[int, Fetched] = {}
        refusal = None
        for group in groups:
            try:
                found |= self._fetch_whole(connection, group, items)
            except Throttled:
                raise
            except ImapError as error:
                self._strike(connection, group, items, error)
                if not isinstance(error, Refused):
                    raise
                refusal = error
        if refusal:
            raise refusal
        for uid in found:
            self._strikes.pop((connection.selected, uid, items), None)
        return dict(sorted(found.items()))

    def _fetch_whole(self, connection: Connection, uids: Sequence[int], items: str) -> dict[int, Fetched]:
        try:
            found = connection.fetch(uids, items)
            if any(_content(answer) is None for answer in found.values()):
                raise Refused("the server sent a message without its content")
        except Refused:
            # A server may answer either way for a message that another client has just removed (RFC 2180, 4.1).
            if len(remaining := connection.fetch(uids, "FLAGS")) == len(uids):
                raise
            return self._fetch_whole(connection, list(remaining), items)
        return found

    def _strike(self, connection: Connection, uids: Sequence[int], items: str, error: ImapError) -> None:
        self.failed += 1
        for uid in uids:
            self._strikes[connection.selected, uid, items] += 1
            if self._strikes[connection.selected, uid, items] == MAX_STRIKES:
                self._step_over(connection, uid, str(error))

    def _step_over(self, connection: Connection, uid: int, why: str) -> None:
        self.stepped_over += 1
        where = f"message {uid} in {connection.selected!r}"
        logger.warning("%s: stepping over %s, which stays where it is: %s", self._account_name, where, printable(why))
        if where not in self._unreadable:
            what = Action.UNREADABLE, "error", "", f"{where}: {why}"
            self._history.record([Entry(time.time(), self._account_name, "", "", *what)])
            self._unreadable.add(where)


def _content(answer: Fetched) -> bytes | None:
    """Servers differ in how they repeat the name of the section."""
    return next((value for name, value in answer.items() if name[:5] == b"BODY[" and isinstance(value, bytes)), None)


def _is_placeholder(message: bytes) -> bool:
    """Exchange makes these up for appointments, contacts and all else that is not mail. No server received them."""
    return bool(_FROM_EXCHANGE.search(message, 0, PLACEHOLDER_HEAD)) and not _RECEIVED.search(message)


def _groups(glances: Sequence[Glance], limit: int) -> Iterator[list[int]]:
    group: list[int] = []
    size = 0
    for glance in glances:
        group.append(glance.uid)
        size += min(glance.size or limit, limit)
        if size >= GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
