"""`repair`: builds a sound store from a damaged one, which is kept."""

import logging
from argparse import ArgumentParser, Namespace

from mailfilter.cli.environment import open_state, read_config, state_dir
from mailfilter.errors import UsageError
from mailfilter.mail.printable import printable
from mailfilter.status.attention import loss_notices
from mailfilter.store.sender_lists import SenderLists
from mailfilter.store.sqlite import FILE_NAME
from mailfilter.store.sqlite.backups import Backups
from mailfilter.store.sqlite.repairing import discard_damaged_files, repair


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--discard", action="store_true", help="accept what a repair lost, and delete the old file")


def run(args: Namespace) -> None:
    config, folder = read_config(args), state_dir(args)
    if not config.store.url and not (folder.is_dir() and any(folder.glob(f"**/{FILE_NAME}"))):
        raise UsageError(f"there is no store in {folder}: check --state-dir")
    if args.discard:
        with open_state(args, config) as store, Backups(folder).alone():
            SenderLists(store.database).drop_lost()
            discard_damaged_files(folder, with_notices=True)
        print("No damaged file is kept any more.")
    elif config.store.url:
        raise UsageError("the store is in PostgreSQL: repair or restore it with PostgreSQL's own tools")
    else:
        logging.getLogger(repair.__module__).addHandler(logging.NullHandler())  # What it logs is printed below.
        if not repair(folder):
            print("The store is sound.")
        with open_state(args, config) as store:
            for notice in loss_notices(store):
                print(printable(notice))
