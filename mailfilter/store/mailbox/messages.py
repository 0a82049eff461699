"""The messages of an account that we have met, and the places where we last saw their copies.

A place may be stale: whether a copy is still there is asked of the server when it matters.
"""

import time
from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import NamedTuple

from mailfilter.store.database import Database, Row, placeholders

JUNK = "\\Junk"  # Stands for the Junk folder, whatever its name.


class Hand(StrEnum):
    """Who put a message where it is."""

    SERVER = "server"  # Or anyone else whom we did not see.
    UNJUDGED = "unjudged"  # The server, and we have yet to decide.
    FILTER = "filter"
    TAG = "tag"  # We tagged it as spam.
    RECOVERY = "recovery"  # We brought it back from Junk.
    USER = "user"
    DIGEST = "digest"  # We wrote it.


class Known(NamedTuple):
    key: str  # The stamp, until the message has been downloaded.
    stamp: str
    folder: str  # Where it belongs, as far as we know; JUNK for Junk.
    hand: str
    met_at: float
    due: float | None = None  # When to see whether it has stayed.
    deliveries: str = ""  # A word for each time that it was delivered.

    @property
    def stands_as_spam(self) -> bool:
        return self.folder == JUNK or self.hand == Hand.TAG


class Awaits(StrEnum):
    VERDICT = "verdict"
    OPINION = "opinion"  # On what others have put in Junk.
    DEPARTURE = "departure"  # Of an earlier copy, which would make this one a move.
    PRUNING = "pruning"  # Its copy has been seen to leave.


class Place(NamedTuple):
    folder: str
    uid: int
    key: str
    awaits: str | None = None
    since: float | None = None  # Of the waiting. If it awaits nothing, when it was last found unread.


_KNOWN = f"SELECT {', '.join(Known._fields)} FROM imap_messages WHERE account = ?"
_PLACES = f"SELECT {', '.join(Place._fields)} FROM imap_places WHERE account = ?"


def _replacing(table: str, key: str, fields: tuple[str, ...]) -> str:
    updates = ", ".join(f"{field} = excluded.{field}" for field in fields if field not in key.split(", "))
    return (
        f"INSERT INTO {table} (account, {', '.join(fields)}) VALUES (?, {placeholders(fields)}) "
        f"ON CONFLICT (account, {key}) DO UPDATE SET {updates}"
    )


class Messages:
    def __init__(self, database: Database, account: str) -> None:
        self._database = database
        self._account = account

    def by_key(self, keys: Collection[str]) -> dict[str, Known]:
        return {row[0]: Known(*row) for row in self._among(f"{_KNOWN} AND key", keys)}

    def by_stamp(self, stamps: Collection[str]) -> dict[str, Known]:
        return {row[1]: Known(*row) for row in self._among(f"{_KNOWN} AND stamp", stamps)}

    def due(self, now: float, limit: int) -> list[Known]:
        rows = self._database.query(f"{_KNOWN} AND due <= ? ORDER BY due LIMIT ?", [self._account, now, limit])
        return [Known(*row) for row in rows]

    def save(self, messages: Iterable[Known]) -> None:
        self._write(_replacing("imap_messages", "key", Known._fields), messages)

    def give_keys(self, keys: dict[str, str]) -> None:
        """Messages known by these stamps alone are from now on known by their keys."""
        stamped = self.by_key([stamp for stamp, key in keys.items() if stamp != key])
        taken = self.by_key([keys[stamp] for stamp in stamped])
        self.save(known._replace(key=keys[stamp]) for stamp, known in stamped.items() if keys[stamp] not in taken)
        self._write("DELETE FROM imap_messages WHERE account = ? AND key = ?", [(stamp,) for stamp in stamped])
        self.place(place._replace(key=keys[place.key]) for place in self.places_of(stamped))

    def places_of(self, keys: Collection[str]) -> list[Place]:
        return [Place(*row) for row in self._among(f"{_PLACES} AND key", keys)]

    def stand_as_spam(self, keys: Collection[str]) -> dict[str, bool | None]:
        """For those that we have met. None for one that is no longer in any folder that we watch."""
        there = {place.key for place in self.places_of(keys) if place.awaits != Awaits.PRUNING}
        return {key: each.stands_as_spam if key in there else None for key, each in self.by_key(keys).items()}

    def awaiting(self, what: Awaits, limit: int, after_uid: int = 0) -> list[Place]:
        sql = f"{_PLACES} AND awaits = ? AND uid > ? ORDER BY uid LIMIT ?"
        return [Place(*row) for row in self._database.query(sql, [self._account, what.value, after_uid, limit])]

    def uids_in(self, folder: str, lowest: int = 0, highest: int = 2**32) -> set[int]:
        sql = "SELECT uid FROM imap_places WHERE account = ? AND folder = ? AND uid BETWEEN ? AND ?"
        return {uid for (uid,) in self._database.query(sql, [self._account, folder, lowest, highest])}

    def newest_uids(self, folder: str, limit: int) -> set[int]:
        """Of the places that await nothing."""
        sql = "SELECT uid FROM imap_places WHERE account = ? AND folder = ? AND awaits IS NULL"
        rows = self._database.query(f"{sql} ORDER BY uid DESC LIMIT ?", [self._account, folder, limit])
        return {uid for (uid,) in rows}

    def mark_empty(self, folder: str, uids: Collection[int], due: float) -> None:
        """Messages that are still to teach something are looked at when `due`."""
        at = "account = ? AND folder = ? AND uid = ?"
        self._write(f"UPDATE imap_places SET awaits = 'pruning' WHERE {at}", [(folder, uid) for uid in uids])
        self._database.execute_many(
            "UPDATE imap_messages SET due = ? WHERE account = ? AND due IS NOT NULL AND key = "
            f"(SELECT key FROM imap_places WHERE {at})",
            [(due, self._account, self._account, folder, uid) for uid in uids],
        )

    def place(self, places: Iterable[Place]) -> None:
        self._write(_replacing("imap_places", "folder, uid", Place._fields), places)

    def unplace(self, folder: str, uids: Iterable[int]) -> None:
        rows = [(folder, uid) for uid in uids]
        if rows:
            # The time for which a message is remembered starts anew, in case it comes back from Trash.
            self._database.execute_many(
                "UPDATE imap_messages SET met_at = ? WHERE account = ? AND key = "
                "(SELECT key FROM imap_places WHERE account = ? AND folder = ? AND uid = ?)",
                [(time.time(), self._account, self._account, *row) for row in rows],
            )
        self._write("DELETE FROM imap_places WHERE account = ? AND folder = ? AND uid = ?", rows)

    def rename_folder(self, old: str, new: str) -> None:
        for table in ("imap_messages", "imap_places"):
            sql = f"UPDATE {table} SET folder = ? WHERE account = ? AND folder = ?"
            self._database.query(sql, [new, self._account, old])

    def forget_placeless(self, before: float) -> None:
        self._database.query(
            "DELETE FROM imap_messages WHERE account = ? AND met_at < ? AND NOT EXISTS (SELECT 1 FROM imap_places "
            "WHERE imap_places.account = imap_messages.account AND imap_places.key = imap_messages.key)",
            [self._account, before],
        )

    def _among(self, select: str, values: Collection[str]) -> list[Row]:
        return self._database.query_among(f"{select} IN ({{}})", [self._account], values)

    def _write(self, sql: str, rows: Iterable[Row]) -> None:
        if full_rows := [(self._account, *row) for row in rows]:
            self._database.execute_many(sql, full_rows)
