"""`import`: reads a backup into the store."""

import shutil
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mailfilter.cli.commands.export import refuse_model, row_progress
from mailfilter.cli.environment import open_state, read_config
from mailfilter.errors import InputError
from mailfilter.status.wording import counted
from mailfilter.store.backup.importing import read_backup
from mailfilter.store.layer_names import is_layer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a backup, or - for standard input")
    parser.add_argument(
        "--replace", action="store_true", help="give up what this store holds, where the backup has its own"
    )


def run(args: Namespace) -> None:
    refuse_model(args)
    config = read_config(args)
    try:
        with _reading(args.file) as file, open_state(args, config) as store, row_progress() as progress:
            # The claims also keep any watcher from starting meanwhile.
            is_watched = not all(store.claims.acquire(account.name) for account in config.account)
            imported = read_backup(store, file, progress.update, replace=args.replace, is_watched=is_watched)
    except OSError as error:
        raise InputError(f"cannot read {args.file}: {error.strerror}") from None
    layers = sum(map(is_layer, imported.models))
    logs = counted(len(imported.models) - layers, "model")
    if layers:
        logs += f" and {counted(layers, 'personal layer')}"
    print(f"Imported {counted(imported.lessons, 'lesson')} in {logs}.")
    if imported.left_out:
        print(f"This store keeps its own {' and '.join(sorted(imported.left_out))}.")


@contextmanager
def _reading(name: str) -> Iterator[BinaryIO]:
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as spool:  # The store is locked during an import, and must not wait for a pipe.
            shutil.copyfileobj(file, spool)
            spool.seek(0)
            yield spool
