"""Reads the rows of a damaged file page by page, so that a broken page costs none of those behind it.

SQLite does the reading: each page in turn is made the only page of a table in a scratch copy. Python's SQLite lacks
the shell's `.recover`, which works alike. The layouts are those of sqlite.org/fileformat2.html.
"""

import errno
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

from mailfilter.errors import StoreError
from mailfilter.store.database import Row
from mailfilter.store.sqlite.plain_database import PAGE_BYTES, DamageError, Sqlite

INTERIOR, LEAF = 5, 13  # The first byte of a table's page.
HEADER_BYTES = 100
PAGE_SIZES = (4096, 8192, 16384, 32768)
WIDEST_ROW = 40
ABSENT = b"no such column"


class DamagedCopy:
    """A scratch copy of a damaged file, with its log applied and a header that SQLite accepts."""

    def __init__(self, original: Path, folder: Path) -> None:
        self.path = folder / "scratch.db"
        with original.open("rb") as file:
            size = int.from_bytes(file.read(18)[16:])
        self._page_bytes = size if size in PAGE_SIZES else PAGE_BYTES
        self._first_page = self._page_of_schema(folder / "scratch-schema.db")
        try:
            with closing(Sqlite(original, "mode=ro")) as source, closing(Sqlite(self.path)) as copy:
                source.copy_to(copy)
        except StoreError:
            for ending in ("", "-wal"):
                self._copy_bytes(Path(f"{original}{ending}"), Path(f"{self.path}{ending}"))
        for _ in range(2):  # The log may bring another header.
            self._write(1, self._first_page[:HEADER_BYTES])
            with suppress(DamageError), closing(Sqlite(self.path)) as copy:
                copy.query("PRAGMA wal_checkpoint")

    def trees(self) -> dict[int, list[int]]:
        """The leaves under each topmost page of a table. A garbled page counts as a leaf."""
        kinds, children = {}, {}
        for number in range(2, self.path.stat().st_size // self._page_bytes + 1):
            kinds[number] = (page := self._read(number))[0]
            if page[0] == INTERIOR:
                children[number] = [int.from_bytes(page[at : at + 4]) for at in (*self._cells(page, 12), 8)]
        tops = {number for number, kind in kinds.items() if kind in (INTERIOR, LEAF)}.difference(*children.values())

        def leaves(number: int) -> list[int]:
            return (
                [leaf for child in children.pop(number) for leaf in leaves(child)] if number in children else [number]
            )

        return {top: leaves(top) for top in sorted(tops)}

    def records(self, number: int) -> Iterator[Row | None]:
        """The row number and values of each row on a page, and None for any loss. Spoils the copy's schema."""
        page, second = self._read(number), self._read(2)
        if page[0] != LEAF:
            yield None
            cells = list(takewhile(lambda at: 8 < at < self._page_bytes, self._cells(page, 8, most=True)))
        else:
            cells = self._cells(page, 8)
        self._write(1, self._first_page)
        self._write(2, struct.pack(">BHHHB", LEAF, 0, len(cells), 8 + 2 * len(cells), 0) + page[8:])
        found: list[Row | None] = [None] * len(cells)
        with closing(Sqlite(self.path, "immutable=1")) as reader:
            for place in range(len(cells)):
                with suppress(DamageError):
                    for row in reader.query("SELECT rowid, * FROM leaf LIMIT 1 OFFSET ?", [place]):
                        found[place] = tuple(takewhile(lambda value: value != ABSENT, row))
        self._write(2, second)
        yield from found

    def _cells(self, page: bytes, start: int, *, most: bool = False) -> list[int]:
        """Where each begins. With `most`, the page's own count is not believed."""
        count = min(int.from_bytes(b"\xff\xff" if most else page[3:5]), (self._page_bytes - start) // 6)
        return list(struct.unpack_from(f">{count}H", page, start))

    def _page_of_schema(self, path: Path) -> bytes:
        """It declares the table `leaf` on page 2, and leaves the number of pages to the size of the file."""
        columns = ", ".join(f"c{place} DEFAULT x'{ABSENT.hex()}'" for place in range(WIDEST_ROW))
        with closing(Sqlite(path)) as database:
            database.query(f"PRAGMA page_size = {self._page_bytes}")
            database.query(f"CREATE TABLE leaf ({columns})")
        page = path.read_bytes()[: self._page_bytes]
        return page[:28] + bytes(4) + page[32:]

    def _copy_bytes(self, source: Path, target: Path) -> None:
        """Zeros stand in for blocks that the disk cannot read."""
        with target.open("wb") as copy, suppress(FileNotFoundError), source.open("rb", buffering=0) as file:
            for offset in range(0, source.stat().st_size, self._page_bytes):
                try:
                    file.seek(offset)
                    block = file.read(self._page_bytes)
                except OSError as error:
                    if error.errno != errno.EIO:
                        raise
                    block = b""
                copy.write(block.ljust(self._page_bytes, b"\0"))

    def _read(self, number: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(number - 1, 0) * self._page_bytes)
            return file.read(self._page_bytes).ljust(self._page_bytes, b"\0")

    def _write(self, number: int, content: bytes) -> None:
        with self.path.open("r+b") as file:
            file.seek((number - 1) * self._page_bytes)
            file.write(content)
