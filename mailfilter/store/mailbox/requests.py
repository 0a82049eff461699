"""Moves that the user has asked for outside their mail client. Whoever holds the account carries them out."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from mailfilter.store.database import Database, placeholders


class State(StrEnum):
    WAITING = "waiting"
    BEGUN = "begun"  # Still waiting, but for the server and no longer for us.
    DONE = "done"
    FAILED = "failed"


OPEN = (State.WAITING, State.BEGUN)
# Causes of failure that are the user's own doing, and need no attention.
GONE, PLACED = "it is no longer in the inbox, Junk or a kept folder", "you have placed it since"


class MoveRequest(NamedTuple):
    account: str
    key: str
    target: str  # JUNK, or a folder's name.
    stamp: str = ""  # From a sweep, whose moves are the filter's decisions and yield to the user's.
    entry: bytes | None = None  # For the history, once it is true.
    asked_at: float = 0
    state: str = State.WAITING.value
    cause: str = ""  # Why it has failed, or still waits.
    home: str = ""  # Where it belonged as good mail, for a later rescue.
    source: str = ""  # Of an undo: the target of the move that it reverses. A message that has left it stays put.


_COLUMNS = ", ".join(MoveRequest._fields)


class MoveRequests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def ask(self, requests: Sequence[MoveRequest]) -> None:
        """A later request for a message replaces an earlier one."""
        updates = ", ".join(f"{field} = excluded.{field}" for field in MoveRequest._fields[2:])
        self._database.execute_many(
            f"INSERT INTO imap_requests ({_COLUMNS}) VALUES ({placeholders(MoveRequest._fields)}) "
            f"ON CONFLICT (account, key) DO UPDATE SET {updates} "
            "WHERE excluded.stamp = '' OR imap_requests.stamp != '' OR imap_requests.state IN ('done', 'failed')",
            requests,
        )

    def of_message(self, account: str, key: str) -> MoveRequest | None:
        return next(iter(self._select("account = ? AND key = ?", [account, key])), None)

    def of_messages(self, account: str, keys: Collection[str]) -> dict[str, MoveRequest]:
        """For a page's worth of keys."""
        found = self._select(f"account = ? AND key IN ({placeholders(list(keys))})", [account, *keys]) if keys else []
        return {request.key: request for request in found}

    def unfulfilled(self, account: str, failed_since: float, limit: int) -> list[MoveRequest]:
        """The user's own that wait or have lately failed, newest first. The empty name stands for all accounts."""
        condition = "state IN ('waiting', 'begun', 'failed') AND (state != 'failed' OR asked_at >= ?) AND stamp = ''"
        return self._select(
            f"{condition} AND cause NOT IN (?, ?) AND ? IN ('', account) ORDER BY asked_at DESC LIMIT ?",
            [failed_since, GONE, PLACED, account, limit],
        )

    def having(self, states: Sequence[State], account: str, limit: int = 2**31) -> list[MoveRequest]:
        condition = f"state IN ({placeholders(states)}) AND account = ? LIMIT ?"
        return self._select(condition, [*map(str, states), account, limit])

    def counts(self, states: Sequence[State] = OPEN) -> dict[str, int]:
        """By account."""
        sql = f"SELECT account, count(*) FROM imap_requests WHERE state IN ({placeholders(states)}) GROUP BY account"
        return {account: int(count) for account, count in self._database.query(sql, list(map(str, states)))}

    def mark(self, account: str, asked: Iterable[tuple[str, float]], state: State, cause: str = "") -> None:
        """Each is a key and when it was asked. A request that has been replaced meanwhile stays as it is."""
        entry = "entry" if state in OPEN else "NULL"  # It holds text, which only the history is to keep.
        self._database.execute_many(
            f"UPDATE imap_requests SET state = ?, cause = ?, entry = {entry} "
            "WHERE account = ? AND key = ? AND asked_at = ? AND state IN ('waiting', 'begun')",
            [(state.value, cause, account, *each) for each in asked],
        )

    def drop_failed(self, account: str, key: str) -> None:
        self._database.query(
            "DELETE FROM imap_requests WHERE account = ? AND key = ? AND state = 'failed'", [account, key]
        )

    def expire(self, account: str, before: float) -> None:
        sql = "DELETE FROM imap_requests WHERE state IN ('done', 'failed') AND account = ? AND asked_at < ?"
        self._database.query(sql, [account, before])

    def _select(self, condition: str, parameters: Sequence[object]) -> list[MoveRequest]:
        rows = self._database.query(f"SELECT {_COLUMNS} FROM imap_requests WHERE {condition}", parameters)
        return [MoveRequest(*row) for row in rows]
