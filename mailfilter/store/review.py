"""The mail that waits for the user's look: decisions on mail in a mailbox that nothing has followed."""

from enum import StrEnum
from typing import Any, NamedTuple

from mailfilter.store.database import Database
from mailfilter.store.history import COLUMNS, STANDS, Entry, matching
from mailfilter.store.searching import Search

MOST_COUNTED = 1000


class ReviewList(StrEnum):
    JUNKED = "junked"
    UNSURE = "unsure"
    POSSIBLY_GOOD = "possibly-good"
    TRIAL = "trial"


class _Definition(NamedTuple):
    condition: str
    order: str


_LISTS = {
    ReviewList.JUNKED: _Definition("action IN ('junked', 'tagged')", "score, id"),
    ReviewList.UNSURE: _Definition("verdict = 'unsure' AND action IN ('kept', 'set-aside')", "id DESC"),
    ReviewList.POSSIBLY_GOOD: _Definition("action = 'possibly-good'", "score, id"),
    ReviewList.TRIAL: _Definition("action = 'trial' AND (verdict = 'spam' OR folder IS NOT NULL)", "id DESC"),
}

# Each list has an index that holds all that is tested, since the rows themselves are large.
TABLES = "".join(
    f"CREATE INDEX history_{name.name.lower()} ON history ({order}, account, key, at, words) "
    f"WHERE in_mailbox = 1 AND {condition};"
    for name, (condition, order) in _LISTS.items()
)

# History tells of an answer only once its move is made.
_IS_ANSWERED = (
    "EXISTS (SELECT 1 FROM imap_requests AS asked WHERE asked.account = history.account AND asked.key = history.key "
    "AND asked.state != 'done' AND asked.stamp = '' AND asked.asked_at > history.at)"
)


class Review:
    """Of one account, or of all if that is the empty name."""

    def __init__(self, database: Database, account: str) -> None:
        self._database = database
        self._account = account

    def entries(self, name: ReviewList, search: Search, limit: int, skip: int = 0) -> list[Entry]:
        """Junk comes with the likeliest mistakes first, and the rest with the newest."""
        ids, parameters = self._ids(name, search)
        sql = f"SELECT {COLUMNS} FROM history WHERE id IN ({ids} LIMIT ? OFFSET ?) ORDER BY {_LISTS[name].order}"
        return [Entry(*row) for row in self._database.query(sql, [*parameters, limit, skip])]

    def count(self, name: ReviewList) -> int:
        """Up to MOST_COUNTED."""
        ids, parameters = self._ids(name, Search())
        return int(self._database.query(f"SELECT count(*) FROM ({ids} LIMIT {MOST_COUNTED}) AS few", parameters)[0][0])

    def _ids(self, name: ReviewList, search: Search) -> tuple[str, list[Any]]:
        (condition, order), (wanted, parameters) = _LISTS[name], matching(search, self._account)
        tests = f"{condition} AND {wanted} AND {STANDS} AND NOT {_IS_ANSWERED}"
        return f"SELECT id FROM history WHERE {tests} ORDER BY {order}", parameters
