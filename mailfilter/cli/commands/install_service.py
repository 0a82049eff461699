"""`install-service`: the systemd unit, with this installation's paths in it."""

import os
import pwd
import re
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from mailfilter.cli import environment
from mailfilter.cli.environment import hand_to_owner, share_with_group
from mailfilter.config import load_config
from mailfilter.daemon.lock import is_daemon_running
from mailfilter.errors import ConfigError, MailfilterError, UsageError

SERVICE = "mailfilter.service"
SERVICE_USER = SERVICE_GROUP = "mailfilter"
SYSTEM_UNITS = Path("/etc/systemd/system")
SYSUSERS = Path("/etc/sysusers.d/mailfilter.conf")
RUNTIME_FOLDER = Path("/run/mailfilter")
HOMES = (Path("/home"), Path("/root"), Path("/run/user"))  # What ProtectHome= hides.

_PACKAGE = Path(__file__).parents[2]
UNITS = _PACKAGE / "systemd" if (_PACKAGE / "systemd").is_dir() else _PACKAGE.parent / "systemd"  # Wheel or checkout.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--user", action="store_true", help="as a service of your own (the default, unless root)")
    parser.add_argument("--no-start", action="store_true", help="write the files, but neither enable nor start it")
    parser.add_argument("--print", action="store_true", help="show the unit and change nothing")


def run(args: Namespace) -> None:
    is_personal = args.user or os.geteuid() != 0
    if args.print:
        print(_user_unit(args) if is_personal else _system_unit(), end="")
        return
    try:
        if is_personal:
            load_config(environment.config_path(args))
            _write(user_unit_path(), _user_unit(args))
        else:
            install_for_system(args)
    except OSError as error:
        raise MailfilterError(f"cannot install the service: {error}") from None
    if not args.no_start:
        start(is_personal)


def user_unit_path() -> Path:
    return environment.user_config_home() / "systemd" / "user" / SERVICE


def _user_unit(args: Namespace) -> str:
    config, state = environment.config_path(args).absolute(), environment.state_dir(args).absolute()
    return _with_command(UNITS / "user" / SERVICE, config, state)


def _system_unit() -> str:
    unit = _with_command(UNITS / SERVICE, environment.SYSTEM_CONFIG, environment.SYSTEM_STATE)
    # pipx and uv install into a home folder, which the sandbox hides.
    program = {Path(sys.prefix), Path(sys.base_prefix), _PACKAGE}
    outermost = [folder for folder in sorted(program) if not program & set(folder.parents)]
    binds = "".join(f"BindReadOnlyPaths={_quoted(folder)}\n" for folder in outermost if _is_in_a_home(folder))
    return unit.replace("ProtectHome=tmpfs\n", f"ProtectHome=tmpfs\n{binds}")


def _with_command(template: Path, config: Path, state: Path) -> str:
    # -P keeps the working folder off the import path. In a command, systemd also expands "$".
    words: list[Path | str] = [sys.executable, "-P", "-m", "mailfilter", "--config", config, "--state-dir", state]
    program = " ".join(map(_quoted, words)).replace("$", "$$")
    return re.sub(r"/usr/bin/env mailfilter.*(?= \w+\n)", lambda _: program, template.read_text("utf-8"))


def _quoted(word: Path | str) -> str:
    """As systemd.syntax(7) reads it."""
    text = str(word).replace("%", "%%")
    if not text.isprintable():
        raise UsageError(f"{text!r} cannot be written into a unit: choose a path without control characters")
    return text if re.fullmatch(r"[\w./@+=%-]+", text) else '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def install_for_system(args: Namespace) -> None:
    config, state = environment.config_path(args).absolute(), environment.state_dir(args).absolute()
    system_config, system_state = environment.SYSTEM_CONFIG, environment.SYSTEM_STATE
    if not config.exists():
        raise ConfigError(
            f"{config} does not exist: run `mailfilter init` for an IMAP account, "
            f"or `mailfilter init-server` on a mail server, or write {system_config}"
        )
    if config != system_config and system_config.exists():
        raise UsageError(f"the service has its config already: edit {system_config}, or remove it to use {config}")
    is_state_new = state != system_state and state.is_dir() and not any(system_state.glob("*"))
    if is_state_new and is_daemon_running(state):
        raise UsageError(f"a daemon is running on {state}: stop it, so that the service can take over its state")
    named = set(paths_in(load_config(config)))
    _write(SYSUSERS, (UNITS / "mailfilter.sysusers").read_text("utf-8"))
    call("systemd-sysusers", str(SYSUSERS))
    user = pwd.getpwnam(SERVICE_USER)

    _make_folder(system_config.parent, 0o750, 0, user.pw_gid)
    if config != system_config:
        _copy_config(config, named, system_config)
    share_with_group(system_config.parent)
    if is_state_new:
        shutil.copytree(state, system_state, symlinks=True, dirs_exist_ok=True)
        print(f"Copied {state} to {system_state}")
    _make_folder(system_state, 0o700, user.pw_uid, user.pw_gid)
    hand_to_owner(system_state)

    _write(SYSTEM_UNITS / SERVICE, _system_unit())
    for socket_unit in sorted(UNITS.glob("*.socket")):
        _write(SYSTEM_UNITS / socket_unit.name, socket_unit.read_text("utf-8"))
    for file in paths_in(load_config(system_config)):
        if _is_in_a_home(file) and file.is_file():
            raise ConfigError(
                f"{system_config} names {file}, but the service cannot see home folders: "
                "put the file beside that config, correct the path, and run this again"
            )


def _copy_config(config: Path, named: Iterable[Path], target: Path) -> None:
    """With the files beside it that it names, such as passwords."""
    for file in named:
        if file.is_relative_to(config.parent) and ".." not in file.parts and file.is_file():
            copy = target.parent / file.relative_to(config.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    shutil.copy(config, target)
    print(f"Copied {config} to {target}, which is the one to edit from now on")


def paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, msgspec.Struct):
        yield from paths_in(msgspec.structs.astuple(value))
    elif isinstance(value, tuple):
        for item in value:
            yield from paths_in(item)


def _is_in_a_home(path: Path) -> bool:
    return any(path.is_relative_to(home) for home in HOMES)


def _make_folder(folder: Path, mode: int, user: int, group: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(mode)
    os.chown(folder, user, group)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    print(f"Wrote {path}")


def start(is_personal: bool) -> None:
    scope = ["--user"] if is_personal else []
    for order in (["daemon-reload"], ["enable", SERVICE], ["restart", SERVICE]):
        call("systemctl", *scope, *order)
    print(f"The service is running. Its log: {' '.join(['journalctl', *scope, '-u', 'mailfilter'])}")
    if is_personal:
        print("To keep it running while you are logged out: loginctl enable-linger")


def call(*command: str, stdin: str = "") -> str:
    """Runs one of the system's programs, and returns what it printed."""
    if not (program := shutil.which(command[0], path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin")):
        advice = "without systemd, start `mailfilter run` some other way" if "system" in command[0] else "install it"
        raise MailfilterError(f"there is no {command[0]} here: {advice}")
    arguments = [program, *command[1:]]
    done = subprocess.run(arguments, input=stdin, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise MailfilterError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
