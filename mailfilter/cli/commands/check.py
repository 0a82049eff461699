"""`check`: the config, the store, and every connection that the daemon would make. It changes no mail."""

import json
import os
import stat
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from mailfilter.accounts.sync.layout import Layout
from mailfilter.accounts.watcher import NO_IDLE_SECONDS
from mailfilter.cli import environment
from mailfilter.cli.commands.install_service import RUNTIME_FOLDER
from mailfilter.cli.environment import config_path, open_state, read_config, state_dir
from mailfilter.cli.folder_setup import NO_JUNK_YET
from mailfilter.cli.server.service_access import out_of_reach
from mailfilter.config import LISTENERS, Config
from mailfilter.config.account import Account
from mailfilter.config.address import parse_address
from mailfilter.config.listeners import RelaySettings, TransitSettings
from mailfilter.daemon.lock import daemon_state, is_daemon_running
from mailfilter.errors import MailfilterError, StoreError
from mailfilter.lesson import INBOX
from mailfilter.login.credentials import connect
from mailfilter.mail.printable import printable
from mailfilter.mta import smtp
from mailfilter.mta.maildirs import watched
from mailfilter.mta.sockets import listening_on
from mailfilter.status.attention import loss_notices
from mailfilter.status.health import lesson_notices, read_status
from mailfilter.status.stoppages import NOT_RUNNING, DaemonState, stoppages
from mailfilter.status.wording import counted
from mailfilter.store.mailbox.folders import Folders
from mailfilter.store.sqlite.soundness import require_soundness

AT_ONCE = 8  # Accounts often share a server, which may limit the connections from one address.
NOT_FILTERING = "The set-up is sound, but mail is not being filtered."
NOT_JUNKING = "The set-up is sound, but it must learn from more mail before it junks spam."
LOSSES = "The set-up is sound, but see the losses above."
NOTICES = ("filtering", "losses", "lessons")  # These are listed only when something is amiss.

Check = Callable[[], Iterable[str]]  # Gives what it saw, or raises MailfilterError.


class Finding(msgspec.Struct):
    subject: str
    ok: bool
    notes: list[str]
    problem: str = ""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object for each check")
    parser.add_argument("--to", metavar="ADDRESS", help="the user to whom a server's test message goes")
    parser.add_argument("--quick", action="store_true", help="only ask whether the daemon is running and filtering")


def run(args: Namespace) -> int:
    config, failures = read_config(args, required=True), 0
    daemon = daemon_state(state_dir(args))
    stopped, untaught = _hindrances(args, config, daemon)
    if args.quick:
        print(*map(printable, stopped or ["The daemon is running." if daemon == "running" else NOT_RUNNING]), sep="\n")
        return 1 if stopped or daemon != "running" else 0
    # With no daemon running, stoppages may be out of date. They are then shown, but fail no check.
    checks = [*_checks(args, config), *([("filtering", partial(_filtering, stopped, daemon))] if stopped else [])]
    losses = _losses(args, config)
    checks += [("losses", lambda: losses)] if losses else []
    checks += [("lessons", lambda: untaught)] if untaught else []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for finding in pool.map(lambda named: _carry_out(*named), checks):
            failures += not finding.ok
            print(json.dumps(msgspec.to_builtins(finding)) if args.json else _described(finding), flush=True)
    if not args.json:
        summary = NOT_FILTERING if stopped else NOT_JUNKING if untaught else LOSSES if losses else "All is well."
        print(f"\n{failures} of the checks failed." if failures else f"\n{summary}")
    return 1 if failures else 0


def _checks(args: Namespace, config: Config) -> Iterator[tuple[str, Check]]:
    yield "config", partial(_config, config_path(args), config)
    yield "store", partial(_store, args, config)
    first_names = _first_names(args, config) if config.account else {}
    for account in config.account:
        renamed = first_names.get(account.name, {})
        yield f"account {account.name}", partial(_account, account, config, state_dir(args), renamed)
    if config.transit.has_maildirs:
        yield "Maildirs", partial(_maildirs, config.transit, state_dir(args))
    for name in LISTENERS:
        if section := getattr(config, name):
            yield f"{name} listener", partial(_listener, name, section.listen, state_dir(args))
        if isinstance(section, RelaySettings):
            yield f"{name} next hop", partial(_next_hop, name, section)
    if os.geteuid() == 0 and state_dir(args).exists() and state_dir(args).stat().st_uid != 0:
        yield "service", partial(_service, config, state_dir(args))
    if os.geteuid() == 0 and config_path(args) == environment.SYSTEM_CONFIG and environment.server_record().exists():
        yield "test message", partial(_server, config, state_dir(args), args.to)


def _carry_out(subject: str, check: Check) -> Finding:
    notes: list[str] = []
    try:
        notes.extend(check())
    except MailfilterError as error:
        return Finding(subject, False, notes, str(error))
    return Finding(subject, True, notes)


def _described(finding: Finding) -> str:
    first, *rest = map(printable, [*finding.problem.splitlines(), *finding.notes])
    mark = "FAILED" if not finding.ok else "NOTE" if finding.subject in NOTICES else "ok"
    return "\n        ".join([f"{mark:<8}{printable(finding.subject)}: {first}", *rest])


def _config(path: Path, config: Config) -> Iterator[str]:
    yield str(path)
    if not config.account and not any(getattr(config, name) for name in LISTENERS):
        yield "it has no account or listener: `mailfilter init` adds an account"


def _maildirs(settings: TransitSettings, folder: Path) -> Iterator[str]:
    maildirs, faults = watched.configured(settings)
    readable, unreadable = watched.try_reading(maildirs)
    if faults or unreadable:
        raise MailfilterError(watched.describe(faults + unreadable))
    yield f"{readable:,} can be read, and {len(maildirs) - readable:,} do not exist yet"
    if os.geteuid() == 0 and not is_daemon_running(folder):
        yield "that was as root: check again once the daemon runs, to hear what it can read"


def _store(args: Namespace, config: Config) -> Iterator[str]:
    with open_state(args, config) as store:
        yield "PostgreSQL answers" if config.store.url else f"SQLite in {state_dir(args)}"
        require_soundness(store, at_a_glance=True)
        if obstacle := store.database.why_unwritable():
            raise StoreError(obstacle)
        known = {*store.lessons.extents(), *map(config.model_of, config.account)}
    for model in sorted(set(config.transit.models.values()) - known):
        yield f"[transit.models] names the model {model!r}, which has no lessons and no account: default stands in"


def _hindrances(args: Namespace, config: Config, daemon: DaemonState) -> tuple[list[str], list[str]]:
    """What has stopped, and what needs lessons. Both are empty before the first start, and if the store fails."""
    with suppress(MailfilterError), open_state(args, config) as store:
        if daemon != "unused" or store.health.all():
            status = read_status(store, config, daemon)
            return list(stoppages(store, config, daemon)), list(lesson_notices(status, config))
    return [], []


def _losses(args: Namespace, config: Config) -> list[str]:
    with suppress(MailfilterError), open_state(args, config) as store:
        return list(loss_notices(store))
    return []


def _filtering(stopped: list[str], daemon: DaemonState) -> list[str]:
    if daemon == "running":
        raise MailfilterError("\n".join(stopped))
    return stopped


def _first_names(args: Namespace, config: Config) -> dict[str, dict[str, str]]:
    """Of each account's folders. Nothing if the store fails, which has a check of its own."""
    with suppress(MailfilterError), open_state(args, config) as store:
        return {account.name: Folders(store.database, account.name).first_names() for account in config.account}
    return {}


def _account(account: Account, config: Config, folder: Path, first_names: dict[str, str]) -> Iterator[str]:
    with connect(account, folder, account.timeout_seconds) as connection:
        yield f"logged in to {account.host}:{account.effective_port} as {account.user}"
        layout = Layout(connection.list_folders(), account, first_names)
        inbox = connection.select(INBOX)
        yield f"{counted(len(layout.roles), 'folder')}, and {counted(inbox.exists, 'message')} in the inbox"
        if connection.can_idle:
            yield "the server announces new mail at once"
        else:
            yield f"the server has no IDLE, so new mail can wait for {min(account.poll_seconds, NO_IDLE_SECONDS):g} s"
        keywords = [*layout.keywords.values(), *([account.spam_keyword] if account.spam_action == "tag" else [])]
        lost = sorted({keyword for keyword in keywords if not connection.keeps_keyword(keyword)})
    yield from _destinations(account, config, layout)
    if account.password_file and account.password_file.stat().st_mode & stat.S_IROTH:
        yield f"other users can read the password: run `chmod o-r {account.password_file}`"
    problems = [f"the server does not keep the keyword {keyword}: have mail moved, not tagged" for keyword in lost]
    if problems := layout.complaints + problems:
        raise MailfilterError("\n".join(problems))


def _destinations(account: Account, config: Config, layout: Layout) -> Iterator[str]:
    if account.spam_action == "tag":
        yield f"spam is tagged {account.spam_keyword}, and stays in the inbox"
    elif layout.junk:
        yield f"spam goes to {layout.junk}"
    elif not account.junk_folder:
        yield NO_JUNK_YET
    yield f"good mail is sorted into {', '.join(layout.targets)}" if layout.targets else "no folder is sorted into"
    for rule in config.rule:
        if rule.folder.upper() != INBOX and not layout.target_named(rule.folder):
            yield f"the rule for {rule.folder!r} does nothing here, since there is no such folder"


def _listener(name: str, listen: str, folder: Path) -> Iterator[str]:
    address = parse_address(listen)
    if is_daemon_running(folder):
        yield f"{address} was not tried, since the daemon is running"
    elif Path(address.path).parent == RUNTIME_FOLDER and not RUNTIME_FOLDER.exists():
        yield f"{address} was not tried, since systemd makes its folder when the service starts"
    else:
        with listening_on(address, name):
            yield f"{address} is free to listen on"


def _service(config: Config, folder: Path) -> Iterator[str]:
    if paths := out_of_reach(config, folder):
        raise MailfilterError(
            f"it cannot use {', '.join(paths)}, though root can: let the user {folder.owner()} do so, and in "
            "`systemctl edit mailfilter` name a folder under /home or /tmp in BindPaths=, or one to write to in "
            "ReadWritePaths="
        )
    yield "it can use each file and socket that the config names"


def _server(config: Config, folder: Path, recipient: str | None) -> Iterator[str]:
    from mailfilter.cli.commands.init_server import plan
    from mailfilter.cli.server.trial_delivery import send_test_message

    if outdated := [place.name for place in plan(config).settings]:
        yield f"`mailfilter init-server` would now change {', '.join(outdated)}"
    if not is_daemon_running(folder):
        raise MailfilterError("none was sent, as the service is stopped, and mail waits in Postfix's queue")
    yield send_test_message(config, folder, recipient)


def _next_hop(name: str, settings: RelaySettings) -> Iterator[str]:
    smtp.probe(name, settings)
    yield f"{settings.relay} answers"
