"""`init-server`: shows, makes or takes back all that a Postfix and Dovecot server needs."""

import json
import os
import pwd
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mailfilter.cli import environment
from mailfilter.cli.commands import install_service, uninstall_service
from mailfilter.cli.commands.install_service import SERVICE, call
from mailfilter.cli.server import changes
from mailfilter.cli.server.changes import Place, Settings
from mailfilter.cli.server.dovecot_setup import Dovecot
from mailfilter.cli.server.postfix_setup import Postfix
from mailfilter.config import Config
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.mta.callers import why_refused
from mailfilter.store.sqlite import FILE_NAME

SPOOL = Path("/var/spool/mailfilter")


class Plan(NamedTuple):
    settings: Settings  # Only those that differ from the present ones.
    findings: list[str]
    mailboxes: str | None  # A pattern for `train`.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--apply", action="store_true", help="make the changes, which are otherwise only shown")
    parser.add_argument("--remove", action="store_true", help="take them all back")
    parser.add_argument("--shadow", action=BooleanOptionalAction, help="judge and learn, but change no delivery")


def run(args: Namespace) -> None:
    if os.geteuid() != 0:
        raise UsageError("init-server changes the system's settings: run it with sudo")
    if args.remove:
        _remove(args)
        return
    config = environment.read_config(args)
    settings, findings, mailboxes = plan(config, args.shadow)
    is_untaught = not (config.store.url or (environment.state_dir(args) / FILE_NAME).exists())
    training = ["train", "--mailboxes", mailboxes] if mailboxes and is_untaught else []
    print(*findings, "", "The system service is installed, as by `install-service`, and started.", sep="\n")
    before = _show(settings)
    if training:
        print(f"It learns from the mail that is there: mailfilter train --mailboxes '{mailboxes}'")
    if args.apply:
        _apply(args, before, settings, training)
        print("\nDone. `mailfilter check` sends a test message the whole way.")
    else:
        print("\nNothing was changed. To make these changes, add --apply.")


def plan(config: Config, shadow: bool | None = None) -> Plan:
    postfix, dovecot = Postfix(), Dovecot()
    logins = dovecot.logins()
    domain = config.transit.login_domain or postfix.domain(logins)
    logins = logins or [f"postmaster@{domain}"]
    address = logins[0] if "@" in logins[0] else f"{logins[0]}@{domain}"
    if not (transports := postfix.lmtp_transports()):
        transports = [postfix.other_transport()]
        if not dovecot.owners([address]):
            raise MailfilterError(
                f"Dovecot does not know {address}, and so would refuse Postfix's mail: if logins have no domain, "
                "set its auth_username_format to drop the domain"
            )
    # An address stays if a socket unit holds it, or if the milter has been set up by hand.
    lmtp, milter = (f"unix:{postfix.sockets}/{name}" for name in ("lmtp", "milter"))
    if config.lmtp and _has_socket_unit("lmtp"):
        lmtp = config.lmtp.listen
    if config.milter and (_has_socket_unit("milter") or postfix.mentions(config.milter.listen)):
        milter = config.milter.listen
    is_milter_ours = not postfix.mentions(milter) or changes.read(Place("main.cf", "mailfilter_milter"))
    submission = postfix.submission(milter) if is_milter_ours else {}
    owners = {uid for login, uid in dovecot.owners(logins).items() if why_refused(uid, login, config.transit)}
    keys = {
        "transit.shadow": shadow,
        "transit.drag_spool": str(SPOOL),
        "transit.login_domain": domain,
        "transit.mail_users": [*config.transit.mail_users, *map(_account, sorted(owners))] or None,
        "lmtp.listen": lmtp,
        "lmtp.relay": f"unix:{dovecot.socket}",
        "milter.listen": milter if submission else None,
    }
    group, drop_ins = install_service.SERVICE_GROUP, install_service.SYSTEM_UNITS / f"{SERVICE}.d"
    user = call("systemctl", "show", "--value", "--property=User", SERVICE).strip() or install_service.SERVICE_USER
    wanted: Settings = {
        **{Place("config.toml", key): json.dumps(value) for key, value in keys.items() if value is not None},
        Place("folder", str(SPOOL)): f"{user} {group} 3733",  # Anyone may add a file, and only the daemon read it.
        Place("folder", str(postfix.sockets)): f"{user} {postfix.group} 2750",
        Place("file", f"{drop_ins}/init-server.conf"): f"[Service]\nReadWritePaths={SPOOL} {postfix.sockets}\n",
        **dovecot.changes(SPOOL, group),
        **postfix.delivery(transports, lmtp),
        **submission,
    }
    mailboxes = dovecot.maildirs(logins[0])
    findings = [
        f"Postfix delivers by {' and '.join(transports)}. A login without a domain is taken to be at {domain}.",
        f"Dovecot {dovecot.version} has spam in {' or '.join(dovecot.junk_folders())}, and "
        + (f"mail in {mailboxes}." if mailboxes else "no Maildirs to learn from: see `mailfilter train --help`."),
    ]
    return Plan({place: value for place, value in wanted.items() if changes.read(place) != value}, findings, mailboxes)


def _has_socket_unit(name: str) -> bool:
    return (install_service.SYSTEM_UNITS / f"sockets.target.wants/mailfilter-{name}.socket").is_symlink()


def _account(uid: int) -> str | int:
    with suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return uid


def _show(settings: Settings) -> Settings:
    """Returns the present values."""
    before = {place: changes.read(place) for place in settings}
    for place, value in settings.items():
        print(*changes.described(place, before[place], value), sep="\n")
    return before


def _unit() -> Place:
    return Place("file", str(install_service.SYSTEM_UNITS / SERVICE))


def _apply(args: Namespace, before: Settings, settings: Settings, training: list[str]) -> None:
    """Postfix comes last, so that mail turns to mailfilter only once that is ready. A failure undoes everything."""
    earlier = changes.originals()
    before = before if changes.read(_unit()) else {_unit(): None, **before}
    if not environment.config_path(args).exists():
        environment.SYSTEM_CONFIG.parent.mkdir(exist_ok=True)
        environment.SYSTEM_CONFIG.touch(0o640)
    install_service.install_for_system(args)
    changes.keep_originals(earlier | {place: value for place, value in before.items() if place not in earlier})
    try:
        _write(settings, lambda place: not place.is_in_postfix)
        if any(place.kind == "file" for place in settings):
            Dovecot().reload()
        if training:
            _train(training)
        install_service.start(is_personal=False)
        _write(settings, lambda place: place.is_in_postfix)
        call("postfix", "reload")
    except (MailfilterError, OSError, KeyboardInterrupt) as error:
        _take_back(before)
        changes.keep_originals(earlier)
        raise MailfilterError(f"{str(error) or 'interrupted'}; all the changes were taken back") from None


def _train(arguments: list[str]) -> None:
    files = "--config", str(environment.SYSTEM_CONFIG), "--state-dir", str(environment.SYSTEM_STATE)
    try:
        print(call(sys.executable, "-m", "mailfilter", *files, *arguments), end="")
    except MailfilterError as error:
        print(f"It will learn from drags alone, as {error}")


def _write(settings: Settings, is_due: Callable[[Place], bool]) -> None:
    for place in filter(is_due, settings):
        changes.write(place, settings[place])


def _remove(args: Namespace) -> None:
    if not (originals := changes.originals()):
        print("init-server has changed nothing here.")
        return
    # A transport that the admin has since turned away from our socket is theirs again.
    transports = [place for place in originals if place.name.endswith("_transport") and not _has_socket_unit("lmtp")]
    theirs = [place for place in transports if "mailfilter" not in (changes.read(place) or "")]
    settings = {place: value for place, value in originals.items() if place not in theirs}
    _show(settings)
    _take_back(settings)
    changes.keep_originals({})
    print(f"\nMail no longer passes mailfilter. What it has learned is kept in {environment.state_dir(args)}.")


def _take_back(originals: Settings) -> None:
    """Postfix comes first. A server that is stopped will read its settings when it starts."""
    backwards = dict(reversed(originals.items()))
    _write(backwards, lambda place: place.is_in_postfix)
    with suppress(MailfilterError):
        call("postfix", "reload")
    if _unit() in originals:
        uninstall_service.uninstall(is_personal=False)
    _write(backwards, lambda place: not place.is_in_postfix)
    restart = [] if _unit() in originals else [("systemctl", "daemon-reload"), ("systemctl", "try-restart", SERVICE)]
    for command in [*restart, ("doveadm", "reload"), ("postqueue", "-f")]:
        with suppress(MailfilterError):
            call(*command)
