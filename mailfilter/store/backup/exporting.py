"""Writes a backup of one moment, without holding up those who write to the store meanwhile."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import BinaryIO

import msgspec
import zstandard
from xxhash import xxh3_128

from mailfilter import __version__
from mailfilter.store.backup.file_format import End, Header, TableStart, carried_tables, pages
from mailfilter.store.database import Database
from mailfilter.store.schema import current_format


def write_backup(database: Database, file: BinaryIO, progress: Callable[[int], object]) -> dict[str, int]:
    """Returns the number of rows written, by table."""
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
