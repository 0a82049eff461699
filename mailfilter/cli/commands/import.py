"""`import`: reads a backup into the store."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from mailfilter.cli.commands.export import refuse_model, row_progress
from mailfilter.cli.environment import open_state, read_config
from mailfilter.errors import InputError
from mailfilter.status.wording import counted
from mailfilter.store.backup.importing import copy_backup, unpack_backup
from mailfilter.store.sqlite.plain_database import Sqlite


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a backup, or - for standard input")
    parser.add_argument(
        "--replace", action="store_true", help="give up what this store holds, where the backup has its own"
    )


def run(args: Namespace) -> None:
    refuse_model(args)
    config = read_config(args)
    with closing(Sqlite()) as backup:
        try:
            is_piped = args.file == "-"
            with open(0 if is_piped else args.file, "rb", closefd=not is_piped) as file, row_progress() as progress:
                unpack_backup(file, backup, progress.update)
        except OSError as error:
            raise InputError(f"cannot read {args.file}: {error.strerror}") from None
        with open_state(args, config) as store:
            # The claims also keep any watcher from starting meanwhile.
            is_watched = not all(store.claims.acquire(account.name) for account in config.account)
            imported = copy_backup(store, backup, replace=args.replace, is_watched=is_watched)
    print(f"Imported what {counted(imported.lessons, 'message')} taught.")
    if imported.left_out:
        print(f"This store keeps its own {' and '.join(sorted(imported.left_out))}.")
