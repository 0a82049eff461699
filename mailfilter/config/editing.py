"""Edits the config file, keeping its comments, layout and permissions."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import tomlkit

from mailfilter.config import Config
from mailfilter.private_files import replacing_privately


def add_account(path: Path, config: Config, keys: Mapping[str, object]) -> None:
    """`config` is what the file holds now. Raises OSError."""
    with editing(path) as document:
        accounts = document.setdefault("account", tomlkit.aot())
        if len(config.account) == 1:
            # A second account would give the first a new, empty model.
            accounts[0]["model"] = config.model_of(config.account[0])
        accounts.append({key: _inline(value) for key, value in keys.items()})


@contextmanager
def editing(path: Path) -> Iterator[tomlkit.TOMLDocument]:
    """Raises OSError."""
    path = path.resolve()
    before = path.stat() if path.exists() else None
    yield (document := tomlkit.parse(path.read_text("utf-8-sig") if before else ""))
    with replacing_privately(path) as file:
        file.write(tomlkit.dumps(document).encode())
        if before:
            with suppress(PermissionError):
                os.fchown(file.fileno(), before.st_uid, before.st_gid)
            os.fchmod(file.fileno(), before.st_mode)


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table
