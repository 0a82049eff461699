"""`status`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator

import msgspec

from mailfilter.cli.environment import open_engine, read_config, state_dir
from mailfilter.cli.json_lines import json_line
from mailfilter.daemon.lock import daemon_state
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.errors import StoreError
from mailfilter.mail.printable import printable
from mailfilter.status.health import (
    LISTED,
    Counts,
    ModelStatus,
    Status,
    add_self_tests,
    read_status,
    status_without_store,
)
from mailfilter.status.loaded_config import reload_notices
from mailfilter.status.wording import ago, counted
from mailfilter.store.searching import SHORT_KEY

CLUES = 15  # Of each kind.
FOLDERS_SHOWN = 12

Clues = dict[str, list[tuple[str, float]]]  # Words and their weights, under "spam" and "ham".


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--clues", action="store_true", help="list each model's most telling words")


def run(args: Namespace) -> int:
    config, daemon = read_config(args), daemon_state(state_dir(args))
    clues: dict[str, Clues] = {}
    try:
        with open_engine(args, config) as engine:
            status = read_status(engine.store, config, daemon, model=args.model or "")
            add_self_tests(engine, status)
            if args.clues:
                clues = {model.name: _clues(engine, model.name) for model in _foremost(status.models)}
    except StoreError as error:
        status = status_without_store(str(error), config, daemon == "running")
    if daemon == "running":
        status.attention += reload_notices(state_dir(args))
    if args.json:
        fields = msgspec.structs.asdict(status) | ({"clues": clues} if args.clues else {})
        print(json_line(fields))
    else:
        print(*map(printable, _lines(status, clues)), sep="\n")
    return StoreError.exit_code if status.store_problem else 0


def _clues(engine: Engine, model: str) -> Clues:
    spam, ham = engine.telling_words(model, CLUES)
    return {"spam": spam, "ham": ham}


def _lines(status: Status, clues: dict[str, Clues]) -> Iterator[str]:
    yield f"Daemon: {'running' if status.daemon_running else 'not running'}"
    if len(status.accounts) > LISTED:
        yield from _accounts_in_sum(status)
    else:
        for account in status.accounts:
            yield f"Account {account.name}: {account.health}, last scan {ago(account.last_scan)}, model {account.model}"
            yield _mail(account.mail, status.days, "junked") + f", {account.mail.corrected:,} corrected"
            for each in account.questions:
                yield f"  is this spam?  {each.key[:SHORT_KEY]}  <{each.sender}>  {each.subject[:60]}"
    for listener in status.listeners:
        yield f"Listener {listener.name}: {listener.listen}{', in shadow: see `mailfilter compare`' * listener.shadow}"
        yield _mail(listener.mail, status.days, "marked as spam")
    for model in _foremost(status.models):
        yield from _model(model, clues.get(model.name, {}))
    if (more := len(status.models) - LISTED) > 0:
        yield f"And {counted(more, 'more model')}: name one with --model."
    yield ""
    yield "Needs attention:" if status.attention else "Nothing needs attention."
    yield from (f"  - {notice}" for notice in status.attention[:LISTED])
    if (more := len(status.attention) - LISTED) > 0:
        yield f"  - And {more:,} more, which --json lists."


def _accounts_in_sum(status: Status) -> Iterator[str]:
    conditions = Counter(account.health for account in status.accounts)
    yield f"Accounts: {', '.join(f'{count:,} {health}' for health, count in conditions.most_common())}"
    mail = Counts(*map(sum, zip(*(msgspec.structs.astuple(each.mail) for each in status.accounts), strict=True)))
    yield _mail(mail, status.days, "junked") + f", {mail.corrected:,} corrected"


def _foremost(models: list[ModelStatus]) -> list[ModelStatus]:
    return sorted(models, key=lambda model: model.name != DEFAULT_MODEL)[:LISTED]


def _mail(mail: Counts, days: int, as_spam: str) -> str:
    return f"  in {days} days: {counted(mail.judged, 'message')}, {mail.junked:,} {as_spam}, {mail.filed:,} filed"


def _model(model: ModelStatus, clues: Clues) -> Iterator[str]:
    yield f"Model {model.name}: lessons from {model.ham:,} ham, {model.spam:,} spam and {model.sent:,} sent"
    if model.users:
        yield f"  with lessons of their own on top: {counted(model.users, 'user')}"
    if model.self_test:
        yield f"  {model.self_test}"
    if folders := [f"{folder} {count:,}" for folder, count in model.folders.items()]:
        more = f", and {len(folders) - FOLDERS_SHOWN} more" if len(folders) > FOLDERS_SHOWN else ""
        yield f"  folder lessons: {', '.join(folders[:FOLDERS_SHOWN])}{more}"
    for kind, telling in clues.items():
        yield f"  most telling of {kind}:{'' if telling else ' none yet'}"
        yield from (f"    {weight:+6.2f}  {word}" for word, weight in telling)
