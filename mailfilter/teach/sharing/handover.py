"""Moves an account's lessons to its layer when its model comes to be shared, and back when it is alone again."""

from collections.abc import Collection

from mailfilter.config import Config
from mailfilter.config.account import Account
from mailfilter.engine import Engine
from mailfilter.engine.users import layer_of_account, log_of_account
from mailfilter.lesson import Origin
from mailfilter.store import Store
from mailfilter.store.layer_names import layer_name, model_in
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.lessons.queries import logs_taught_by, taught_by
from mailfilter.store.sender_lists import SenderLists
from mailfilter.teach.door import changing, maintain, record
from mailfilter.teach.erasure import erase
from mailfilter.teach.sharing.pooling import Pool


def hand_over(engine: Engine, config: Config, account: Account) -> None:
    layer, wanted = layer_of_account(config, account), log_of_account(config, account)
    has_layer = engine.store.lessons.extent(layer).head > 0
    if has_layer and wanted != layer:
        _move_layer(engine, layer, wanted, account)
    elif wanted == layer and not has_layer:
        _take_from_model(engine, layer, account)
        # A login that is no address names its layer with the host or `addresses`, and those can be edited.
        if "@" not in account.user:
            for earlier in logs_taught_by(engine.store.database, account.name):
                if earlier != layer and earlier.startswith(layer_name(config.model_of(account), f"{account.user}@")):
                    _move_layer(engine, earlier, layer, account)


def _move_layer(engine: Engine, layer: str, target: str, account: Account) -> None:
    log, keys = engine.store.lessons, list(taught_by(engine.store.database, layer))
    with changing(engine, target):
        log.take_back(target, [key for key, each in log.find(target, keys).items() if Origin(each.origin).is_shared])
        record(engine, [each._replace(teacher=account.name) for each in _in_order(engine.store, layer, keys)], target)
        SenderLists(engine.store.database).hand_over(layer, target)
    erase(engine, layer)


def _take_from_model(engine: Engine, layer: str, account: Account) -> None:
    model = model_in(layer)
    if own := _own_lessons(engine.store, model, account):
        with engine.changing(model):
            record(engine, own, layer)
            SenderLists(engine.store.database).hand_over(model, layer)
            engine.store.lessons.take_back(model, [lesson.key for lesson in own])
            Pool(engine, model).adopt(layer, own)
        maintain(engine, layer)
        engine.refresh()


def _own_lessons(store: Store, model: str, account: Account) -> list[PackedLesson]:
    own = [key for key, teacher in taught_by(store.database, model).items() if teacher == account.name]
    return _in_order(store, model, own)


def _in_order(store: Store, model: str, keys: Collection[str]) -> list[PackedLesson]:
    found = store.lessons.find(model, list(keys))
    return [found[key] for key in keys if key in found]
