"""Reports what users do in the Maildirs that the config names: what turns up there, and where mail goes from Junk.

Only those Maildirs and the Trash beside Junk are polled. A user's other folders are searched when mail has left these.
"""

import asyncio
import logging
import math
import random
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mailfilter.backoff import is_set_within
from mailfilter.config import Config
from mailfilter.engine import Engine
from mailfilter.errors import StoreError
from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract, extract
from mailfilter.mail.folder_roles import Role
from mailfilter.mail.headers import was_tagged_as_spam
from mailfilter.mta.judging import log_in_transit
from mailfilter.mta.maildirs import disk
from mailfilter.mta.maildirs.watched import Listing, Maildir, Watch, configured, describe
from mailfilter.service import Context, Service
from mailfilter.status.wording import counted
from mailfilter.store.maildirs import MaildirFiles
from mailfilter.teach.door import teaching
from mailfilter.teach.user_actions import Act, UserAction

POLL_SECONDS = 0.4
RETRY_SECONDS = 5.0  # For what has failed, and to look for new users.
BATCH = 200
WORK = "learning from Maildirs"

SLACK_SECONDS = 60  # A client may copy a message some time before it deletes the original.

logger = logging.getLogger(__name__)


class NewFile(NamedTuple):
    maildir: Maildir
    name: str
    file: disk.File
    was_moved: bool  # False for what was there when we first looked.


def services(context: Context) -> list[Service]:
    return [] if context.dry_run else [MaildirFeedback(context.engine, context.config)]


class MaildirFeedback(Service):
    name = "maildirs"

    def __init__(self, engine: Engine, config: Config) -> None:
        self._engine = engine
        self._config = config
        self._known = MaildirFiles(engine.store.database)
        self._watches: dict[Maildir, Watch] = {}
        self._found_at: float | None = None
        self._faults: dict[object, OSError] = {}  # By what is left alone until the next retry.

    async def serve(self, stopping: asyncio.Event) -> None:
        """What cannot be read is reported, and keeps no listener from starting."""
        problems, retried_at = self._engine.store.problems, -math.inf
        while not stopping.is_set():
            pause = POLL_SECONDS
            try:
                if time.monotonic() - retried_at > RETRY_SECONDS:
                    await asyncio.to_thread(self._find_maildirs)
                    retried_at = time.monotonic()
                await self._poll(stopping)
            except StoreError as error:
                problems.report(WORK, error)
                pause = RETRY_SECONDS
            else:
                if self._faults:
                    problems.report(WORK, describe([*self._faults.values()]))
                else:
                    problems.clear(WORK)
            await is_set_within(stopping, pause)

    def _find_maildirs(self) -> None:
        maildirs, faults = configured(self._config.transit)
        self._faults = dict(enumerate(faults))
        mailboxes = {maildir.path.parent for maildir in maildirs}
        bins = [each for each in self._watches if each.role is Role.TRASH and each.path.parent in mailboxes]
        for junk in (each for each in maildirs if each.role is Role.JUNK and each not in self._watches):
            with suppress(OSError):  # It is met again, and reported, when mail leaves Junk.
                beside = disk.folders(junk.path.parent)
                bins += [Maildir(path, role, junk.user) for path, role in beside.items() if role is Role.TRASH]
        self._watches = {each: self._watches.get(each) or Watch(each, self._found_at) for each in [*maildirs, *bins]}
        self._found_at = time.time()

    async def _poll(self, stopping: asyncio.Event) -> None:
        listings = await asyncio.to_thread(self._list_changed)
        new_files = await asyncio.to_thread(self._new_files, listings) if listings else []
        for start in range(0, len(new_files), BATCH):
            if stopping.is_set():
                return
            await asyncio.to_thread(self._report_arrivals, new_files[start : start + BATCH])
        for maildir, listing in listings.items():
            if stopping.is_set():
                return
            await asyncio.to_thread(self._report_departures, maildir, listing)
            if maildir not in self._faults:
                self._watches[maildir].confirm()

    def _list_changed(self) -> dict[Maildir, Listing]:
        listings = {}
        for maildir, watch in self._watches.items():
            try:
                if maildir not in self._faults and (listing := watch.list_if_changed()):
                    listings[maildir] = listing
            except OSError as error:
                self._faults[maildir] = error
        return listings

    def _new_files(self, listings: dict[Maildir, Listing]) -> list[NewFile]:
        new_files = []
        for maildir, (files, since) in listings.items():
            if maildir.role is not Role.TRASH:
                known = self._known.keys(maildir.id)
                was_moved = since is not None or bool(known)
                new_files += [NewFile(maildir, name, files[name], was_moved) for name in sorted(files.keys() - known)]
        random.Random(0).shuffle(new_files)  # The model learns best from ham and spam mixed.
        return sorted(new_files, key=lambda each: each.maildir.user)

    def _report_arrivals(self, new_files: Sequence[NewFile]) -> None:
        by_user: dict[str, list[tuple[UserAction, tuple[str, str, str]]]] = {}
        for maildir, name, file, was_moved in new_files:
            try:
                if (message := disk.read(file)) is not None:
                    action = _arrival(message, maildir.role, was_moved)
                    by_user.setdefault(maildir.user, []).append((action, (maildir.id, name, action.extract.key)))
            except OSError as error:
                self._faults[maildir] = error
        for user, arrivals in by_user.items():
            self._teach(user, [action for action, _ in arrivals], added=[row for _, row in arrivals])

    def _report_departures(self, maildir: Maildir, listing: Listing) -> None:
        gone = {name: key for name, key in self._known.keys(maildir.id).items() if name not in listing.files}
        if not gone:
            return
        # Before the first look, all that is sure is that it moved after it was delivered.
        since = listing.since or min(map(disk.made_at, gone))
        try:
            found = [] if maildir.role is Role.KEPT else list(_destinations(maildir.path, set(gone.values()), since))
        except OSError as error:
            self._faults[maildir] = error
            return
        rescues, binned = [], []
        for folder, role, name, mail in found:
            if role is Role.TRASH:  # It may yet be rescued from there.
                trash = Maildir(folder, role, maildir.user)
                self._watches.setdefault(trash, Watch(trash))
                binned.append((trash.id, name, mail.key))
            else:
                rescues.append(UserAction(mail, Label.HAM, Act.MOVED, was_spam=True))
        self._teach(maildir.user, rescues, binned, removed=[(maildir.id, name) for name in gone])

    def _teach(
        self,
        user: str,
        actions: Sequence[UserAction],
        added: Sequence[tuple[str, str, str]],
        removed: Sequence[tuple[str, str]] = (),
    ) -> None:
        with teaching(self._engine, actions, user or self.name, log_in_transit(self._config, user)) as learned:
            self._known.add(added)
            self._known.remove(removed)
        if learned.news:
            logger.info("maildirs: learned from %s of %s", counted(learned.news, "message"), user or "the site")


def _arrival(message: bytes, role: Role, was_moved: bool) -> UserAction:
    is_tagged = was_tagged_as_spam(message)
    if role is Role.KEPT:
        return UserAction(extract(message), Label.HAM, Act.SORTED, was_spam=is_tagged or None)
    return UserAction(
        extract(message), Label.SPAM, Act.FOLLOWED_TAG if is_tagged else Act.MOVED if was_moved else Act.SORTED
    )


class Destination(NamedTuple):
    folder: Path
    role: Role
    name: str
    mail: Extract


def _destinations(source: Path, keys: Collection[str], since: float) -> Iterator[Destination]:
    """Where mail went that was in Junk or Trash at `since`. Reads only what has changed after that. Raises OSError."""
    since -= SLACK_SECONDS
    folders = disk.folders(source.parent)
    has_trash = Role.TRASH in folders.values()
    for folder, role in folders.items():
        if folder == source or role not in (Role.INBOX, Role.KEPT, Role.TRASH):
            continue
        if max(disk.changed_at(folder)) >= since:
            for name, file in disk.files(folder).items():
                if role is Role.KEPT and not (has_trash and "S" in disk.flags(file)):
                    continue  # The folder may be a Trash under a name that we do not know.
                message = disk.read(file, if_changed_since=since)
                if message is not None and (mail := extract(message)).key in keys:
                    yield Destination(folder, role, name, mail)
