"""`purge`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from mailfilter.cli.environment import open_engine, read_config, state_dir
from mailfilter.cli.selection import check_account
from mailfilter.config import Config
from mailfilter.engine import DEFAULT_MODEL
from mailfilter.engine.users import account_of
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.login.oauth import token_path
from mailfilter.store import Store
from mailfilter.store.layer_names import layer_name, user_of
from mailfilter.store.searching import Search
from mailfilter.store.sqlite.backups import Backups
from mailfilter.store.sqlite.repairing import damaged_files, discard_damaged_files
from mailfilter.teach import erasure


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "account", nargs="?", metavar="ACCOUNT", help="its name, even if it has left the config; or a listener's"
    )
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def run(args: Namespace) -> None:
    if bool(args.account) == bool(args.user):
        raise UsageError("say whom to purge: an ACCOUNT, or --for ADDRESS")
    config = read_config(args)
    if args.account:
        _purge_account(args, config, args.account)
        return
    if account := account_of(config, args.user):
        _purge_account(args, config, account.name)
    # The listeners know this user too, whatever model their account has.
    if not (_purge_user(args, config, user_of(args.user)) or account):
        raise UsageError(f"nothing is kept for {user_of(args.user)}")


def _purge_user(args: Namespace, config: Config, user: str) -> bool:
    """Whether anything was kept."""
    with open_engine(args, config) as engine:
        store = engine.store
        layers = erasure.layers_of_user(store, user)
        if not (layers or store.history.search(Search(recipient=user), limit=1) or damaged_files(store.state_dir)):
            with _with_copies(store):  # A backup may hold what has expired since.
                return False
        what = f"all that is kept for {user}: history, page links, lists, and what their mail taught"
        what = _confirmed(args, what)
        unused = layer_name(args.model or config.transit.model_of(user) or DEFAULT_MODEL, user)  # It may have a link.
        with _with_copies(store):
            erasure.purge_user(engine, user, {*layers, unused})
            store.database.scrub(thoroughly=True)
    print(f"Erased {what}. Their mail is untouched.")
    return True


def _purge_account(args: Namespace, config: Config, account: str) -> None:
    with open_engine(args, config) as engine:
        check_account(account, config, engine.store)
        if not engine.store.claims.acquire(account):
            raise MailfilterError(
                f"a daemon is watching {account}: stop it, or take the account out of its config and reload it"
            )
        holdings = erasure.holdings_of(account, config, engine.store, args.model)
        erased = [
            "history, IMAP state, sign-in and page links",
            *(f"all that the filter {model!r} has learned" for model in sorted(holdings.own_models)),
            *(f"what it taught the shared filter {model!r}" for model in sorted(holdings.shared_models)),
        ]
        what = f"all that is kept for {account}: {'; '.join(erased)}"
        what = _confirmed(args, what)
        with _with_copies(engine.store):
            erasure.purge_account(engine, config, account, holdings)
    token_path(state_dir(args), account).unlink(missing_ok=True)
    print(f"Erased {what}. Its mail, config and password are untouched.")


@contextmanager
def _with_copies(store: Store) -> Iterator[None]:
    """Around an erasure. Nothing can be picked out of a damaged file, so it goes whole."""
    with Backups.of(store).renewing():
        yield
        discard_damaged_files(store.state_dir, with_notices=False)


def _confirmed(args: Namespace, what: str) -> str:
    """All that is to be erased."""
    what += "".join(f"; and the whole of {path}" for path in damaged_files(state_dir(args)))
    if args.yes:
        return what
    if not sys.stdin.isatty():
        raise UsageError(f"this would erase {what}. Add --yes to go ahead")
    print(f"Erase {what}? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise MailfilterError("nothing was erased")
    return what
