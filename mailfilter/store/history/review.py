"""The mail that waits for the user's look, and the mistakes that they have found."""

from collections.abc import Container
from enum import StrEnum
from typing import Any, NamedTuple

from mailfilter.lesson import Origin
from mailfilter.store.database import Database
from mailfilter.store.history import AS_SPAM, COLUMNS, DECISIONS, Entry, matching
from mailfilter.store.searching import Search

MOST_COUNTED = 1000


class ReviewList(StrEnum):
    JUNKED = "junked"
    UNSURE = "unsure"
    POSSIBLY_GOOD = "possibly-good"
    TRIAL = "trial"


# The condition and the order of each. An index of the same condition holds all that is tested, since rows are large.
_LISTS = {
    ReviewList.JUNKED: ("in_mailbox = 1 AND action IN ('junked', 'tagged')", "score, id"),
    ReviewList.UNSURE: ("in_mailbox = 1 AND verdict = 'unsure' AND action IN ('kept', 'set-aside')", "id DESC"),
    ReviewList.POSSIBLY_GOOD: ("in_mailbox = 1 AND action = 'possibly-good'", "score, id"),
    ReviewList.TRIAL: ("action = 'trial' AND (verdict = 'spam' OR folder IS NOT NULL)", "id DESC"),
}

_CORRECTS = (
    "taken_back IS NULL AND (origin IN ('reported', 'rescued', 'doubted-reported', 'doubted-rescued') "
    "OR (origin = 'kept' AND label = 'spam'))"
)

# History tells of an answer only once its move is made.
_IS_ANSWERED = (
    "EXISTS (SELECT 1 FROM imap_requests AS asked WHERE asked.account = history.account AND asked.key = history.key "
    "AND asked.state != 'done' AND asked.stamp = '' AND asked.asked_at > history.at)"
)
_IS_LEARNED_AS_SPAM = (
    "EXISTS (SELECT 1 FROM lessons WHERE lessons.model = history.model AND lessons.key = history.key "
    "AND taken_back IS NULL AND label || '' = 'spam')"
)


class Mistake(NamedTuple):
    origin: str  # Of the lesson that shows it. Here "kept" means spam that we let through, and that was deleted unread.
    account: str  # If the decision is not on record, whoever taught the lesson.
    at: float  # Of the decision, or else of the lesson.
    is_on_record: bool = False
    was_unsure: bool = False
    score: float = 0  # 0 if a rule decided, which no threshold would change.


class Review:
    """Of one account, or of all if that is the empty name."""

    def __init__(self, database: Database, account: str) -> None:
        self._database = database
        self._account = account

    def entries(self, name: ReviewList, search: Search, limit: int, skip: int = 0) -> list[Entry]:
        """Junk comes with the likeliest mistakes first, and the rest with the newest."""
        ids, parameters = self._ids(name, search)
        sql = f"SELECT {COLUMNS} FROM history WHERE id IN ({ids} LIMIT ? OFFSET ?) ORDER BY {_LISTS[name][1]}"
        return [Entry(*row) for row in self._database.query(sql, [*parameters, limit, skip])]

    def count(self, name: ReviewList) -> int:
        """Up to MOST_COUNTED."""
        ids, parameters = self._ids(name, Search())
        return int(self._database.query(f"SELECT count(*) FROM ({ids} LIMIT {MOST_COUNTED}) AS few", parameters)[0][0])

    def mistakes(self, since: float, in_question: Container[str] = ()) -> list[Mistake]:
        """Lessons that stand and contradict the decision on their message. Not those with the keys `in_question`."""
        sql = (
            "SELECT lessons.model, lessons.key, origin, teacher, taught_at, account, at, action, reason, verdict, "
            "score FROM lessons LEFT JOIN history ON in_mailbox = 1 AND history.key = lessons.key "
            f"AND (history.model = lessons.model OR account = teacher) AND action IN {tuple(map(str, DECISIONS))} "
            f"WHERE {_CORRECTS} AND taught_at >= ? ORDER BY id"
        )
        latest = {
            (model, key): rest for model, key, *rest in self._database.query(sql, [since]) if key not in in_question
        }
        found = []
        for stored, teacher, taught_at, account, at, action, reason, verdict, score in latest.values():
            origin = Origin(stored).believed.value
            if action is None and origin != "kept":
                found.append(Mistake(origin, teacher, taught_at))
            elif action and at >= since and (origin == "rescued") == (action in AS_SPAM):
                was_unsure = verdict == "unsure" and reason != "untrained"
                found.append(Mistake(origin, account, at, True, was_unsure, score if reason == "score" else 0))
        return [each for each in found if self._account in ("", each.account)]

    def scores(self, name: ReviewList, since: float) -> list[float]:
        """Of what has come onto a list, answered or not. Of junk, only what another threshold could have spared."""
        wanted, parameters = matching(Search(since=since), self._account)
        scored = (
            "score < 0.9999 AND reason = 'score'"
            if name is ReviewList.JUNKED
            else "score > 0 AND reason != 'untrained'"
        )
        sql = f"SELECT score FROM history WHERE {_LISTS[name][0]} AND {wanted} AND {scored}"
        return [score for (score,) in self._database.query(sql, parameters)]

    def _ids(self, name: ReviewList, search: Search) -> tuple[str, list[Any]]:
        condition, order = _LISTS[name]
        wanted, parameters = matching(search._replace(is_latest=True), self._account)
        tests = f"{condition} AND {wanted} AND NOT {_IS_ANSWERED}"
        tests += f" AND NOT {_IS_LEARNED_AS_SPAM}" * (name is ReviewList.UNSURE)  # It was deleted unread.
        return f"SELECT id FROM history WHERE {tests} ORDER BY {order}", parameters
