"""How far each folder of an account has been read, and when the account's daily chores were last done."""

import time
from enum import IntEnum
from typing import Literal

import msgspec

from mailfilter.store.database import Database, placeholders

DailyChore = Literal["digest_at", "pruned_at", "recognised_at", "studied_at"]


class Studied(IntEnum):
    """What has been learned from the mail that a folder held when we met it."""

    NOTHING = 0
    LABELS = 1
    FOLDERS = 2


class Folder(msgspec.Struct, frozen=True):
    name: str
    validity: int
    last_uid: int = 0  # Higher ones are arrivals.
    unlisted: int = 0  # This many of its oldest messages were there before us, and are not yet among the places.
    renumbered_to: int = 0  # Arrivals up to this UID come of a UIDVALIDITY change.
    studied: int = Studied.NOTHING
    is_target: int = 0
    missed_to: int = 0  # Mail up to this UID may have left unseen, or in Junk may have come from such a place.
    first_name: str = ""  # If it was renamed: the name by which the config may know it.


_COLUMNS = ", ".join(Folder.__struct_fields__)


class Folders:
    def __init__(self, database: Database, account: str) -> None:
        self._database = database
        self._account = account

    def last_done(self, chore: DailyChore) -> float:
        """0 if never, or if the clock has since been put back to before it."""
        sql = f"SELECT {chore} FROM imap_accounts WHERE account = ? AND {chore} <= ?"
        rows = self._database.query(sql, [self._account, time.time()])
        return float(rows[0][0]) if rows else 0.0

    def mark_done(self, chore: DailyChore, at: float) -> None:
        self._database.query(f"UPDATE imap_accounts SET {chore} = ? WHERE account = ?", [at, self._account])

    def authserv_ids(self) -> tuple[str, ...]:
        """Those that its server was found to use."""
        rows = self._database.query("SELECT authserv_ids FROM imap_accounts WHERE account = ?", [self._account])
        return tuple(rows[0][0].split()) if rows else ()

    def save_authserv_ids(self, ids: tuple[str, ...]) -> None:
        sql = "UPDATE imap_accounts SET authserv_ids = ? WHERE account = ?"
        self._database.query(sql, [" ".join(ids), self._account])

    def first_names(self) -> dict[str, str]:
        return {name: folder.first_name for name, folder in self.all().items()}

    def all(self) -> dict[str, Folder]:
        rows = self._database.query(f"SELECT {_COLUMNS} FROM imap_folders WHERE account = ?", [self._account])
        return {row[0]: Folder(*row) for row in rows}

    def save(self, folder: Folder) -> None:
        name, *numbers, first_name = msgspec.structs.astuple(folder)
        self.remove(name)
        self._database.query(
            f"INSERT INTO imap_folders (account, {_COLUMNS}) VALUES (?, {placeholders(Folder.__struct_fields__)})",
            [self._account, name, *map(int, numbers), first_name],
        )

    def remove(self, name: str) -> None:
        self._database.query("DELETE FROM imap_folders WHERE account = ? AND name = ?", [self._account, name])
