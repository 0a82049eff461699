"""What a backup carries, and how it is written."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import BinaryIO

import msgspec
import zstandard
from xxhash import xxh3_128

from mailfilter import __version__
from mailfilter.store import schema
from mailfilter.store.database import Database, Row, placeholders
from mailfilter.store.schema import Table, current_format

LESSONS, IMAP = "lessons", "IMAP state"
PARTS = {  # Of the tables that are neither lessons nor IMAP state.
    "history": "history",
    "tallies": "history",
    "listed_senders": "allow and block lists",
    "maildir_files": "Maildir state",
}
LEFT_BEHIND = {"clock", "health", "roster", "self_tests", "web_tokens"}
PAGE = 1000


class Header(msgspec.Struct, tag="mailfilter-backup"):
    format: int
    release: str
    created: str


class TableStart(msgspec.Struct, tag="table"):
    name: str
    columns: list[str]


class End(msgspec.Struct, tag="end"):
    rows: dict[str, int]
    checksum: str  # XXH3-128 of all the lines before this one.


def carried_tables(number: int = 0) -> dict[str, Table]:
    """Of that format or the current one. A serial key is left out: the order of the rows says as much."""
    return {
        name: table._replace(types={column: kind for column, kind in table.types.items() if column != table.serial})
        for name, table in schema.tables(number).items()
        if name not in LEFT_BEHIND
    }


def part_of(table: str) -> str:
    return IMAP if table.startswith("imap_") else PARTS.get(table, LESSONS)


def pages(database: Database, table: Table) -> Iterator[list[Row]]:
    key, width = ", ".join(table.key), len(table.key)
    select = f"SELECT {key}, {table.columns} FROM {table.name}"
    size = 1 if table.name == "snapshots" else PAGE  # One snapshot can take megabytes.
    rows = database.query(f"{select} ORDER BY {key} LIMIT {size}")
    while rows:
        yield [row[width:] for row in rows]
        after = f"({key}) > ({placeholders(table.key)})"
        rows = database.query(f"{select} WHERE {after} ORDER BY {key} LIMIT {size}", rows[-1][:width])


def write_backup(database: Database, file: BinaryIO, progress: Callable[[int], object]) -> dict[str, int]:
    """Of one moment, while others go on writing to the store. Returns the number of rows written, by table."""
    encode, checksum = msgspec.json.Encoder().encode_lines, xxh3_128()
    tables = carried_tables()
    written = dict.fromkeys(tables, 0)
    with zstandard.ZstdCompressor(level=1).stream_writer(file, closefd=False) as stream, database.consistent_read():

        def write(lines: bytes) -> None:
            checksum.update(lines)
            stream.write(lines)

        write(encode([Header(current_format(), __version__, datetime.now(UTC).isoformat(timespec="seconds"))]))
        for table in tables.values():
            write(encode([TableStart(table.name, list(table.types))]))
            for rows in pages(database, table):
                write(encode(rows))
                written[table.name] += len(rows)
                progress(len(rows))
        write(encode([End(written, checksum.hexdigest())]))
    return written
