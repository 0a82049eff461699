"""The Maildirs that are polled for feedback."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from mailfilter.config.listeners import TransitSettings
from mailfilter.mail.folder_roles import Role
from mailfilter.mta.maildirs import disk
from mailfilter.mta.maildirs.patterns import expand

MTIME_GRAIN = 2.0  # Seconds. A folder changed this recently may change again under the same time stamp.

_STORED_AS = {Role.JUNK: "spam", Role.KEPT: "ham", Role.TRASH: "trash"}


class Maildir(NamedTuple):
    path: Path
    role: Role
    user: str  # Empty for the site's own.

    @property
    def id(self) -> str:
        return f"{_STORED_AS[self.role]} {quote(bytes(self.path))}"


class Listing(NamedTuple):
    files: dict[str, disk.File]
    since: float | None  # When the Maildir was last seen as it was before. None at the first look.


class Watch:
    def __init__(self, maildir: Maildir, absent_at: float | None = None) -> None:
        self.maildir = maildir
        self._listed_as: tuple[float, ...] | None = None
        self._seen_at = absent_at
        self._pending: tuple[tuple[float, ...] | None, float] = None, 0.0

    def list_if_changed(self) -> Listing | None:
        """Raises OSError. It goes on listing until `confirm` is called."""
        now = time.time()
        try:
            times = disk.changed_at(self.maildir.path)
            files = None if times == self._listed_as else disk.files(self.maildir.path)
        except FileNotFoundError:  # Dovecot makes a folder when it is first used.
            files = None
        if files is None:
            self._seen_at = now
            return None
        self._pending = times if abs(now - max(times)) > MTIME_GRAIN else None, now
        return Listing(files, self._seen_at)

    def confirm(self) -> None:
        """All that the last listing showed has been dealt with."""
        self._listed_as, self._seen_at = self._pending


def configured(settings: TransitSettings) -> tuple[list[Maildir], list[OSError]]:
    """The Maildirs that the settings stand for now, and what kept us from finding more."""
    maildirs, faults = [], []
    for role, patterns in (Role.JUNK, settings.spam_maildirs), (Role.KEPT, settings.ham_maildirs):
        for pattern in patterns:
            expansion = expand(pattern)
            maildirs += [Maildir(path, role, user) for path, user in expansion.found]
            faults += expansion.faults
    return maildirs, faults


def try_reading(maildirs: Sequence[Maildir]) -> tuple[int, list[OSError]]:
    """Lists each that exists, and opens its newest message. Returns for how many that worked, and the faults."""
    readable, faults = 0, []
    for maildir in maildirs:
        try:
            if disk.is_maildir(maildir.path):
                if files := disk.files(maildir.path):
                    disk.read(files[max(files, key=disk.made_at)])
                readable += 1
        except OSError as error:
            faults.append(error)
    return readable, faults


def describe(faults: Sequence[OSError]) -> str:
    """In one sentence, however many users there are."""
    first, more = faults[0], f", nor {len(faults) - 1:,} more" if len(faults) > 1 else ""
    is_forbidden = isinstance(first, PermissionError)
    remedy = "let the daemon's user read it, and enter every folder above it" if is_forbidden else "mend the path"
    return f"cannot read {first.filename} ({first.strerror}){more}: {remedy}"
