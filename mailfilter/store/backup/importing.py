"""Reads a backup into a store, all or nothing, in a way that a running daemon can follow.

The file goes first into a scratch store of its own format, where the migrations bring it up to date.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec
import zstandard
from xxhash import xxh3_128

from mailfilter.errors import InputError, UsageError
from mailfilter.store import Store, schema
from mailfilter.store.backup.exporting import IMAP, LESSONS, End, Header, TableStart, carried_tables, pages, part_of
from mailfilter.store.database import Database, Row
from mailfilter.store.layer_names import is_layer, model_in
from mailfilter.store.lessons import Extent
from mailfilter.store.sqlite.plain_database import Sqlite
from mailfilter.store.sqlite.soundness import is_sound

MAX_LINE = 256 << 20  # Bytes. The longest line is a model's snapshot.
SQLITE_START = b"SQLite format 3"


class Imported(NamedTuple):
    lessons: int
    left_out: set[str]  # The parts of which this store has its own.


def unpack_backup(file: io.BufferedReader, scratch: Sqlite, progress: Callable[[int], object]) -> None:
    """Of `export`, or an automatic one. Raises InputError unless it is whole."""
    if file.peek().startswith(SQLITE_START):
        if not (isinstance(file.name, str) and is_sound(Path(file.name))):
            raise InputError("the backup is damaged, or not named as a file: nothing was imported")
        with closing(Sqlite(Path(file.name), "mode=ro")) as source:
            source.copy_to(scratch)
    else:
        _load(file, scratch, progress)
    schema.prepare(scratch)


def copy_backup(store: Store, backup: Database, *, replace: bool, is_watched: bool) -> Imported:
    """`is_watched` says that a daemon is at work on the store's accounts, whose state must then stay as it is."""
    tables, database = carried_tables(), store.database
    models = backup.query("SELECT name, head, horizon FROM models ORDER BY name")
    with store.transaction():
        others = [name for name in tables if part_of(name) != LESSONS]
        for name in others if replace and not is_watched else ():
            database.query(f"DELETE FROM {name}")
        in_use = _parts_in(database, others) | ({IMAP} if is_watched else set())
        for model, *extent in models:
            _make_way(store, model, Extent(*extent), replace)
        for name, table in tables.items():
            if name != "models" and part_of(name) not in in_use:
                for rows in pages(backup, table):
                    database.execute_many(table.insert, rows)
        lessons = sum(sum(store.lessons.counts(model).values()) for model, *_ in models)
    return Imported(lessons, in_use & _parts_in(backup, others))


def _parts_in(database: Database, tables: list[str]) -> set[str]:
    return {part_of(name) for name in tables if database.query(f"SELECT 1 FROM {name} LIMIT 1")}


def _make_way(store: Store, model: str, extent: Extent, replace: bool) -> None:
    if not replace and any(store.lessons.counts(model).values()):
        raise UsageError(f"the model {model!r} has lessons here already: add --replace to give them up")
    if replace and not is_layer(model):  # A backup names a model before its layers, which come back if it has them.
        for layer in [name for name in store.lessons.extents() if model_in(name) == model != name]:
            store.lessons.remove_layer(layer)
    was_used = store.lessons.extent(model).head > 0
    store.lessons.erase(model)
    if was_used:
        # The lessons keep their numbers, on which scores depend. A horizon beyond any position in the old log
        # tells every process that has the old model in memory to start again from the new snapshot.
        beyond = max(extent.head, store.lessons.extent(model).head)
        extent = Extent(beyond, beyond)
    store.database.query("UPDATE models SET head = ?, horizon = ? WHERE name = ?", [*extent, model])


def is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return _first_line(_unpacking(file))[1] is not None


def _unpacking(file: BinaryIO) -> BinaryIO:
    return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, closefd=False))


def _first_line(stream: BinaryIO) -> tuple[bytes, Header | None]:
    try:
        line = stream.readline(1000)
        return line, msgspec.json.decode(line, type=Header)
    except (zstandard.ZstdError, ValueError):
        return b"", None


def _load(file: BinaryIO, scratch: Sqlite, progress: Callable[[int], object]) -> None:
    stream, checksum = _unpacking(file), xxh3_128()
    line, header = _first_line(stream)

    def next_line() -> bytes:
        if not (line := stream.readline(MAX_LINE)).endswith(b"\n"):
            raise InputError("the backup is cut short: nothing was imported")
        return line

    def rows(decode: Callable[[bytes], Row]) -> Iterator[Row]:
        nonlocal line
        while (line := next_line()).startswith(b"["):
            checksum.update(line)
            progress(1)
            yield decode(line)

    if header is None or header.format < 1:
        raise InputError("this is not a backup: `import` reads what `mailfilter export` wrote")
    if header.format > (current := schema.current_format()):
        raise InputError(
            f"the backup has format {header.format} and this release reads up to {current}: upgrade mailfilter"
        )
    schema.create(scratch, header.format)
    if header.format == current:  # Only a migration would need the indexes.
        for (index,) in scratch.query("SELECT name FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"):
            scratch.query(f"DROP INDEX {index}")
    try:
        checksum.update(line)
        line = next_line()
        while isinstance(marker := msgspec.json.decode(line, type=TableStart | End), TableStart):
            checksum.update(line)
            table = carried_tables(header.format)[marker.name]
            table = table._replace(types={column: table.types[column] for column in marker.columns})
            row_type: Any = tuple.__class_getitem__(tuple(table.types.values()))
            scratch.execute_many(table.insert, rows(msgspec.json.Decoder(row_type).decode))
        if marker.checksum != checksum.hexdigest():
            raise ValueError("its checksum is wrong")
    except (zstandard.ZstdError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"the backup is damaged ({error}): nothing was imported") from None
