"""Where the latest mail of each thread, sender and mailing list went. Exact, where the evidence is hashed and slow."""

from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from mailfilter.mail.extract import Extract
from mailfilter.sorter.latest import keep_latest
from mailfilter.sorter.notices import sign_of_notice
from mailfilter.sorter.views import list_id

MAX_TRAILS = 20_000
LENGTH = 6

_COLUMNS = 1024  # A mark on a trail is a lesson's number times this, plus its column.


class Streak(NamedTuple):
    """The latest `length` messages of some kind all went to `column`."""

    column: int = -1
    length: int = 0
    left: int = -1  # The column that all those before them went to, if there is one.


_NONE = Streak()


class Streaks(NamedTuple):
    thread: Streak = _NONE
    sender: Streak = _NONE  # Outside mailing lists.
    list: Streak = _NONE


class StreakTable:
    def __init__(self, state: dict[int, list[int]] | None = None) -> None:
        self._streaks = state or {}  # Marks, oldest first. The trail used last comes last.

    def state(self) -> dict[int, list[int]]:
        return self._streaks

    def streaks(self, extract: Extract) -> Streaks:
        thread = _streak_of(next(filter(None, map(self._columns, ancestor_keys(extract))), ()))
        source = _streak_of(self.columns_of_source(extract))
        return Streaks(thread, list=source) if list_id(extract) else Streaks(thread, sender=source)

    def columns_of_source(self, extract: Extract) -> list[int]:
        """Where the latest mail of its list or sender went, oldest first."""
        return self._columns(source_key(extract))

    def add(self, number: int, extract: Extract, column: int) -> None:
        for key in _keys(extract):
            trail = [*self._streaks.get(key, ()), number * _COLUMNS + column]
            keep_latest(self._streaks, key, trail[-LENGTH:], MAX_TRAILS)

    def remove(self, number: int, extract: Extract) -> None:
        for key in _keys(extract):
            if rest := [mark for mark in self._streaks.get(key, ()) if mark // _COLUMNS != number]:
                self._streaks[key] = rest
            else:
                self._streaks.pop(key, None)

    def _columns(self, key: int) -> list[int]:
        return [mark % _COLUMNS for mark in self._streaks.get(key, ())]


def _streak_of(columns: Sequence[int]) -> Streak:
    """The columns are oldest first."""
    if not columns:
        return _NONE
    before, column = list(columns), columns[-1]
    while before and before[-1] == column:
        before.pop()
    return Streak(column, len(columns) - len(before), before[0] if len(set(before)) == 1 else -1)


def has_source(extract: Extract) -> bool:
    return bool(list_id(extract) or extract.sender)


def source_key(extract: Extract) -> int:
    """Of its mailing list, or else its sender."""
    return _key(list_id(extract) or extract.sender)


def notice_keys(extract: Extract) -> list[int]:
    """Of its source together with its sign of being a notice, if it has both."""
    sign = has_source(extract) and sign_of_notice(extract)
    return [_key(f"{source_key(extract)} {sign}")] if sign else []


def ancestor_keys(extract: Extract) -> list[int]:
    """Of the messages that it replies to, nearest first."""
    return [_key(found) for found in reversed(extract.message_ids("references", "in-reply-to"))]


def thread_keys(extract: Extract) -> list[int]:
    """Those by which replies will find it: its own, and that of the thread's first message, which may be no lesson."""
    return [*map(_key, extract.message_ids("message-id")[:1]), *ancestor_keys(extract)[-1:]]


def _keys(extract: Extract) -> list[int]:
    return thread_keys(extract) + ([source_key(extract)] if has_source(extract) else [])


def _key(name: str) -> int:
    return xxh3_64_intdigest(name.encode())
