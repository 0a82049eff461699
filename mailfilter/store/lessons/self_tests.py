"""How each model has lately done when it was tested on its own lessons."""

import time
from typing import NamedTuple

from mailfilter.store.database import Database

KEPT_SECONDS = 7 * 86400


class Tested(NamedTuple):
    at: float  # When it last had this result.
    caught: int  # Percent of the spam.
    junked: int  # Percent of the good mail.


def recent_tests(database: Database, model: str) -> list[Tested]:
    """Oldest first."""
    sql = "SELECT at, caught, junked FROM self_tests WHERE model = ? AND at > ? ORDER BY at"
    return [Tested(*row) for row in database.query(sql, [model, time.time() - KEPT_SECONDS])]


def note_test(database: Database, model: str, caught: int, junked: int) -> None:
    with database.transaction():
        now, latest = time.time(), recent_tests(database, model)[-1:]
        repeated = latest[0].at if latest and latest[0][1:] == (caught, junked) else 0
        sql = "DELETE FROM self_tests WHERE (model = ? AND at = ?) OR at < ?"
        database.query(sql, [model, repeated, now - KEPT_SECONDS])
        database.query(
            "INSERT INTO self_tests VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", [model, now, caught, junked]
        )
