"""One SQL connection, shared by threads. The store's logic is written once against this class.

Statements use `?` placeholders and SQL that both SQLite and PostgreSQL accept. Every failure is a StoreError.
PostgreSQL runs transactions side by side: one that reads and then writes must first lock a row, by updating it.
A connection that is lost during COMMIT leaves the outcome unknown, so read again before acting on a failure.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from typing import Any, ClassVar

from mailfilter.errors import StoreError

MAX_VALUES = 2000  # In one statement.

Row = tuple[Any, ...]


class Database(ABC):
    types: ClassVar[dict[str, str]]  # Fills in {blob} and {serial_key} in table definitions.
    begin: ClassVar[str]
    begin_reading: ClassVar[str]

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._in_transaction = False

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Run one statement, and return its rows if it has any."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def query_among(self, sql: str, parameters: Sequence[Any], values: Iterable[object]) -> list[Row]:
        """For any number of values, which take the place of the {} in `IN ({})`, after the other parameters."""
        rows, wanted = [], iter(dict.fromkeys(values))
        while some := list(islice(wanted, MAX_VALUES)):
            rows += self.query(sql.format(placeholders(some)), [*parameters, *some])
        return rows

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    def scrub(self, *, thoroughly: bool = False) -> None:  # noqa: B027
        """Drop what remains on disk of deleted rows, unless a server sees to that. `thoroughly` may rewrite it all."""

    def why_unwritable(self) -> str:
        """Empty if a write would succeed, as far as can be told without waiting for other writers."""
        return ""

    @abstractmethod
    def close(self) -> None: ...

    def altering(self) -> AbstractContextManager[None]:
        """A transaction beside which no other process creates or changes tables."""
        return self.transaction()

    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing. An inner transaction joins the outer one. Other threads wait, so do no network I/O inside."""
        return self._transaction(self.begin)

    def consistent_read(self) -> AbstractContextManager[None]:
        """Every query inside sees the store as the first one did, however long it takes. Other processes write on."""
        return self._transaction(self.begin_reading)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._lock:
            if self._in_transaction:
                yield
                return
            self.query(begin)
            self._in_transaction = True
            try:
                yield
                self.query("COMMIT")
            except BaseException:
                with suppress(StoreError):  # The failure may have ended the transaction already.
                    self.query("ROLLBACK")
                raise
            finally:
                self._in_transaction = False


def placeholders(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
