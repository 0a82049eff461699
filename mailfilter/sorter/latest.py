"""Dictionaries that forget their oldest entries, and that a snapshot can hold as they are."""

from typing import TypeVar

T = TypeVar("T")


def keep_latest(entries: dict[int, T], key: int, value: T, limit: int) -> None:
    entries.pop(key, None)
    entries[key] = value
    if len(entries) > limit:
        del entries[next(iter(entries))]
