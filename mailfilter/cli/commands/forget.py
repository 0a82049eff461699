"""`forget`: takes back what some mail taught."""

import json
from argparse import ArgumentParser, Namespace

from mailfilter.cli.environment import open_engine, state_dir
from mailfilter.cli.given_mail import Chunk, Sources, extracts_in
from mailfilter.cli.output import progress
from mailfilter.cli.parallel import map_in_order
from mailfilter.cli.streams import complain
from mailfilter.store.sqlite.backups import Backups
from mailfilter.store.sqlite.repairing import damaged_files
from mailfilter.teach.erasure import forget_everywhere


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="mail that was taught")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")


def run(args: Namespace) -> None:
    given = Sources(args, args.sources)
    keys: list[str] = []
    with progress(sum(map(given.size_of, args.sources))) as advance:
        tasks = (chunk for source in args.sources for chunk in given.chunks(source))
        for chunk, found in map_in_order(_keys, tasks, lambda chunk: chunk.size):
            keys += found
            advance(chunk.size)
    with open_engine(args) as engine, Backups.of(engine.store).renewing():
        forgotten = forget_everywhere(engine, keys, given.model())
    for path in damaged_files(state_dir(args)):
        complain(f"{path} may still hold this mail: `mailfilter repair --discard` deletes it")
    summary = {"read": len(keys), "forgotten": forgotten}
    print(json.dumps(summary) if args.json else f"Read {len(keys):,} and forgot {forgotten:,}.")


def _keys(chunk: Chunk) -> list[str]:
    return [mail.key for mail in extracts_in(chunk)]
