"""`compare`."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import msgspec

from mailfilter.cli.environment import open_engine, read_config
from mailfilter.cli.output import json_line
from mailfilter.cli.selection import moment
from mailfilter.mail.printable import printable
from mailfilter.status.comparison import DAYS, Comparison, compare
from mailfilter.status.wording import clock


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--since", type=moment, metavar="TIME", help=f"such as 2h or 2026-05-01 (default: {DAYS}d)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: Namespace) -> None:
    with open_engine(args, read_config(args)) as engine:
        found = compare(engine.store, time.time() - DAYS * 86400 if args.since is None else max(args.since, 0))
    print(json_line(msgspec.to_builtins(found)) if args.json else "\n".join(map(printable, _lines(found))))


def _lines(comparison: Comparison) -> Iterator[str]:
    yield f"Since {clock(comparison.since)}"
    yield from comparison.summary()
    for heading, difference in comparison.differences() if comparison.messages else ():
        yield from ("", heading)
        for each in difference.newest:
            yield f"  {clock(each.at)}  {each.users:<10}  <{each.sender}>  {each.subject[:60]}"
