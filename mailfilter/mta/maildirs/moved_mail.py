"""Finds where mail went that has left a user's Junk or Trash."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from mailfilter.mail.extract import Extract, extract
from mailfilter.mail.folder_roles import Role
from mailfilter.mta.maildirs import disk

SLACK_SECONDS = 60  # A client may copy a message some time before it deletes the original.


class Destination(NamedTuple):
    folder: Path
    role: Role
    name: str
    mail: Extract


def destinations(source: Path, keys: Collection[str], since: float) -> Iterator[Destination]:
    """Reads only what has changed `since`, when the messages were still there. Raises OSError."""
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
