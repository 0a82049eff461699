"""Where the latest mail of each thread, sender and mailing list went. Exact, where the evidence is hashed and slow."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from xxhash import xxh3_64_intdigest

from mailfilter.mail.extract import Extract
from mailfilter.sorter.views import list_id

MAX_TRAILS = 20_000
LENGTH = 6

_COLUMNS = 1024  # A mark on a trail is a lesson's number times this, plus its column.

T = TypeVar("T")


class Streak(NamedTuple):
    """The latest `length` messages of some kind all went to `column`."""

    column: int = -1
    length: int = 0
    left: int = -1  # The column that all those before them went to, if there is one.


class Streaks(NamedTuple):
    thread: Streak = Streak()
    sender: Streak = Streak()  # Outside mailing lists.
    list: Streak = Streak()


class Trails:
    def __init__(self, state: dict[int, list[int]] | None = None) -> None:
        self.marks = state or {}  # By key, oldest first. The trail used last comes last.

    def columns(self, names: Iterable[str]) -> list[int]:
        """Of the first name that has a trail, oldest first."""
        return [mark % _COLUMNS for mark in next(filter(None, map(self.marks.get, map(_key, names))), [])]

    def latest_lesson(self, name: str) -> int:
        return self.marks[_key(name)][-1] // _COLUMNS

    def streaks(self, extract: Extract) -> Streaks:
        thread, source = (_streak_of(self.columns(names)) for names in (ancestors(extract), source_of(extract)))
        return Streaks(thread, list=source) if list_id(extract) else Streaks(thread, sender=source)

    def add(self, names: Iterable[str], number: int, column: int) -> None:
        for key in map(_key, names):
            keep_latest(self.marks, key, [*self.marks.get(key, ()), number * _COLUMNS + column][-LENGTH:], MAX_TRAILS)

    def remove(self, names: Iterable[str], number: int) -> None:
        for key in map(_key, names):
            if rest := [mark for mark in self.marks.get(key, ()) if mark // _COLUMNS != number]:
                self.marks[key] = rest
            else:
                self.marks.pop(key, None)


def source_of(extract: Extract) -> list[str]:
    """Its mailing list, or else its sender. Empty if it has neither."""
    return [name] if (name := list_id(extract) or extract.sender) else []


def ancestors(extract: Extract) -> list[str]:
    """The ids of the messages that it replies to, nearest first."""
    return extract.message_ids("references", "in-reply-to")[::-1]


def trail_names(extract: Extract) -> list[str]:
    """By which later mail finds it: its id, that of its thread's first message, and its source."""
    return [*extract.message_ids("message-id")[:1], *ancestors(extract)[-1:], *source_of(extract)]


def keep_latest(entries: dict[int, T], key: int, value: T, limit: int) -> None:
    """Set an entry, and forget the oldest if there are too many."""
    entries.pop(key, None)
    entries[key] = value
    if len(entries) > limit:
        del entries[next(iter(entries))]


def _key(name: str) -> int:
    return xxh3_64_intdigest(name.encode())


def _streak_of(columns: Sequence[int]) -> Streak:
    if not columns:
        return Streak()
    before, column = list(columns), columns[-1]
    while before and before[-1] == column:
        before.pop()
    return Streak(column, len(columns) - len(before), before[0] if len(set(before)) == 1 else -1)
