"""Erases lessons, and all that is kept for a user or an account. None of this is for use inside a transaction."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mailfilter.config import TRANSIT, Config
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.engine.users import log_of_account
from mailfilter.lesson import Origin
from mailfilter.store import Store
from mailfilter.store.layer_names import is_layer, model_in, split_name
from mailfilter.store.lessons.queries import logs_taught_by, sent_by, taught_by
from mailfilter.store.mailbox import enrolments, erase_account, message_keys
from mailfilter.store.sender_lists import SenderLists
from mailfilter.store.web_tokens import WebTokens
from mailfilter.teach.door import changing


class Holdings(NamedTuple):
    """What an account uses, or has used."""

    own_models: set[str]
    shared_models: set[str]
    layers: set[str]


def forget(engine: Engine, keys: Sequence[str], model: str = DEFAULT_MODEL) -> int:
    """Take lessons back and erase their text."""
    store = engine.store
    with changing(engine, model, keys):
        store.history.drop_extracts(model, keys)
        forgotten = store.lessons.take_back(model, keys)
    for log in dict.fromkeys([model, model_in(model)]):
        engine.save(log, after=1)
    store.database.scrub()
    return forgotten


def forget_everywhere(engine: Engine, keys: Sequence[str], model: str) -> int:
    """In the layers over it too, and where another model has a copy. Returns how many of the messages were lessons."""
    log, taught = engine.store.lessons, set()
    for name in sorted(log.extents(), key=is_layer, reverse=True):
        found = log.find(name, keys)
        if gone := [key for key in found if model in (name, model_in(name)) or found[key].origin == Origin.BORROWED]:
            taught.update(gone)
            forget(engine, gone, name)
    engine.store.history.drop_extracts(model, keys)
    engine.store.database.scrub()
    return len(taught)


def erase(engine: Engine, model: str) -> None:
    """All its lessons, and for a layer what its model took from them."""
    if is_layer(model):
        forget(engine, list(taught_by(engine.store.database, model)), model)
        engine.store.lessons.remove_layer(model)
    else:
        engine.store.lessons.erase(model)


def layers_of_user(store: Store, user: str) -> list[str]:
    names = {*store.lessons.extents(), *(each.owner for each in SenderLists(store.database).all())}
    return [name for name in names if split_name(name)[1] == user]


def purge_user(engine: Engine, user: str, layers: Iterable[str]) -> None:
    for layer in layers:
        erase(engine, layer)
        SenderLists(engine.store.database).erase(layer)
        WebTokens(engine.store.database).revoke(layer)
    engine.store.history.erase_recipient(user)


def holdings_of(account: str, config: Config, store: Store, named: str | None) -> Holdings:
    if account in TRANSIT:
        return Holdings(set(), set(), set())  # What comes by a listener is its users'.
    users = store.history.model_users()
    users |= {(each.name, log_of_account(config, each)) for each in config.account}
    users |= {(account, name) for name in logs_taught_by(store.database, account)}
    layers = {name for user, name in users if user == account and is_layer(name)}
    users |= {(name, name) for name in store.lessons.extents().keys() - layers if is_layer(name)}
    users = {(user, model_in(name)) for user, name in users}
    users |= {(name, DEFAULT_MODEL) for name in config.transit_listeners}
    users |= {(account, model) for model in store.lessons.extents() if model in (account, named)}
    used = {model for user, model in users if user == account}
    shared = used & {model for user, model in users if user != account}
    return Holdings(used - shared, shared, layers)


def purge_account(engine: Engine, config: Config, account: str, holdings: Holdings) -> None:
    store = engine.store
    addresses = {each.login for each in enrolments(store.database) if each.account == account}
    addresses |= {address for each in config.account if each.name == account for address in each.addresses}
    # Lessons go first: should this be cut short, what tells whose they are is still there for another try.
    for layer in holdings.layers:
        purge_user(engine, split_name(layer)[1], [layer])
    for model in holdings.shared_models:
        # Sent mail is not tracked, so it is known by its sender.
        sent = [key for address in addresses for key in sent_by(store.database, model, address)]
        forget(engine, [*message_keys(store.database, account), *store.history.keys_of(account), *sent], model)
    for model in holdings.own_models:
        erase(engine, model)
        SenderLists(store.database).erase(model)
    while store.history.erase_batch(account):
        pass
    with store.transaction():
        erase_account(store.database, account)
        store.health.erase(account)
        WebTokens(store.database).revoke(account)
    store.database.scrub(thoroughly=True)
