"""`demo`."""

import signal
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from importlib.util import find_spec

from mailfilter.cli.output import program
from mailfilter.errors import MailfilterError, how_to_add


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--wait",
        action=BooleanOptionalAction,
        help="keep the status page up until Enter is pressed (the default at a terminal)",
    )


def run(args: Namespace) -> None:
    if not find_spec("pymap"):
        raise MailfilterError(f"the demo needs pymap for its mail server: {how_to_add('pymap')}")
    from mailfilter.demo.story import played

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the daemon and its folder go too.
    must_wait = sys.stdin.isatty() if args.wait is None else args.wait
    with played() as link:
        print(f"\nThe status page shows each decision, with its clues and buttons to correct it\n    {link}")
        if not must_wait:
            print(f"    It closes with the demo. To keep it open: {program()} demo --wait")
        print(f"\nTo filter a real account\n    {program()} init you@example.org")
        print(f"    {program()} run        (or `{program()} install-service`, to leave it to systemd)")
        if must_wait:
            print("\nPress Enter to close the page and end the demo.", flush=True)
            sys.stdin.readline()
