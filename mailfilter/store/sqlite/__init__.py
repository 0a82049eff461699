"""The default database: one file in the state folder, readable by its owner alone.

Whoever meets damage leaves a mark beside the file, and from then on no process writes to it. A repair puts another
file in its place, which each process takes up at its next statement.
"""

import fcntl
import os
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from mailfilter.errors import StoreError
from mailfilter.private_files import locked
from mailfilter.store.database import Row
from mailfilter.store.sqlite.plain_database import PAGE_BYTES, DamageError, Sqlite

FILE_NAME = "mailfilter.db"
DAMAGE_MARK = "store-is-damaged"
WRITERS_LOCK = "writers.lock"  # Each write shares it, so that a repair can wait for those under way.
BACKUPS, SET_ASIDE, REPAIRED = "backups", "damaged-*", "repaired.db"
OLDEST_VERSION = (3, 35)  # For RETURNING.


class StoreFile(Sqlite):
    path: Path

    def __init__(self, state_dir: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            needed = ".".join(map(str, OLDEST_VERSION))
            raise StoreError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and the store needs {needed} or later: "
                "use a Python that brings its own, as uv's and conda's do"
            )
        self._folder, self._mark = state_dir, state_dir / DAMAGE_MARK
        self._inode = 0
        super().__init__(state_dir / FILE_NAME)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._guarded():
            if self._in_transaction or sql.startswith(("SELECT", "BEGIN")):
                self._follow_repair()
                return self._connection.execute(sql, parameters).fetchall()
            with self._writing():
                return self._connection.execute(sql, parameters).fetchall()

    def scrub(self, *, thoroughly: bool = False) -> None:
        if thoroughly:  # secure_delete misses the old copy of a row that once moved to another page.
            self.query("VACUUM")
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def why_unwritable(self) -> str:
        if self._mark.exists():
            return str(DamageError.of(self._name))
        try:
            with tempfile.TemporaryFile(dir=self._folder) as probe:
                probe.write(bytes(PAGE_BYTES))
        except OSError as error:
            return f"cannot write in {self._folder}: {error.strerror}"
        return "" if os.access(self.path, os.W_OK) else f"{self.path} is read-only"

    def close(self) -> None:
        """SQLite writes its log into the file when the last writer closes. An open reader stops that, if damaged."""
        with ExitStack() as reading:
            if self._mark.exists():
                with suppress(StoreError):
                    reading.enter_context(closing(Sqlite(self.path, "mode=ro"))).query("PRAGMA schema_version")
            super().close()

    def _connect(self, options: str = "") -> None:
        # When two switch a new database to WAL at once, SQLite fails one of them without waiting.
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._folder):
            finish_repair(self._folder)
            if not self.path.exists():
                self.path.touch(mode=0o600)
                self._mark.unlink(missing_ok=True)
            elif not self.path.stat().st_size and any(self._folder.glob(f"{BACKUPS}/*.db")):
                raise self._on_damage()  # SQLite takes an emptied file for a new one.
            with suppress(OSError):  # Now, so that a command run as root can hand it to the service in time.
                (self._folder / WRITERS_LOCK).touch(mode=0o600, exist_ok=False)
            super()._connect()
            self._inode = self.path.stat().st_ino
            # FULL: an intent must be on disk before the move that it announces.
            try:
                for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON"):
                    with self._guarded():
                        self._connection.execute(f"PRAGMA {pragma}")
            except StoreError:
                self._inode = 0
                self.close()
                raise

    def _follow_repair(self) -> None:
        with suppress(FileNotFoundError):  # A repair is between two renames, and the old file serves till then.
            if not self._in_transaction and self.path.stat().st_ino != self._inode:
                self._connection.close()  # SQLite leaves a file alone that has been moved.
                self._connect()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with ExitStack() as held:
            with self._guarded():
                held.enter_context(locked(self._folder / WRITERS_LOCK, fcntl.LOCK_SH))
                if self._mark.exists():
                    raise DamageError.of(self._name)
                self.path.stat()  # What is written to a deleted file would be lost without a word.
                self._follow_repair()
            yield

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._lock, ExitStack() as held:
            if begin == self.begin and not self._in_transaction:
                held.enter_context(self._writing())
            with super()._transaction(begin):
                yield

    def _on_damage(self) -> DamageError:
        with suppress(OSError):
            if self._inode in (0, self.path.stat().st_ino):  # Or a repair has replaced the file that we read.
                self._mark.touch()
        return DamageError.of(self._name)


def is_marked(state_dir: Path) -> bool:
    return (state_dir / DAMAGE_MARK).exists()


def finish_repair(state_dir: Path) -> None:
    """Exchange the damaged file for its repaired copy, however much of that is done. Under the folder's lock."""
    for repaired in state_dir.glob(f"{SET_ASIDE}/{REPAIRED}"):
        for ending in ("-wal", "-shm", ""):
            name = FILE_NAME + ending
            if (state_dir / name).exists():
                (state_dir / name).rename(repaired.with_name(name))
        repaired.rename(state_dir / FILE_NAME)
        (state_dir / DAMAGE_MARK).unlink(missing_ok=True)
