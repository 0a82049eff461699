"""The senders that `allow`, `block` and the status page's buttons have listed."""

import random
from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import NamedTuple

from mailfilter.store.database import Database
from mailfilter.store.layer_names import is_layer

EVERYONE = ""
LOST = "lost"  # In place of a list: damage took the entry, which may have allowed the sender.


class SenderList(StrEnum):
    ALLOW = "allow"
    BLOCK = "block"


class ListedSender(NamedTuple):
    owner: str  # The name of a model or of a personal layer, or EVERYONE.
    pattern: str
    list: str


class SenderLists:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[ListedSender]:
        sql = "SELECT owner, pattern, list FROM listed_senders WHERE list != ? ORDER BY owner, pattern"
        return [ListedSender(*row) for row in self._database.query(sql, [LOST])]

    def lost(self) -> list[str]:
        """The patterns whose mail must not be junked, until they are listed again or `drop_lost` is called."""
        sql = "SELECT DISTINCT pattern FROM listed_senders WHERE list = ? ORDER BY pattern"
        return [pattern for (pattern,) in self._database.query(sql, [LOST])]

    def drop_lost(self) -> None:
        self._database.query("DELETE FROM listed_senders WHERE list = ?", [LOST])

    def version(self) -> tuple[object, ...]:
        """Differs after any change, since each entry has a random stamp."""
        return self._database.query("SELECT count(*), sum(stamp) FROM listed_senders")[0]

    def overruled_by(self, owner: str, patterns: Collection[str]) -> list[ListedSender]:
        """What is said for everyone replaces what was said for one model, but not what a user has said."""
        entries = [each for each in self.all() if each.pattern in patterns]
        return [each for each in entries if each.owner == owner or (owner == EVERYONE and not is_layer(each.owner))]

    def exchange(self, old: Iterable[ListedSender], new: Iterable[ListedSender]) -> None:
        with self._database.transaction():
            self._database.execute_many(
                "DELETE FROM listed_senders WHERE owner = ? AND pattern = ?", [each[:2] for each in old]
            )
            self._database.execute_many(
                "INSERT INTO listed_senders VALUES (?, ?, ?, ?) "
                "ON CONFLICT (owner, pattern) DO UPDATE SET list = excluded.list, stamp = excluded.stamp",
                [(*map(str, each), random.getrandbits(32)) for each in new],
            )

    def hand_over(self, owner: str, heir: str) -> None:
        entries = [each for each in self.all() if each.owner == owner]
        self.exchange(entries, [each._replace(owner=heir) for each in entries])

    def erase(self, owner: str) -> None:
        self._database.query("DELETE FROM listed_senders WHERE owner = ?", [owner])
