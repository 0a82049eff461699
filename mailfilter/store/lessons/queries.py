"""Searches of the lesson log: by time, by words, by teacher, and in sum."""

from typing import NamedTuple

from mailfilter.store.database import Database, Row
from mailfilter.store.lessons import IS_DOUBTED, replaced_lessons
from mailfilter.store.searching import Search, folded, searchable

_STANDING = "FROM lessons WHERE taken_back IS NULL AND model = ?"


class Teaching(NamedTuple):
    """What a lesson says, apart from the message."""

    label: str
    origin: str
    folder: str | None
    taught_at: float
    teacher: str = ""


class Taught(NamedTuple):
    model: str
    key: str
    teaching: Teaching
    earlier: list[Teaching]  # What this lesson replaced, newest first.


def search_lessons(database: Database, model: str, search: Search, limit: int = 2**31) -> list[Taught]:
    """Standing lessons, newest first. One that was pooled is found in its user's layer alone."""
    condition, parameters = search._replace(model="", recipient="").as_sql("taught_at")
    newest = "ORDER BY taught_at DESC, number DESC"
    numbers = f"SELECT number {_STANDING} AND substr(origin, 1, 6) != 'pooled' AND {condition} {newest} LIMIT ?"
    return _taught(database, f"model = ? AND number IN ({numbers}) {newest}", [model, model, *parameters, limit])


def lessons_by_key(database: Database, start: str) -> list[Row]:
    """The model, key and extract of each standing lesson whose key starts so."""
    condition, parameters = Search(key=start).as_sql("taught_at")
    wanted = f"taken_back IS NULL AND model IN (SELECT name FROM models) AND {condition}"
    return database.query(f"SELECT model, key, extract FROM lessons WHERE {wanted}", parameters)


def doubted_lessons(database: Database, since: float, model: str = "") -> list[Taught]:
    """Newest first: of that model, or of all."""
    condition = f"taken_back IS NULL AND {IS_DOUBTED} AND taught_at >= ? AND ? IN ('', model) ORDER BY taught_at DESC"
    return _taught(database, condition, [since, model])


def _taught(database: Database, condition: str, parameters: list[object]) -> list[Taught]:
    sql = f"SELECT model, key, earlier, {', '.join(Teaching._fields)} FROM lessons WHERE {condition}"
    return [
        Taught(model, key, Teaching(*teaching), [Teaching(*each) for each in replaced_lessons(earlier)])
        for model, key, earlier, *teaching in database.query(sql, parameters)
    ]


def ham_and_spam(database: Database, model: str) -> set[tuple[str, str, str]]:
    """The key, label and origin of each such lesson."""
    return set(database.query(f"SELECT key, label, origin {_STANDING} AND label != 'sent'", [model]))


def taught_by(database: Database, model: str) -> dict[str, str]:
    """The teacher of each lesson, by key, in the log's order."""
    return dict(database.query(f"SELECT key, teacher {_STANDING} ORDER BY number", [model]))


def logs_taught_by(database: Database, teacher: str) -> list[str]:
    return [model for (model,) in database.query("SELECT DISTINCT model FROM lessons WHERE teacher = ?", [teacher])]


def folder_counts(database: Database, model: str) -> dict[str, int]:
    sql = f"SELECT folder, count(*) {_STANDING} AND label = 'ham' AND folder IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1"
    return dict(database.query(sql, [model]))


def sent_by(database: Database, model: str, address: str) -> list[str]:
    """The keys of the lessons from mail that this address sent."""
    rows = database.query(f"SELECT key, words {_STANDING} AND label = 'sent'", [model])
    return [key for key, words in rows if f"{folded(words)} ".startswith(searchable(key, address, "") + " ")]
