"""`export`: writes a backup."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Never

from tqdm import tqdm

from mailfilter.cli.environment import open_state, read_config
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.private_files import replacing_privately
from mailfilter.status.wording import counted
from mailfilter.store.backup.exporting import write_backup
from mailfilter.store.backup.importing import is_backup
from mailfilter.store.sqlite.soundness import require_soundness


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the backup to write, or - for standard output")


def run(args: Namespace) -> None:
    refuse_model(args)
    if args.file == "-" and sys.stdout.isatty():
        raise UsageError("a backup is not text: name a file, or send it into a pipe")
    try:
        with open_state(args, read_config(args)) as store:
            require_soundness(store)  # Garbled values would be exported as they are.
            standing = sum(sum(store.lessons.counts(model).values()) for model in store.lessons.extents())
            if not standing and not store.history.totals():
                raise UsageError("this store is empty, so there is nothing to export: check --state-dir and --config")
            with _writing(args.file) as file, row_progress() as progress:
                exported = write_backup(store.database, file, progress.update)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MailfilterError(f"cannot write {args.file}: {error.strerror}") from None
    print(
        f"Exported what {counted(standing, 'message')} taught, and {counted(exported['history'], 'decision')}. "
        "The backup holds private mail.",
        file=sys.stderr,
    )


def refuse_model(args: Namespace) -> None:
    if args.model:
        raise UsageError("a backup holds every model: leave out --model")


def row_progress() -> "tqdm[Never]":
    return tqdm(unit=" rows", delay=1, leave=False, disable=None)


@contextmanager
def _writing(name: str) -> Iterator[BinaryIO]:
    path = Path(name)
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()  # Before it is called exported.
    elif path.exists() and not path.is_file():  # A pipe or a device is written to, never replaced.
        with path.open("wb") as stream:
            yield stream
    else:
        path.parent.stat()  # A missing folder may be a disk that is not mounted: do not make it.
        if path.exists() and path.stat().st_size and not is_backup(path):
            raise UsageError(f"{name} exists and is not a backup: choose another name")
        with replacing_privately(path.resolve()) as file:
            yield file
