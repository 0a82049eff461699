"""An account while we work on it: its connections, its folders, and its part of the store.

It neither judges nor teaches: acting/ and learning/ do that with what it fetches.

No UID is used until `look` has checked its folder's UIDVALIDITY, and nothing is changed unless the account is still
ours. After any failure a Mailbox is thrown away, so what it holds in memory never runs ahead of the store.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from mailfilter.accounts.sync.fetching import HEADER_BYTES, Download, Fetcher, Glance
from mailfilter.accounts.sync.layout import Layout, Role
from mailfilter.config.account import Account
from mailfilter.engine.users import log_of_account
from mailfilter.imap.connection import Connection, Fetched, FolderStatus, lowered
from mailfilter.imap.failures import Refused
from mailfilter.lesson import INBOX
from mailfilter.mail.message_key import KEY_BYTES
from mailfilter.mail.printable import printable
from mailfilter.service import Context
from mailfilter.status.wording import log_line
from mailfilter.store.clock import DAY
from mailfilter.store.history import Entry
from mailfilter.store.mailbox import Enrolment, enrol
from mailfilter.store.mailbox.folders import Folder, Folders
from mailfilter.store.mailbox.intents import Intents
from mailfilter.store.mailbox.messages import Messages, Place
from mailfilter.store.mailbox.requests import MoveRequests

BATCH = 250  # Messages in one step of any work.
DELETED = "\\deleted"

_FOLDER = "folder "

logger = logging.getLogger(__name__)


class Complaints:
    """What needs attention in an account although its scans go on."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._by_subject: dict[str, str] = {}

    def __str__(self) -> str:
        return "; ".join(self._by_subject.values())

    def set(self, subject: str, complaint: str = "") -> None:
        """An empty complaint withdraws the one before."""
        if not complaint:
            self._by_subject.pop(subject, None)
        elif self._by_subject.get(subject) != complaint:
            self._by_subject[subject] = complaint
            self._warn(complaint)

    def set_unreadable(self, name: str, why: str = "") -> None:
        self.set(_FOLDER + name, why and f"cannot read the folder {name!r}: {why}")

    @property
    def stop_work(self) -> bool:
        """Whether any of them keeps us from moving mail, or from seeing the user's moves."""
        return bool(self.unreadable or self._by_subject.keys() & {"moving", "tagging"})

    @property
    def unreadable(self) -> frozenset[str]:
        return frozenset(subject.removeprefix(_FOLDER) for subject in self._by_subject if subject.startswith(_FOLDER))


class Interrupted(Exception):
    """The daemon is stopping, or the account is no longer ours."""


class Renumbered(Exception):
    """A folder's UIDVALIDITY has changed. The store knows by now, and the cycle must start again."""


class Sighting(NamedTuple):
    glance: Glance
    key: str
    download: Download | None


def _by_folder(places: Iterable[Place]) -> dict[str, list[int]]:
    uids: dict[str, list[int]] = {}
    for place in places:
        uids.setdefault(place.folder, []).append(place.uid)
    return uids


class Mailbox:
    def __init__(
        self,
        context: Context,
        account: Account,
        connections: Sequence[Connection],
        fetcher: Fetcher,
        check: Callable[[], None],
    ) -> None:
        """The first connection serves the inbox, and the last all else. `check` raises Interrupted if we must stop."""
        self.context = context
        self.account = account
        self.store = context.store
        self.model = log_of_account(context.config, account)
        self.connections = connections
        self.fetcher = fetcher
        self.check = check
        self.messages = Messages(self.store.database, account.name)
        self.intents = Intents(self.store.database, account.name)
        self.requests = MoveRequests(self.store.database)
        self.records = Folders(self.store.database, account.name)
        with self.transaction():
            enrol(
                self.store.database,
                Enrolment(account.name, account.user, account.host, context.config.model_of(account)),
            )
            self._folders = self.records.all()
        self.folders: Mapping[str, Folder] = self._folders
        self.layout = Layout([])
        self.complaints = Complaints(partial(self.say, logging.WARNING))
        self.is_renumbering = False  # From a change of UIDVALIDITY until all folders have been scanned again.
        self._last_seen: dict[str, FolderStatus] = {}

    def next_due(self) -> float:
        return time.time() + self.account.settle_days * DAY

    def watched(self) -> list[str]:
        """In the order of scanning: the inbox last, so that by its turn we know where our own moves have landed."""
        return [
            name for name in self.layout.having(Role.JUNK, Role.SENT, Role.KEPT, Role.INBOX) if name in self.folders
        ]

    def readable(self) -> list[str]:
        unreadable = self.complaints.unreadable
        return [name for name in self.watched() if name not in unreadable]

    def note_progress(self, is_caught_up: bool) -> None:
        is_pending = any(self.folders[name].renumbered_to for name in self.folders.keys() - self.complaints.unreadable)
        self.is_renumbering = (self.is_renumbering or is_pending) and not is_caught_up

    def last_seen(self, name: str) -> FolderStatus:
        """At its last SELECT. Leaves the folder selected."""
        self.open(name)
        return self._last_seen[name]

    def connection_for(self, name: str) -> Connection:
        self.check()
        return self.connections[0 if name == INBOX else -1]

    def look(self, name: str) -> FolderStatus:
        """Select the folder afresh. Raises Renumbered."""
        status = self._last_seen[name] = self.connection_for(name).select(name)
        if status.validity != self.folders[name].validity:
            self._renumber(self.folders[name], status)
            raise Renumbered
        return status

    def open(self, name: str) -> Connection:
        """A connection that has the folder selected. Raises Renumbered."""
        if self.connection_for(name).selected != name:
            self.look(name)
        return self.connection_for(name)

    def glance(self, name: str, uids: Sequence[int]) -> list[Glance]:
        return self.fetcher.glance(self.open(name), uids)

    def download(self, name: str, glances: Sequence[Glance], limit: int = KEY_BYTES) -> dict[int, Download]:
        """By UID. Of sent mail, only the header."""
        if self.layout.roles[name] is Role.SENT:
            return self.fetcher.download(self.open(name), glances, HEADER_BYTES, "HEADER")
        return self.fetcher.download(self.open(name), glances, limit)

    def as_first_met(self, name: str, status: FolderStatus) -> Folder:
        """The selected folder, with all that it holds counted as old mail."""
        return Folder(name, status.validity, self._highest_uid(name, status), unlisted=status.exists)

    def flags_at(self, places: Iterable[Place]) -> dict[tuple[str, int], frozenset[str]]:
        """Of the copies that still exist, by folder and UID. In lower case."""
        by_folder = _by_folder(places)
        flags: dict[tuple[str, int], frozenset[str]] = {}
        for name in by_folder.keys() & self.folders.keys():
            answers: dict[int, Fetched] = {uid: {} for uid in by_folder[name]}  # A failure is not an empty folder.
            with self.tolerating_refusal(name):
                self.look(name)  # A session may go on showing messages that another has expunged.
                answers = self.open(name).fetch(by_folder[name], "FLAGS")
            flags |= {(name, uid): lowered(answer.get(b"FLAGS") or ()) for uid, answer in answers.items()}
        return flags

    def live(self, places: Sequence[Place]) -> dict[Place, frozenset[str]]:
        """The places that still hold their message, each with its flags. A copy flagged as deleted counts as gone."""
        flags = self.flags_at(places)
        return {place: flags[place[:2]] for place in places if DELETED not in flags.get(place[:2], {DELETED})}

    @contextmanager
    def tolerating_refusal(self, name: str) -> Iterator[None]:
        """Work goes on without any folder but the inbox and Junk."""
        try:
            yield
        except Refused as error:
            if name in (INBOX, self.layout.junk):
                raise
            self.complaints.set_unreadable(name, str(error))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.store.transaction():
            self.check()
            yield
            self.check()

    def save_folder(self, folder: Folder, **changes: Any) -> None:
        self._folders[folder.name] = replace(folder, **changes)
        self.records.save(self.folders[folder.name])

    def drop_folder(self, name: str) -> Folder:
        self.records.remove(name)
        self.complaints.set_unreadable(name)
        return self._folders.pop(name)

    def unplace(self, places: Iterable[Place]) -> None:
        for name, uids in _by_folder(places).items():
            self.messages.unplace(name, uids)

    def announce(self, entries: Iterable[Entry], *, is_trial: bool = False) -> None:
        for entry in entries:
            logger.info(log_line(entry, is_trial))

    def say(self, level: int, text: str) -> None:
        logger.log(level, "%s: %s", self.account.name, printable(text))

    def _highest_uid(self, name: str, status: FolderStatus) -> int:
        if status.next_uid:
            return status.next_uid - 1
        return max(self.connection_for(name).uids_at(max(1, status.exists), status.exists), default=0)

    def _renumber(self, folder: Folder, status: FolderStatus) -> None:
        name = folder.name
        self.say(logging.WARNING, f"the server has renumbered {name!r}: finding its messages again")
        connection = self.connection_for(name)
        met = self.as_first_met(name, status)
        connection.selected = None
        with self.transaction():
            intents = self.intents.all()
            self.intents.open([intent._replace(above_uid=0) for intent in intents if intent.target == name])
            self.intents.close([intent for intent in intents if intent.source == name])
            self.messages.unplace(name, self.messages.uids_in(name))
            folder = replace(folder, missed_to=met.last_uid)
            if folder.unlisted or self.layout.roles[name] in (Role.SENT, Role.ALL_MAIL):  # Old and new look alike.
                self.save_folder(folder, validity=met.validity, last_uid=met.last_uid, unlisted=met.unlisted)
            else:
                self.save_folder(folder, validity=met.validity, last_uid=0, renumbered_to=met.last_uid)
        self.is_renumbering = True
