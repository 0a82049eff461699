"""Decisions and lessons as one list."""

import heapq
from collections.abc import Collection, Iterable

import msgspec

from mailfilter.mail.extract import Extract
from mailfilter.store import Store
from mailfilter.store.history import Entry
from mailfilter.store.layer_names import split_name
from mailfilter.store.lessons.queries import Taught, search_lessons
from mailfilter.store.packing import unpack_extract
from mailfilter.store.searching import Search

LEARNED = "learned"


class Event(msgspec.Struct):
    at: float
    action: str
    account: str | None  # A lesson belongs to a model alone.
    model: str
    key: str
    sender: str
    subject: str
    reason: str
    verdict: str | None  # For a lesson, its label.
    score: float | None
    folder: str | None
    extract: Extract | None
    queue_id: str = ""
    message_id: str = ""
    recipients: list[str] = []
    client: str = ""
    clues: list[tuple[str, float]] = []  # As they were when the message was judged.
    earlier: str = ""  # An earlier filter's verdict.
    user: str = ""  # Whose layer over the model it concerns.


def decisions(store: Store, search: Search, account: str, actions: Collection[str], limit: int) -> list[Event]:
    return [decision_event(entry) for entry in store.history.search(search, account, actions, limit)]


def lessons(store: Store, search: Search, models: Iterable[str], limit: int) -> list[Event]:
    found = (taught for model in models for taught in search_lessons(store.database, model, search, limit))
    newest = heapq.nlargest(limit, found, key=lambda taught: taught.teaching.taught_at)
    return [event for taught in newest if (event := lesson_event(store, taught))]


def lesson_event(store: Store, taught: Taught) -> Event | None:
    """None if the lesson has just been taken back."""
    model, key, (label, origin, folder, at, _), _ = taught
    if not (lesson := store.lessons.find(model, [key]).get(key)):
        return None
    mail = unpack_extract(lesson.extract)
    shared, user = split_name(model)
    return Event(
        at, LEARNED, None, shared, key, mail.sender, mail.subject, origin, label, None, folder, mail, user=user
    )


def decision_event(entry: Entry) -> Event:
    model, user = split_name(entry.model)
    unpacked = {
        "model": model,
        "user": user,
        "extract": entry.extract and unpack_extract(entry.extract),
        "recipients": entry.recipients.split(),
        "clues": msgspec.json.decode(entry.clues or "[]"),
    }
    return Event(**entry._asdict() | unpacked)
