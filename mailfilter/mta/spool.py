"""Where a message waits while we judge it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from mailfilter.mail.extract import READ_BYTES, Extract
from mailfilter.mail.headers import Edit, edit_header, holds_end_of_header
from mailfilter.mta.tagging import is_shadow, with_copies_renamed
from mailfilter.spam.scoring import Score

HEAD_BYTES = 1024 * 1024  # The start of a message, which waits in memory.
BLOCK_BYTES = 256 * 1024


class Content(NamedTuple):
    head: bytes  # Its first HEAD_BYTES or more, which edits refer to.
    whole: bytes  # As much as is ever read. Its text may lie behind any attachment.
    size: int
    scored: tuple[Extract, Score] | None = None  # If it was read together with others.


class Spool:
    """Holds the start of a message in memory, and the rest in a file that has no name."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self.fault: OSError | None = None
        self._head: list[bytes] = []
        self._file = tempfile.SpooledTemporaryFile(max_size=1)  # noqa: SIM115 (opened at its first write)

    def write(self, block: bytes) -> None:
        """Never fails, because the client must be heard out before it can be refused."""
        if self.size < HEAD_BYTES:
            self._head.append(block)
        elif self.size <= self.limit and not self.fault:
            try:
                self._file.write(block)
                self._file.flush()
            except OSError as error:
                self.fault = error
                self.close()  # What it could not write would fail every read.
                self._file = tempfile.SpooledTemporaryFile()  # noqa: SIM115 (stays empty)
        self.size += len(block)

    def head(self) -> bytes:
        return next(self._header_blocks())

    def content(self) -> Content:
        head = self.head()
        return Content(head, head + self._file.read(READ_BYTES), self.size)

    def blocks(self, edits: Sequence[Edit] | None) -> Iterator[bytes]:
        """The whole message: with `edits` made to its head and later copies of our fields renamed, or as it came."""
        header = self._header_blocks()
        if edits is None:
            yield from header
        else:
            yield edit_header(next(header), edits)
            yield from header if is_shadow(edits) else map(with_copies_renamed, header)
        yield from iter(partial(self._file.read, BLOCK_BYTES), b"")

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _header_blocks(self) -> Iterator[bytes]:
        """The head, and as many more blocks as the header fills. None of them ends within a line of the header."""
        self._file.seek(0)
        block = b"".join(self._head)
        while 0 < len(block) < self.size and not holds_end_of_header(block):
            block += self._file.readline()
            if holds_end_of_header(block):
                break
            yield block
            block = self._file.read(BLOCK_BYTES)
        yield block
