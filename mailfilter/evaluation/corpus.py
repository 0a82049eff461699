"""Labelled mail, from an index or from a user's own sources. What cannot be read raises InputError.

Each message is parsed once and its extract waits in a nameless temporary file, so any order costs little memory.
"""

import os
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mailfilter.errors import InputError
from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract, extract
from mailfilter.mail.sources import Files, chunks, read_message_file, was_in_gmails_spam
from mailfilter.store.packing import pack_extract, unpack_extract

SPAM_LABELS = frozenset({Label.HAM.value, Label.SPAM.value})
MAX_INDEX_LINE = 8192


class Example(NamedTuple):
    name: str
    label: str
    offset: int
    length: int


class IndexLine(NamedTuple):
    number: int
    label: str
    path: str


class Corpus:
    def __init__(self) -> None:
        self.examples: list[Example] = []
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def close(self) -> None:
        self._spool.close()

    @cached_property
    def is_of_folders(self) -> bool:
        """Once all has been added."""
        return any(example.label not in SPAM_LABELS for example in self.examples)

    def extract(self, example: Example) -> Extract:
        return unpack_extract(os.pread(self._spool.fileno(), example.length, example.offset))

    def add_index(self, index: Path) -> None:
        for number, label, path in read_index(index):
            try:
                message = read_message_file(str(index.parent / path))
            except InputError as error:
                raise InputError(f"{index}, line {number}: {error}") from error
            self._add(path, label, extract(message))

    def add_sources(self, sources: Mapping[Label, Sequence[str]]) -> None:
        """Copies count once, and all is shuffled: Junk holds weeks of mail where an archive holds years."""
        seen: dict[str, tuple[Label, str]] = {}
        for label, paths in sources.items():
            for name, message in _named_messages(paths):
                found = extract(message)
                if label is Label.HAM and was_in_gmails_spam(found):
                    continue
                if found.key not in seen:
                    seen[found.key] = label, name
                    self._add(name, label.value, found)
                elif seen[found.key][0] is not label:
                    raise InputError(f"{seen[found.key][1]} and {name} are one message, given as both ham and spam")
            if not self.examples or self.examples[-1].label != label:
                raise InputError(f"found no {label} in {', '.join(paths)}")
        random.Random(0).shuffle(self.examples)

    def _add(self, name: str, label: str, found: Extract) -> None:
        packed = pack_extract(found)
        self.examples.append(Example(name, label, self._spool.tell(), len(packed)))
        self._spool.write(packed)


def read_index(index: Path) -> list[IndexLine]:
    """Lines of `LABEL PATH`. A tab between the two lets a label hold spaces."""
    lines = []
    for number, line in _numbered_lines(index):
        fields = line.split("\t" if "\t" in line else None, 1)
        if len(fields) != 2 or "\0" in line or line.startswith(("From ", "From: ")):
            raise InputError(
                f"{index}, line {number}: expected LABEL PATH, found {line[:60]!r}; for mail, use --ham and --spam"
            )
        label, path = fields[0].strip(), fields[1].strip()
        lines.append(IndexLine(number, label.lower() if label.lower() in SPAM_LABELS else label, path))
    if not lines:
        raise InputError(f"{index} lists no messages: it needs lines of LABEL PATH")
    labels = {line.label for line in lines}
    if labels > SPAM_LABELS:
        odd = next(line for line in lines if line.label not in SPAM_LABELS)
        raise InputError(f"{index}, line {odd.number}: the label {odd.label!r} is neither ham nor spam")
    return lines


def _numbered_lines(index: Path) -> Iterator[tuple[int, str]]:
    try:
        with index.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_INDEX_LINE), ""), 1):
                if len(line) == MAX_INDEX_LINE:
                    raise InputError(f"{index}, line {number}: longer than {MAX_INDEX_LINE} characters")
                if (line := line.strip()) and not line.startswith("#"):
                    yield number, line
    except IsADirectoryError as error:
        raise InputError(f"{index} is a folder, not an index: for mail, use --ham and --spam") from error
    except OSError as error:
        raise InputError(f"cannot read {index}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{index} is not UTF-8 text: save the index as UTF-8") from error


def _named_messages(sources: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    counts: Counter[str] = Counter()
    for source in sources:
        for chunk in chunks(source):
            if isinstance(chunk, Files):
                yield from zip(chunk.paths, chunk.read(), strict=True)
                continue
            for message in chunk.read():
                counts[chunk.path] += 1
                yield f"{chunk.path}:{counts[chunk.path]}", message
