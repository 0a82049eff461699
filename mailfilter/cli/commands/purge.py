"""`purge`."""

import sys
from argparse import ArgumentParser, Namespace

from mailfilter.cli.environment import open_engine, read_config, state_dir
from mailfilter.cli.selection import check_account
from mailfilter.config import Config
from mailfilter.engine import DEFAULT_MODEL
from mailfilter.engine.users import account_of
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.login.oauth import token_path
from mailfilter.store.layer_names import layer_name, user_of
from mailfilter.store.searching import Search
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
        if not (layers or store.history.search(Search(recipient=user), limit=1)):
            return False
        what = f"all that is kept for {user}: history, page links, lists, lessons and their part in the shared model"
        if not args.yes:
            _confirm(what)
        unused = layer_name(args.model or config.transit.model_of(user) or DEFAULT_MODEL, user)  # It may have a link.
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
            *(f"the model {model!r}" for model in sorted(holdings.own_models)),
            *(f"its own lessons in the shared model {model!r}" for model in sorted(holdings.shared_models)),
        ]
        what = f"all that is kept for {account}: {'; '.join(erased)}"
        if not args.yes:
            _confirm(what)
        erasure.purge_account(engine, config, account, holdings)
    token_path(state_dir(args), account).unlink(missing_ok=True)
    print(f"Erased {what}. Its mail, config and password are untouched.")


def _confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise UsageError(f"this would erase {what}. Add --yes to go ahead")
    print(f"Erase {what}? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise MailfilterError("nothing was erased")
