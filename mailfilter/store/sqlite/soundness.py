"""Looks for damage: what SQLite can tell, and values that we cannot have written."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from mailfilter.lesson import Label
from mailfilter.store import Store, schema
from mailfilter.store.database import Row
from mailfilter.store.packing import is_whole
from mailfilter.store.schema import Table
from mailfilter.store.sender_lists import LOST, SenderList
from mailfilter.store.sqlite import DAMAGE_MARK, StoreFile
from mailfilter.store.sqlite.plain_database import DamageError, Sqlite

# A glance takes about a tenth of a second: it reads the values of a small store, and the pages of a middling one.
GLANCE_AT_VALUES, GLANCE_AT_PAGES = 4 << 20, 100 << 20

_VALUE_TESTS: dict[str, dict[str, Callable[[Any], bool]]] = {
    "lessons": {"extract": is_whole, "label": set(Label).__contains__, "origin": str.isprintable},
    "snapshots": {"state": is_whole},
    "history": {"extract": is_whole},
    "listed_senders": {"list": {*SenderList, LOST}.__contains__, "pattern": lambda pattern: "\0" not in pattern},
    "tallies": {"day": lambda day: day.replace("-", "").isdigit()},
}


def row_test(table: Table) -> Callable[[Row], bool]:
    types, tests = list(table.types.values()), _VALUE_TESTS.get(table.name, {})
    placed = [(place, tests[column]) for place, column in enumerate(table.types) if column in tests]
    return lambda row: all(map(isinstance, row, types)) and all(row[at] is None or test(row[at]) for at, test in placed)


def has_columns(database: Sqlite, table: Table) -> bool:
    columns = database.query("SELECT name FROM pragma_table_info(?)", [table.name])
    return table.types.keys() <= {name for (name,) in columns}


def has_sound_rows(database: Sqlite, table: Table) -> bool:
    """Raises DamageError where SQLite does."""
    return has_columns(database, table) and all(map(row_test(table), database.stream(table.select)))


def is_sound(path: Path, *, at_a_glance: bool = False) -> bool:
    size = path.stat().st_size if at_a_glance else 0
    with suppress(DamageError), closing(Sqlite(path, "mode=ro")) as database, database.consistent_read():
        if size > GLANCE_AT_VALUES:
            return size > GLANCE_AT_PAGES or database.query("PRAGMA quick_check(1)") == [("ok",)]
        if database.query("PRAGMA integrity_check(1)") == [("ok",)] and (number := schema.format_of(database)):
            return all(has_sound_rows(database, table) for table in schema.tables(number).values())
    return False


def examine(path: Path, *, at_a_glance: bool = False) -> bool:
    """Whether the store is sound. If not, it is marked, so that nothing writes to it."""
    inode = path.stat().st_ino
    if not (sound := is_sound(path, at_a_glance=at_a_glance)) and path.stat().st_ino == inode:
        path.with_name(DAMAGE_MARK).touch()
    return sound


def require_soundness(store: Store, *, at_a_glance: bool = False) -> None:
    if isinstance(file := store.database, StoreFile) and not examine(file.path, at_a_glance=at_a_glance):
        raise DamageError.of(f"the store {file.path}")
