"""A plain SQLite connection: to a scratch database, to a copy of the store, or to the store for reading."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from mailfilter.errors import StoreError
from mailfilter.store.database import Database, Row

BUSY_SECONDS = 30
PAGE_BYTES = 16384


class DamageError(StoreError):
    @classmethod
    def of(cls, name: str) -> "DamageError":
        return cls(f"{name} is damaged: `mailfilter repair` rebuilds it, and so does the daemon")


class Sqlite(Database):
    types: ClassVar = {"blob": "BLOB", "serial_key": "INTEGER PRIMARY KEY"}
    begin = "BEGIN IMMEDIATE"
    begin_reading = "BEGIN"

    def __init__(self, path: Path | None = None, options: str = "") -> None:
        """Without a path, a temporary database that leaves nothing behind. `options` are those of SQLite's URIs."""
        super().__init__()
        self.path = path
        self._name = f"the store {path}" if path else "a temporary file"
        with self._guarded():
            self._connect(options)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._guarded():
            return self._connection.execute(sql, parameters).fetchall()

    def stream(self, sql: str) -> Iterator[Row]:
        with self._guarded():
            yield from self._connection.execute(sql)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction(), self._guarded():
            self._connection.executemany(sql, rows)

    def has_table(self, name: str) -> bool:
        return bool(self.query("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    def copy_to(self, other: "Sqlite") -> None:
        """Page by page, damaged ones too."""
        with self._guarded():
            self._connection.backup(other._connection)

    def close(self) -> None:
        with self._guarded():
            self._connection.close()

    def _connect(self, options: str = "") -> None:
        uri = f"{self.path.absolute().as_uri()}?{options}" if self.path else ""
        self._connection = sqlite3.connect(uri, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        self._connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")  # Should it be new.

    def _on_damage(self) -> DamageError:
        return DamageError.of(self._name)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError, MemoryError, UnicodeDecodeError) as error:
                if _is_damage(error):
                    raise self._on_damage() from None  # Its text may quote mail.
                raise StoreError(f"cannot use {self._name}: {str(error) or 'out of memory'}") from error


def _is_damage(error: BaseException) -> bool:
    """A garbled length makes a row seem too big, and a garbled table name garbles SQLite's own message."""
    return (
        getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_TOOBIG"))
        or str(error).startswith(("Could not decode to UTF-8", "unsupported file format"))
        or isinstance(error, UnicodeDecodeError)
    )
