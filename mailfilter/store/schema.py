"""Runs the migrations, which alone define the tables, for a new store as for an older one."""

from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

from mailfilter.errors import StoreError
from mailfilter.store import migrations
from mailfilter.store.database import Database, placeholders
from mailfilter.store.sqlite.plain_database import Sqlite

_TYPES = {"TEXT": str, "BLOB": bytes, "DOUBLE PRECISION": float, "INTEGER": int, "BIGINT": int}


class Table(NamedTuple):
    name: str
    types: dict[str, Any]  # By column.
    defaults: list[Any]
    key: list[str]
    serial: str | None  # The key, if the database hands it out.

    @property
    def columns(self) -> str:
        return ", ".join(self.types)

    @property
    def insert(self) -> str:
        return f"INSERT INTO {self.name} ({self.columns}) VALUES ({placeholders(list(self.types))})"

    @property
    def select(self) -> str:
        return f"SELECT {self.columns} FROM {self.name} NOT INDEXED"


def current_format() -> int:
    return len(migrations.FORMATS)


def format_of(database: Database) -> int:
    """0 for a store without one. Raises StoreError if it is a later release's."""
    versions = database.query("SELECT version FROM store_format") if database.has_table("store_format") else []
    found = versions[0][0] if versions and isinstance(versions[0][0], int) else 0
    if found > (current := current_format()):
        raise StoreError(f"the store has format {found} and this release reads up to {current}: upgrade mailfilter")
    return max(found, 0)


def create(database: Database, number: int) -> None:
    """The tables of that format, in an empty database."""
    database.query("CREATE TABLE IF NOT EXISTS store_format (version INTEGER NOT NULL)")
    for steps in migrations.FORMATS[:number]:
        migrations.run(database, steps)
    database.query("INSERT INTO store_format VALUES (?)", [number])


def prepare(database: Database, number: int = 0) -> None:
    """Bring it up to that format, or else to the current one."""
    number = number or current_format()
    if format_of(database) >= number:
        return
    with database.altering():
        if not (found := format_of(database)):  # Another process may have been first.
            create(database, number)
        elif found < number:
            for steps in migrations.FORMATS[found:number]:
                migrations.run(database, steps)
            database.query("UPDATE store_format SET version = ?", [number])


@cache
def tables(number: int = 0) -> dict[str, Table]:
    """Of that format or the current one, as SQLite describes them. store_format is not among them."""
    with closing(Sqlite()) as scratch:
        for pragma in ("temp_store=MEMORY", "journal_mode=MEMORY"):  # The disk may be full.
            scratch.query(f"PRAGMA {pragma}")
        create(scratch, number or current_format())
        names = scratch.query("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'store_format'")
        return {name: _described(scratch, name) for (name,) in names}


def _described(database: Database, name: str) -> Table:
    columns = database.query('SELECT name, type, "notnull" OR pk, dflt_value FROM pragma_table_info(?)', [name])
    types = {column: _TYPES[kind] if is_required else _TYPES[kind] | None for column, kind, is_required, _ in columns}
    [defaults] = database.query(f"SELECT {', '.join(default or 'NULL' for *_, default in columns)}")
    key = database.query("SELECT name, type FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name])
    serial = key[0][0] if [kind for _, kind in key] == ["INTEGER"] else None
    return Table(name, types, list(defaults), [column for column, _ in key], serial)
