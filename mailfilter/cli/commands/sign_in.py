"""`sign-in`: OAuth2 at a terminal, with the browser on any machine."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mailfilter.cli.environment import config_path, read_config, state_dir
from mailfilter.config.login import Login
from mailfilter.errors import UsageError
from mailfilter.login.oauth import REDIRECT, Grant


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("account", nargs="?", metavar="ACCOUNT", help="its name, if several accounts use OAuth2")


def run(args: Namespace) -> None:
    accounts = [account for account in read_config(args, required=True).account if account.oauth]
    if not accounts:
        raise UsageError(f"no account in {config_path(args)} uses OAuth2: add one with `mailfilter init --client-id`")
    chosen = [account for account in accounts if args.account in (None, account.name, account.user)]
    if len(chosen) != 1:
        raise UsageError(f"name one of the accounts that use OAuth2: {', '.join(each.name for each in accounts)}")
    sign_in(chosen[0], state_dir(args))
    print("Signed in. A running daemon uses the new token at its next attempt, or at once after a reload.")


def sign_in(login: Login, folder: Path) -> None:
    Grant(login, folder).sign_in(_send_user_to)


def _send_user_to(address: str) -> str:
    if sys.stdin.isatty():
        import readline  # noqa: F401 (without it a terminal cuts the line at 4 kB, or 1 kB on macOS)

    print(f"Open this address in a browser, on any machine, and allow access:\n\n{address}\n")
    print(f"The browser then fails to load a page at {REDIRECT}. That is expected.")
    print("If Microsoft shows an error or asks for approval instead, paste the error's code, such as AADSTS90094.")
    try:
        return input("Paste that page's whole address here: ")
    except EOFError:
        raise UsageError("the input ended before the address came: run this at a terminal") from None
