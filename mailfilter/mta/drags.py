"""Learns from the drags that Dovecot leaves in a spool folder, where they wait while the daemon is down.

A file holds a line for each field of Drag, and then the message. Anyone may add one, so its owner says who is calling.
"""

import asyncio
import logging
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from mailfilter.backoff import is_set_within
from mailfilter.errors import StoreError
from mailfilter.lesson import Label
from mailfilter.mail.extract import READ_BYTES, extract
from mailfilter.mail.folder_roles import Role, role_of_path
from mailfilter.mail.headers import was_tagged_as_spam
from mailfilter.mail.printable import printable
from mailfilter.mta.callers import why_refused
from mailfilter.mta.judging import log_in_transit
from mailfilter.private_files import write_private
from mailfilter.service import Context, Service
from mailfilter.status.wording import counted
from mailfilter.teach.door import teach
from mailfilter.teach.user_actions import Act, UserAction

POLL_SECONDS, RETRY_SECONDS = 0.25, 5.0
BATCH = 200
MAX_LINE = 1000
RECEIPT = "test-message"  # In the state folder: the last of `check`'s messages, as it reached Dovecot.
WORK = "learning from drags"

logger = logging.getLogger(__name__)


class Drag(NamedTuple):
    user: str
    folder: str  # Where it went. Empty for `check`'s message.
    use: str  # The folder's special use (RFC 6154), or for a folder without one, what the script saw.

    @property
    def label(self) -> Label | None:
        role = role_of_path(re.split("[./]", self.folder))
        if self.use == "junk" or role is Role.JUNK:
            return Label.SPAM
        # A folder of the user's own may be a Trash under a name that we do not know.
        is_kept = role is Role.KEPT and self.use in ("archive", "read-and-not-trash")
        return Label.HAM if is_kept or self.folder.upper() == "INBOX" else None


def services(context: Context) -> list[Service]:
    spool = context.config.transit.drag_spool
    return [DragSpool(context, spool)] if spool and not context.dry_run else []


class DragSpool(Service):
    name = "drags"

    def __init__(self, context: Context, folder: Path) -> None:
        self._context = context
        self._folder = folder
        self._problems = context.store.problems

    async def serve(self, stopping: asyncio.Event) -> None:
        """A spool that cannot be read is reported, and keeps no listener from starting."""
        pause = 0.0
        while not await is_set_within(stopping, pause):
            try:
                pause = POLL_SECONDS if await asyncio.to_thread(self._learn_batch) < BATCH else 0.001
                self._problems.clear(WORK)
            except (OSError, StoreError) as error:
                self._problems.report(WORK, error)
                pause = RETRY_SECONDS

    def _learn_batch(self) -> int:
        """A name starts with the time of the drag. A file goes once its lesson is stored, and a repeat is harmless."""
        entries = (each for each in os.scandir(self._folder) if each.is_file(follow_symlinks=False))
        files = sorted(Path(each) for each in entries if each.name[0] != ".")[:BATCH]
        by_user: dict[str, dict[str, UserAction]] = {}
        for drag, message in filter(None, map(self._read, files)):
            if not drag.folder:
                write_private(self._context.state_dir / RECEIPT, message)
            elif (label := drag.label) and message.strip():
                act = Act.FOLLOWED_TAG if label is Label.SPAM and was_tagged_as_spam(message) else Act.MOVED
                action = UserAction(extract(message), label, act, was_spam=label is Label.HAM)
                by_user.setdefault(drag.user, {})[action.extract.key] = action  # The last drag of a message counts.
        for user, actions in by_user.items():
            log = log_in_transit(self._context.config, user)
            if news := teach(self._context.engine, [*actions.values()], user, log).news:
                logger.info("drags: learned from %s of %s", counted(news, "message"), user)
        for file in files:
            file.unlink(missing_ok=True)
        return len(files)

    def _read(self, path: Path) -> tuple[Drag, bytes] | None:
        try:
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                found = os.fstat(file.fileno())
                lines = (file.readline(MAX_LINE).decode(errors="replace").strip() for _ in Drag._fields)
                user, folder, use = map(printable, lines)
                refusal = why_refused(found.st_uid, user.lower(), self._context.config.transit)
                if user and not refusal and stat.S_ISREG(found.st_mode) and found.st_nlink == 1:
                    return Drag(user.lower(), folder, use), file.read(min(found.st_size, READ_BYTES))
        except (PermissionError, FileNotFoundError) as error:
            refusal = str(error)
        self._problems.report("learning from one account", refusal or f"{path} is no drag", is_passing=True)
        return None
