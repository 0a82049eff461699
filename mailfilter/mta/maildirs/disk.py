"""The folders of a mailbox on disk, and the files of one. What cannot be read raises OSError."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from imapclient import imap_utf7

from mailfilter.mail.folder_roles import Role, role_of_path
from mailfilter.mail.sources import read_message

_PARTS = ("new", "cur")  # In the order in which mail moves, so that none is missed.

File = os.DirEntry[str]


def is_maildir(path: Path) -> bool:
    try:
        (path / "cur").stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def folders(mailbox: Path) -> dict[Path, Role]:
    """The inbox and each folder in it, whether named `.Lists.Python` or `Lists/Python`."""
    found = {mailbox: Role.INBOX} if is_maildir(mailbox) else {}
    pending = [mailbox] if found else []
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.name not in (*_PARTS, "tmp") and entry.is_dir(follow_symlinks=False):
                pending.append(path := Path(entry.path))
                if is_maildir(path):
                    found[path] = role_of_path(_folder_names(path.relative_to(mailbox)))
    return found


def changed_at(maildir: Path) -> tuple[float, ...]:
    return tuple(os.stat(f"{maildir}/{part}").st_mtime for part in _PARTS)  # noqa: PTH116 (a third of the cost)


def files(maildir: Path) -> dict[str, File]:
    """The messages that are not flagged as deleted, by the part of their names that flags do not change."""
    entries = (entry for part in _PARTS for entry in os.scandir(maildir / part) if entry.name[0] != ".")
    # A user could link to a file that only we may read.
    present = (entry for entry in entries if entry.is_file(follow_symlinks=False) and "T" not in flags(entry))
    return {quote(os.fsencode(entry.name.partition(":")[0])): entry for entry in present}


def flags(file: File) -> str:
    return file.name.partition(":2,")[2]


def made_at(name: str) -> int:
    """A file's name starts with the time of its delivery."""
    return int(found[0]) if (found := re.match("[0-9]{1,11}", name)) else 0


def read(file: File, if_changed_since: float = 0.0) -> bytes | None:
    """None if it has been renamed meanwhile, as each change of its flags does. A move counts as a change."""
    try:
        if if_changed_since and file.stat().st_ctime < if_changed_since:
            return None
        with os.fdopen(os.open(file.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
            return read_message(opened)
    except FileNotFoundError:
        return None


def _folder_names(path: Path) -> list[str]:
    name = path.as_posix()
    if name.isascii():
        with suppress(UnicodeError):  # Not every name with an ampersand is in IMAP's UTF-7.
            name = imap_utf7.decode(name.encode())
    return name[1:].split(".") if name.startswith(".") else name.split("/")
