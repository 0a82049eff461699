"""`history`."""

import heapq
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

import msgspec

from mailfilter.cli.environment import open_engine, read_config
from mailfilter.cli.json_lines import json_line
from mailfilter.cli.selection import selected_models, selection, selection_arguments
from mailfilter.config import Config
from mailfilter.engine import Engine
from mailfilter.engine.users import policy_of_account
from mailfilter.errors import UsageError
from mailfilter.mail.printable import printable
from mailfilter.status import events
from mailfilter.status.events import LEARNED, Event
from mailfilter.status.outcomes import outcome
from mailfilter.status.reasons import reasons
from mailfilter.status.wording import because, clock, percent
from mailfilter.store.history import Action
from mailfilter.store.layer_names import layer_name
from mailfilter.store.searching import SHORT_KEY

MAX_LIMIT = 100_000
CLUES = 8


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="WORD", help="of the sender, subject or key, or of what the MTA told"
    )
    selection_arguments(parser)
    actions = [*map(str, Action), LEARNED]
    parser.add_argument(
        "--action", action="append", default=[], choices=actions, metavar="ACTION", help=f"only: {', '.join(actions)}"
    )
    parser.add_argument("--unsure", action="store_true", help="only mail of which the filter was unsure")
    parser.add_argument("--limit", type=int, default=30, metavar="N", help="show the newest N (default: 30)")
    parser.add_argument("--clues", action="store_true", help="add each message's reasons and strongest clues")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def run(args: Namespace) -> None:
    if not 0 < args.limit <= MAX_LIMIT:
        raise UsageError(f"--limit is {args.limit}: choose 1 to {MAX_LIMIT}, and use --until for what came before")
    config = read_config(args)
    search = selection(args)._replace(text=" ".join(args.words), is_unsure=args.unsure)
    with open_engine(args, config) as engine:
        models, found = selected_models(args, config, engine.store), []
        if set(args.action) != {LEARNED}:
            found += events.decisions(engine.store, search, args.account, args.action, args.limit)
        if (LEARNED in args.action or not args.action) and not args.unsure:
            found += events.lessons(engine.store, search, models, args.limit)
        for event in reversed(heapq.nlargest(args.limit, found, key=lambda event: event.at)):
            clues = _clues(engine, event) if args.clues else []
            why = _reasons(engine, config, event) if args.clues else []
            print(_as_json(event, why, clues) if args.json else describe(event, why, clues))
    if not found and not args.json:
        print("Nothing found.")


def describe(event: Event, reasons: Sequence[str] = (), clues: Sequence[tuple[str, float]] = ()) -> str:
    what = (
        f"{LEARNED} {event.verdict}" if event.action == LEARNED else outcome(event.action, event.verdict, event.folder)
    )
    why = [because(event.reason)]
    why += [f"spam score {percent(event.score)}"] if event.score is not None else []
    why += [f"folder {event.folder}"] if event.folder else []
    name = event.extract.sender_name[:60] if event.extract else ""
    sender = f"{name} <{event.sender}>" if name else event.sender
    message = f"{sender or '(no sender)'}: {event.subject[:200]}"
    lines = [
        f"{clock(event.at)}  {event.key[:SHORT_KEY]}  {what:<12}  {message}",
        f"    {event.account or event.user or f'model {event.model}'}: {', '.join(filter(None, why))}",
    ]
    facts = {"queue id": event.queue_id, "client": event.client, "to": " ".join(event.recipients)[:200]}
    if told := [f"{name} {value}" for name, value in (facts | {"Message-ID": event.message_id}).items() if value]:
        lines.append(f"    {', '.join(told)}")
    if reasons:
        lines.append(f"    reasons now: {'; '.join(reasons)}")
    if clues:
        lines.append(f"    clues: {', '.join(f'{word} {weight:+.1f}' for word, weight in clues)}")
    return "\n".join(map(printable, lines))


def _reasons(engine: Engine, config: Config, event: Event) -> list[str]:
    if not event.extract:
        return []
    account = next((each for each in config.account if each.name == event.account), None)
    policy = policy_of_account(config, account, engine.store) if account else None
    return reasons(engine.judge_extracts([event.extract], layer_name(event.model, event.user), policy)[0])


def _clues(engine: Engine, event: Event) -> list[tuple[str, float]]:
    return engine.clues(event.extract, event.model)[:CLUES] if event.extract else event.clues


def _as_json(event: Event, reasons: list[str], clues: list[tuple[str, float]]) -> str:
    fields = msgspec.structs.asdict(event)
    del fields["extract"], fields["clues"]
    fields |= {"reasons": reasons} if reasons else {}
    fields |= {"clues": clues} if clues else {}
    return json_line(fields)
