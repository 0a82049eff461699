"""An account's model and state follow its mailbox, however the config comes to name and order the accounts."""

import logging
import threading
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from mailfilter.config import Config
from mailfilter.config.account import Account
from mailfilter.errors import StoreError
from mailfilter.private_files import write_private
from mailfilter.store import Store
from mailfilter.store.mailbox import Enrolment, enrolments, rename_accounts

_renaming = threading.Lock()  # A claim does not keep out the other threads of its process.

logger = logging.getLogger(__name__)


def with_their_models(config: Config, store: Store) -> Config:
    """The config, with `model` filled in for each account that names none."""
    unnamed = [account for account in config.account if not account.model]
    known = _recognise(config, store) if unnamed else {}
    models = {each.name: known[each.name].model for each in unnamed if each.name in known and known[each.name].model}
    for account in [each for each in unnamed if each.name not in models]:
        choices = [config.model_of(account), f"{account.name} {account.user}"]
        models[account.name] = next((model for model in choices if model not in models.values()), choices[-1])
    accounts = tuple(replace(each, model=each.model or models[each.name]) for each in config.account)
    return replace(config, account=accounts)


def follow_renames(config: Config, store: Store, state_dir: Path) -> set[str]:
    """Returns the names that are not yet free to work under, because another process still has the old config."""
    with _renaming, ExitStack() as claimed:
        new_names = _new_names(config, store)
        involved = {*new_names, *new_names.values()}
        for name in sorted(involved):
            claimed.callback(store.claims.release, name)
            if not store.claims.acquire(name):
                return involved
        if new_names and new_names == _new_names(config, store):  # Or another process was first.
            rename_accounts(store.database, new_names)
            _move_sign_ins(state_dir, new_names)
            for old, new in new_names.items():
                logger.info("%s: taking over what was kept under the name %s", new, old)
        return set()


def _new_names(config: Config, store: Store) -> dict[str, str]:
    return {known.account: name for name, known in _recognise(config, store).items() if known.account != name}


def _recognise(config: Config, store: Store) -> dict[str, Enrolment]:
    """What each account was when it last ran, by its present name. The surest pairs are made first."""
    candidates = defaultdict(set)
    for known in enrolments(store.database):
        candidates[known.account].add(known)
        candidates[known.login.lower()].add(known)
    pairs = [
        (likeness, account.name, known)
        for account in config.account
        for known in candidates[account.name] | candidates[account.user.lower()]
        if any(likeness := _likeness(account, known))
    ]
    recognised: dict[str, Enrolment] = {}
    taken = set()
    for _, name, known in sorted(pairs, reverse=True):
        if name not in recognised and known not in taken:
            recognised[name] = known
            taken.add(known)
    return recognised


def _likeness(account: Account, known: Enrolment) -> tuple[bool, bool, bool]:
    """A login that is no address could be anyone's on another host."""
    has_login, has_name = known.login.lower() == account.user.lower(), known.account == account.name
    has_host = known.host.lower() == account.host.lower()
    is_same_person = has_login and (has_host or has_name or not known.host or "@" in known.login)
    return has_login and has_host, is_same_person, has_name


def _move_sign_ins(state_dir: Path, new_names: dict[str, str]) -> None:
    from mailfilter.login.oauth import token_path

    paths = {token_path(state_dir, old): token_path(state_dir, new) for old, new in new_names.items()}
    try:
        tokens = {new: old.read_bytes() for old, new in paths.items() if old.exists()}
        for path, content in tokens.items():
            write_private(path, content)
        for path in paths.keys() - tokens.keys():
            path.unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(f"cannot rename a sign-in in {state_dir}: {error.strerror}") from None
