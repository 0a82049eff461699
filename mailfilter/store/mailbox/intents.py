"""Changes to a mailbox that we have decided on and not yet seen through. Each is committed before it is begun."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from mailfilter.store.database import Database, placeholders
from mailfilter.store.history import DECISIONS, Entry


class Intent(NamedTuple):
    source: str
    uid: int
    key: str
    target: str  # The same as the source if only keywords change.
    above_uid: int = 0  # A copy in the target with a higher UID is the one that we made.
    tag: str = ""
    untag: str = ""  # Keywords, separated by spaces.
    entry: bytes | None = None  # For the history, once it is true.
    asked_at: float = 0  # Of the request that it serves, if any.


def pack_entry(entry: Entry) -> bytes:
    return msgspec.msgpack.encode(entry)


def is_decision(packed: bytes | None) -> bool:
    """Whether the entry is for the filter's own move, and not for one that the user asked for."""
    return packed is not None and unpack_entry(packed).action in DECISIONS


def unpack_entry(packed: bytes) -> Entry:
    return msgspec.msgpack.decode(packed, type=Entry)


_COLUMNS = ", ".join(Intent._fields)


class Intents:
    def __init__(self, database: Database, account: str) -> None:
        self._database = database
        self._account = account

    def all(self) -> list[Intent]:
        sql = f"SELECT {_COLUMNS} FROM imap_intents WHERE account = ? ORDER BY source, uid"
        return [Intent(*row) for row in self._database.query(sql, [self._account])]

    def open(self, intents: Sequence[Intent]) -> None:
        self.close(intents)
        self._database.execute_many(
            f"INSERT INTO imap_intents (account, {_COLUMNS}) VALUES (?, {placeholders(Intent._fields)})",
            [(self._account, *intent) for intent in intents],
        )

    def close(self, intents: Sequence[Intent]) -> None:
        self._database.execute_many(
            "DELETE FROM imap_intents WHERE account = ? AND source = ? AND uid = ?",
            [(self._account, intent.source, intent.uid) for intent in intents],
        )

    def rename_folder(self, old: str, new: str) -> None:
        for column in ("source", "target"):
            sql = f"UPDATE imap_intents SET {column} = ? WHERE account = ? AND {column} = ?"
            self._database.query(sql, [new, self._account, old])
