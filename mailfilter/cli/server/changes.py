"""The settings of a server that `init-server` changes, each of which can be read, shown, written and put back."""

import json
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from typing import Literal, NamedTuple

import tomlkit

from mailfilter.cli import environment
from mailfilter.cli.commands.install_service import call
from mailfilter.config.editing import editing
from mailfilter.private_files import write_private


class Place(NamedTuple):
    kind: Literal["folder", "file", "include", "config.toml", "main.cf", "master.cf"]
    name: str

    @property
    def is_in_postfix(self) -> bool:
        return self.kind in ("main.cf", "master.cf")


Settings = dict[Place, str | None]  # None for what is not there.
INCLUDE = "\n!include_try mailfilter/dovecot.conf\n"


def read(place: Place) -> str | None:
    path = Path(place.name)
    match place.kind:
        case "main.cf" | "master.cf":
            line = call("postconf", "-n" if place.kind == "main.cf" else "-P", place.name)
            return line.partition("=")[2].strip() if line else None
        case "config.toml":
            section, key = place.name.split(".")
            text = environment.SYSTEM_CONFIG.read_text("utf-8-sig") if environment.SYSTEM_CONFIG.exists() else ""
            value = tomlkit.parse(text).unwrap().get(section, {}).get(key)
            return None if value is None else json.dumps(value)
        case "include":
            return INCLUDE if INCLUDE in path.read_text("utf-8") else None
        case "folder" if path.exists():
            return f"{path.owner()} {path.group()} {stat.S_IMODE(path.stat().st_mode):o}"
    return path.read_text("utf-8") if path.exists() else None


def write(place: Place, value: str | None) -> None:
    """Raises OSError or MailfilterError."""
    path = Path(place.name)
    match place.kind, value:
        case "main.cf" | "master.cf", _:
            edit = ["-X", place.name] if value is None else ["-e", f"{place.name}={value}"]
            call("postconf", *["-P"] * (place.kind == "master.cf"), *edit)
        case "config.toml", _:
            _write_key(*place.name.split("."), value=value)
        case "include", _:
            path.write_text(path.read_text("utf-8").replace(INCLUDE, "") + (value or ""), "utf-8")
        case "folder", str():
            user, group, mode = value.split()
            path.mkdir(exist_ok=True)
            shutil.chown(path, user, group)
            path.chmod(int(mode, 8))
        case "folder", None if path.exists():
            shutil.rmtree(path)
        case "file", str():
            path.parent.mkdir(exist_ok=True)
            path.write_text(value, "utf-8")
            path.chmod(0o755 if value.startswith("#!") else 0o644)
        case "file", None:
            path.unlink(missing_ok=True)
            if path.parent.suffix == ".d":
                with suppress(OSError):  # It holds other files.
                    path.parent.rmdir()


def _write_key(section: str, key: str, *, value: str | None) -> None:
    with editing(environment.SYSTEM_CONFIG) as document:
        table = document.setdefault(section, tomlkit.table())
        if value is not None:
            table[key] = json.loads(value)
            return
        table.pop(key, None)
        if not table or key == "listen":  # The rest of a listener's section is an error without it.
            del document[section]


def described(place: Place, before: str | None, after: str | None) -> Iterator[str]:
    if place.kind in ("file", "include"):
        old, new = ((text or "").strip().splitlines() for text in (before, after))
        yield f"{place.name}{'' if after or place.kind == 'include' else ' is removed'}"
        yield from (f"    {line}" for line in list(unified_diff(old, new, n=0))[2:] if after and line[0] != "@")
    else:
        was = "" if before is None else f"   (was: {before})"
        yield f"{place.kind}: {place.name} {'is removed' if after is None else f'= {after}'}{was}"


def originals() -> Settings:
    """What stood in each place before `init-server` first changed it, in the order of the changes."""
    record = environment.server_record()
    return {Place(*place): value for place, value in json.loads(record.read_bytes())} if record.exists() else {}


def keep_originals(settings: Settings) -> None:
    if settings:
        write_private(environment.server_record(), json.dumps(list(settings.items())).encode())
    else:
        environment.server_record().unlink(missing_ok=True)
