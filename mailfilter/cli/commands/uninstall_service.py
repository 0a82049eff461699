"""`uninstall-service`: the reverse of `install-service`. The config and all that was learned stay."""

import os
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mailfilter.cli import environment
from mailfilter.cli.commands import install_service
from mailfilter.cli.commands.install_service import SERVICE, UNITS, call, user_unit_path
from mailfilter.errors import MailfilterError, UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--user", action="store_true", help="the service of your own (the default, unless root)")
    parser.add_argument("--no-stop", action="store_true", help="remove the files, and leave systemd alone")


def run(args: Namespace) -> None:
    is_personal = args.user or os.geteuid() != 0
    if not is_personal and environment.server_record().exists():
        raise UsageError("Postfix sends its mail through the service: run `mailfilter init-server --remove` first")
    if uninstall(is_personal, stops=not args.no_stop):
        config, state = environment.config_path(args), environment.state_dir(args)
        print(f"Kept: the config, {config}, and what was learned, in {state}")
    else:
        other = "the system service, use sudo" if is_personal else "a service of your own, add --user"
        print(f"No service is installed. For {other}.")


def uninstall(is_personal: bool, stops: bool = True) -> bool:
    """Whether there was anything to remove."""
    scope = ["--user"] if is_personal else []
    if not (units := [path for path in ([user_unit_path()] if is_personal else _system_units()) if path.exists()]):
        return False
    if stops:
        call("systemctl", *scope, "disable", "--now", *(unit.name for unit in units))
    for path in units if is_personal else [*units, install_service.SYSUSERS]:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise MailfilterError(f"cannot remove {path}: {error.strerror}") from None
        print(f"Removed {path}")
    if stops:
        call("systemctl", *scope, "daemon-reload")
    if stops and not is_personal:
        shutil.rmtree(install_service.RUNTIME_FOLDER, ignore_errors=True)  # The unit has systemd preserve it.
    return True


def _system_units() -> list[Path]:
    """The sockets first, or a connection would start the service again."""
    names = [*sorted(unit.name for unit in UNITS.glob("*.socket")), SERVICE]
    return [install_service.SYSTEM_UNITS / name for name in names]
