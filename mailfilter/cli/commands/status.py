"""`status`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator

import msgspec

from mailfilter.cli.environment import open_engine, read_config, state_dir
from mailfilter.cli.output import json_line
from mailfilter.daemon.lock import daemon_state
from mailfilter.errors import StoreError
from mailfilter.mail.printable import printable
from mailfilter.status.attention import reload_notices
from mailfilter.status.health import LISTED, ModelStatus, Status, add_expectation, read_status, status_without_store
from mailfilter.status.results import Counts
from mailfilter.status.wording import ago, counted, label_name
from mailfilter.store.searching import SHORT_KEY
from mailfilter.store.sqlite.soundness import require_soundness

CLUES = 15  # Of each kind.
FOLDERS_SHOWN = 12

Clues = dict[str, list[tuple[str, float]]]  # Words and their weights, under "spam" and "ham".


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--clues", action="store_true", help="list the most telling words")


def run(args: Namespace) -> int:
    config, daemon = read_config(args), daemon_state(state_dir(args))
    clues: dict[str, Clues] = {}
    try:
        with open_engine(args, config) as engine:
            require_soundness(engine.store, at_a_glance=True)
            status = read_status(engine.store, config, daemon, model=args.model or "")
            add_expectation(engine, status)
            if args.clues:
                telling = {model.name: engine.telling_words(model.name, CLUES) for model in status.models[:LISTED]}
                clues = {name: {"spam": spam, "ham": ham} for name, (spam, ham) in telling.items()}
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


def _lines(status: Status, clues: dict[str, Clues]) -> Iterator[str]:
    yield from status.results.lines() if status.results else ()
    yield from (model.self_test for model in status.models if model.self_test)
    yield ""
    yield f"Daemon: {'running' if status.daemon_running else 'not running'}"
    is_alone = len(status.accounts) + len(status.listeners) == 1
    if len(status.accounts) > LISTED:
        conditions = Counter(account.health for account in status.accounts)
        yield f"Accounts: {', '.join(f'{count:,} {health}' for health, count in conditions.most_common())}"
    for account in status.accounts if len(status.accounts) <= LISTED else ():
        model = f", model {account.model}" if len(status.models) > 1 else ""
        yield f"Account {account.name}: {account.health}, last scan {ago(account.last_scan)}{model}"
        yield from _mail(account.mail, "junked", is_alone)
        if account.last_scan and not account.proves_senders:
            yield "  No sender can be proven: your server was not seen to check who sent each message."
        for each in account.questions:
            yield f"  in question: {each.key[:SHORT_KEY]}  <{each.sender}>  {each.subject[:60]}"
    for listener in status.listeners:
        yield f"Listener {listener.name}: {listener.listen}{', in shadow: see `mailfilter compare`' * listener.shadow}"
        yield from _mail(listener.mail, "marked as spam", is_alone)
        if not listener.proves_senders:
            yield "  No sender can be proven: [filter] has no authserv_ids."
    for each_model in status.models[:LISTED]:
        yield from _model(each_model, clues.get(each_model.name, {}), is_named=len(status.models) > 1)
    if (more := len(status.models) - LISTED) > 0:
        yield f"And {counted(more, 'more model')}: name one with --model."
    yield ""
    yield "Needs attention:" if status.attention else "Nothing needs attention."
    yield from (f"  - {notice}" for notice in status.attention[:LISTED])
    if (more := len(status.attention) - LISTED) > 0:
        yield f"  - And {more:,} more, which --json lists."


def _mail(mail: Counts, as_spam: str, is_alone: bool) -> Iterator[str]:
    if not is_alone:
        mistakes = f", {mail.missed:,} spam missed, {mail.rescued:,} rescued" if mail.missed or mail.rescued else ""
        yield f"  {counted(mail.judged, 'message')}, {mail.junked:,} {as_spam}{mistakes}"
    if mail.filed:
        yield f"  {mail.filed:,} filed in folders"


def _model(model: ModelStatus, clues: Clues, is_named: bool) -> Iterator[str]:
    who = f"Model {model.name}" if is_named else "It"
    yield f"{who} has learned from {counted(model.ham, 'good message')}, {model.spam:,} spam and {model.sent:,} sent"
    if model.users:
        yield f"  with corrections of their own on top: {counted(model.users, 'user')}"
    if folders := [f"{folder} {count:,}" for folder, count in model.folders.items()]:
        more = f", and {len(folders) - FOLDERS_SHOWN} more" if len(folders) > FOLDERS_SHOWN else ""
        yield f"  by folder: {', '.join(folders[:FOLDERS_SHOWN])}{more}"
    for kind, telling in clues.items():
        yield f"  most telling of {label_name(kind)}:{'' if telling else ' none yet'}"
        yield from (f"    {weight:+6.2f}  {word}" for word, weight in telling)
