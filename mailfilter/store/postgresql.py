"""The shared database. A lost connection is made again by the next statement outside a transaction.

No statement is ever repeated, and none waits for ever: TCP finds a dead network, and a deadline a frozen server.
"""

import os
import re
import select
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import count
from typing import Any, ClassVar, Self

import psycopg
from psycopg.abc import RV, Buffer, PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import NumericBinaryLoader
from psycopg.types.string import StrDumperUnknown

from mailfilter.config.address import Address
from mailfilter.errors import ConfigError, StoreError
from mailfilter.store.database import Database, Row

PATIENCE_SECONDS = 20.0  # For one statement or batch.
MIGRATION_SECONDS = 3600.0
IDLE_TRANSACTION_SECONDS = 10  # After this the server frees the row locks of a node that has gone silent.
RETRY_SECONDS = 0.5  # Callers who queued behind a failed connection share its error, and do not each wait again.
OLDEST_SERVER = 14  # For idle_session_timeout.

_CONNECTION_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "3",
    "keepalives_interval": "1",
    "tcp_user_timeout": "6000",
    "fallback_application_name": "mailfilter",
}


class _Connection(psycopg.Connection[Row]):
    patience = PATIENCE_SECONDS

    @classmethod
    def opened(cls, parameters: dict[str, Any], patience: float) -> Self:
        connection = cls.connect(**parameters, autocommit=True, client_encoding="utf8")
        connection.patience = patience
        return connection

    def backend(self) -> int:
        """The server process that answers now."""
        return int(self.execute("SELECT pg_backend_pid()").fetchall()[0][0])

    def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        started = time.monotonic()
        try:
            return super().wait(gen, interval, self.patience)
        except Exception:
            if time.monotonic() - started < self.patience:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError(f"no answer in {self.patience:.0f} s") from None

    def has_hung_up(self) -> bool:
        """Between statements, a server speaks only to say goodbye."""
        if self.closed:
            return True
        poll = select.poll()
        poll.register(self.fileno(), select.POLLIN)
        return bool(poll.poll(0))


class _TextWithoutNul(StrDumperUnknown):
    """A subject can hold NUL, which PostgreSQL's text cannot."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class _PlainNumber(NumericBinaryLoader):
    """sum() and avg() give int and float, as in SQLite."""

    def load(self, data: Buffer) -> Any:
        number = super().load(data)
        return int(number) if number.as_tuple().exponent == 0 else float(number)


class PostgresqlSession:
    """One connection, for one thread at a time. It raises StoreError, and is of no use once it has ended."""

    def __init__(self, url: str, patience: float, **settings: str) -> None:
        parameters = _connection_parameters(url)
        self._place = f"{parameters.get('host', 'localhost')}/{parameters.get('dbname', '')}"
        connect = partial(_Connection.opened, parameters, patience)
        with self._translating():
            self._connection = connect()
        self._connection.adapters.register_dumper(str, _TextWithoutNul)
        self._connection.adapters.register_loader("numeric", _PlainNumber)
        try:
            self._check_server()
            self._check_pooling(connect)
            # The server gives up a little before we do, which keeps the connection.
            self._apply({"statement_timeout": f"{patience * 900:.0f}ms", **settings})
        except BaseException:
            self.close()
            raise

    def has_ended(self) -> bool:
        return self._connection.has_hung_up()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._translating(), psycopg.RawCursor(self._connection) as cursor:
            cursor.execute(_numbered(sql), parameters, binary=True)
            if sql == "COMMIT" and cursor.statusmessage != "COMMIT":
                raise psycopg.OperationalError("a statement failed, so its transaction was rolled back")
            return cursor.fetchall() if cursor.description else []

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._translating(), psycopg.RawCursor(self._connection) as cursor:
            cursor.executemany(_numbered(sql), rows)

    @contextmanager
    def migrating(self) -> Iterator[None]:
        """Inside a transaction."""
        self.query("SET LOCAL statement_timeout = 0")
        patience, self._connection.patience = self._connection.patience, MIGRATION_SECONDS
        try:
            yield
        finally:
            self._connection.patience = patience

    def close(self) -> None:
        self._connection.close()

    def _apply(self, settings: dict[str, str]) -> None:
        calls = ", ".join(["set_config(?, ?, false)"] * len(settings))
        self.query(f"SELECT {calls}", [part for setting in settings.items() for part in setting])

    def _check_server(self) -> None:
        info = self._connection.info
        if info.server_version < OLDEST_SERVER * 10_000:
            raise StoreError(f"PostgreSQL at {self._place} is too old: use version {OLDEST_SERVER} or later")
        if (encoding := info.parameter_status("server_encoding")) != "UTF8":
            raise StoreError(f"the database {self._place} is in {encoding}: create it with `createdb -E UTF8`")

    def _check_pooling(self, connect: Callable[[], _Connection]) -> None:
        """Locks belong to a server process. A pooler that shares processes would give one account to two nodes."""
        ours = self._connection
        with self._translating():
            if (first := ours.backend()) == ours.info.backend_pid:  # A pooler announces a number of its own.
                return
            with connect() as other:
                if ours.backend() == first and other.backend() != first and ours.backend() == first:
                    return
        raise StoreError(
            f"{self._place} is a pooler in transaction mode, where two nodes could work on one account: "
            "set its pool_mode to session, or point store.url at PostgreSQL itself"
        )

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            reason = " ".join((error.diag.message_primary or str(error)).split())  # The details would quote mail.
            raise StoreError(f"cannot use the PostgreSQL store at {self._place}: {reason}") from None


class Postgresql(Database):
    types: ClassVar = {"blob": "BYTEA", "serial_key": "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY"}
    begin = "BEGIN"
    begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, url: str, patience: float = PATIENCE_SECONDS) -> None:
        super().__init__()
        self._url = url
        self._patience = patience
        self._failure = ""
        self._retry_at = 0.0
        self._session = self._connect()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._lock:
            return self._current().query(sql, parameters)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._session.execute_many(sql, rows)

    def has_table(self, name: str) -> bool:
        return bool(
            self.query(
                "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ANY(current_schemas(false))", [name]
            )
        )

    def why_unwritable(self) -> str:
        is_read_only = self.query("SELECT current_setting('transaction_read_only')") == [("on",)]
        return "PostgreSQL is read-only, as a standby is: point store.url at the primary" if is_read_only else ""

    @contextmanager
    def consistent_read(self) -> Iterator[None]:
        with super().consistent_read():
            self.query("SET LOCAL idle_in_transaction_session_timeout = 0")  # It may wait on a pipe, and locks no row.
            yield

    @contextmanager
    def altering(self) -> Iterator[None]:
        with self.transaction():
            self.query(f"SELECT pg_advisory_xact_lock({lock_key('schema')})", [""])
            with self._session.migrating():  # A migration may index millions of rows.
                yield

    def close(self) -> None:
        with self._lock:
            self._session.close()

    def _current(self) -> PostgresqlSession:
        if not self._in_transaction and self._session.has_ended():
            self._session.close()
            if time.monotonic() < self._retry_at:
                raise StoreError(self._failure)
            try:
                self._session = self._connect()
            except StoreError as error:
                self._failure, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
                raise
        return self._session

    def _connect(self) -> PostgresqlSession:
        return PostgresqlSession(
            self._url, self._patience, idle_in_transaction_session_timeout=f"{IDLE_TRANSACTION_SECONDS}s"
        )


def lock_key(kind: str) -> str:
    """SQL for the number of the advisory lock whose name is a parameter. Stores in other schemas have their own."""
    return f"hashtextextended(concat('mailfilter/{kind}/', current_schema(), '/', ?::text), 0)"


def _connection_parameters(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):  # Its complaint would quote the password.
        raise ConfigError("store.url is not a valid PostgreSQL URL: check its options, and write % as %25") from None
    hosts = str(given.get("hostaddr") or given.get("host") or os.environ.get("PGHOST", "")).split(",")
    is_local = all(not host or host.startswith("/") or Address(host).is_local for host in hosts)
    # libpq's own default would send mail and the password to whoever answers.
    tls = {} if is_local or "PGSSLMODE" in os.environ else {"sslmode": "verify-full"}
    return _CONNECTION_DEFAULTS | tls | given


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    """Write each ? that is not in quotes as $1, $2 and so on."""
    numbers = count(1)
    return re.sub(r"'[^']*'|\?", lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql)
