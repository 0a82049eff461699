"""The mail that a command is given: files, or keys from `history`, which stand for the text that is kept."""

import os
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mailfilter.cli.environment import model_name, open_state, read_config
from mailfilter.cli.streams import complain
from mailfilter.config import Config
from mailfilter.config.account import Account
from mailfilter.engine.users import log_of_account, policy_of_account
from mailfilter.errors import InputError, UsageError
from mailfilter.judge import Policy
from mailfilter.mail import sources
from mailfilter.mail.extract import Extract, extract
from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.layer_names import is_layer
from mailfilter.store.lessons.queries import lessons_by_key
from mailfilter.store.packing import unpack_extract


class Keyed(NamedTuple):
    """A message that was named by its key."""

    path: str  # The key, as it was given.
    extract: Extract
    holders: dict[str, Account | None]  # The logs that it belongs to, each with the account that received it.
    size: int = 0


Chunk = sources.Chunk | Keyed


class Sources:
    def __init__(self, args: Namespace, names: Iterable[str]) -> None:
        self._args = args
        self.keyed: dict[str, Keyed] = {}
        if keys := list(filter(is_key, names)):
            with open_state(args, config := read_config(args)) as store:
                self.keyed = {key: _look_up(store, config, key) for key in keys}

    def chunks(self, name: str, *, takes_bare_text: bool = True) -> Iterator[Chunk]:
        if name in self.keyed:
            yield self.keyed[name]
            return
        problems = []
        for chunk in sources.chunks(name, takes_bare_text=takes_bare_text):
            if isinstance(chunk, sources.Streamed) and chunk.problem:
                problems.append(chunk.problem)
            yield chunk
        if problems:
            complain(f"skipped {counted(len(problems), 'file')} in {name}. For one, {problems[0]}")

    def size_of(self, name: str) -> int:
        return 0 if name in self.keyed else sources.size_of(name)

    def model(self) -> str:
        """Unless an option names one, keys bring their own."""
        if self._args.model or self._args.user or not self.keyed:
            return model_name(self._args)
        [first, *others] = {model for each in self.keyed.values() for model in each.holders}
        if others:
            raise UsageError("this mail belongs to several users or models: choose one with --for or --model")
        return first

    def policy(self, store: Store) -> Policy | None:
        """That of the account which received the keyed messages, or else whose model this is."""
        config, model = read_config(self._args), self.model()
        receivers = (each.holders.get(model) for each in self.keyed.values())
        owners = (each for each in config.account if log_of_account(config, each) == model)
        account = next(filter(None, [*receivers, *owners]), None)
        return policy_of_account(config, account, store) if account else None


def extracts_in(chunk: Chunk) -> list[Extract]:
    return [chunk.extract] if isinstance(chunk, Keyed) else [extract(message) for message in chunk.read()]


def is_key(name: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]{6,32}", name) is not None and not os.path.lexists(name)


def _look_up(store: Store, config: Config, key: str) -> Keyed:
    accounts = {account.name: account for account in config.account}
    holders: dict[str, Account | None] = {}
    texts = {}
    for entry in store.history.by_key(key.lower()):
        account = accounts.get(entry.account)
        holders[log_of_account(config, account) if account else entry.model], texts[entry.key] = account, entry.extract
    if not texts:
        lessons = lessons_by_key(store.database, key.lower())
        texts = {whole_key: packed for _, whole_key, packed in lessons}
        models = [model for model, *_ in lessons]
        holders = dict.fromkeys(list(filter(is_layer, models)) or models)  # A shared model has it from a user.
    if len(texts) > 1:
        raise UsageError(f"several keys start with {key}: give more digits")
    if not (packed := next(iter(texts.values()), None)):
        raise InputError(
            f"{key} is no file, nor the key of a message whose text is kept; that of mail in transit is not"
        )
    return Keyed(key, unpack_extract(packed), holders)
