"""How each account is doing, as its watcher last reported."""

import time
from typing import NamedTuple

from mailfilter.store.database import Database


class Health(NamedTuple):
    account: str
    at: float
    last_scan: float | None
    problem: str  # What is wrong and what to do about it; empty when all is well.


class HealthBoard:
    def __init__(self, database: Database) -> None:
        self._database = database

    def report(self, account: str, problem: str = "", *, despite: bool = False) -> None:
        """Report a finished scan, or the problem that prevented one, or a scan that finished `despite` a problem."""
        now = time.time()
        self._database.query(
            "INSERT INTO health VALUES (?, ?, ?, ?) ON CONFLICT (account) DO UPDATE SET at = excluded.at, "
            "last_scan = coalesce(excluded.last_scan, health.last_scan), problem = excluded.problem",
            [account, now, None if problem and not despite else now, problem],
        )

    def all(self) -> dict[str, Health]:
        return {row[0]: Health(*row) for row in self._database.query("SELECT * FROM health")}

    def erase(self, account: str) -> None:
        self._database.query("DELETE FROM health WHERE account = ?", [account])
