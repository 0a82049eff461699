"""`history`."""

import heapq
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence

from mailfilter.cli.environment import open_engine, read_config
from mailfilter.cli.output import json_line
from mailfilter.cli.selection import selected_models, selection, selection_arguments
from mailfilter.config import Config
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.engine.users import policy_of_account
from mailfilter.errors import UsageError
from mailfilter.lesson import Label, Origin
from mailfilter.mail.printable import printable
from mailfilter.status.outcomes import outcome
from mailfilter.status.reasons import reasons
from mailfilter.status.wording import because, clock, label_name, percent
from mailfilter.store import Store
from mailfilter.store.history import AS_FOLDER, Action, Entry
from mailfilter.store.layer_names import model_in, split_name
from mailfilter.store.lessons.queries import Taught, search_lessons
from mailfilter.store.packing import unpack_extract
from mailfilter.store.searching import SHORT_KEY

MAX_LIMIT = 100_000
CLUES = 8
LEARNED = "learned"  # The action of a lesson, whose verdict is its label and whose reason is its origin.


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
        store, models, found = engine.store, selected_models(args, config, engine.store), []
        if set(args.action) != {LEARNED}:
            found += store.history.search(search, args.account, args.action, args.limit)
        if (LEARNED in args.action or not args.action) and not args.unsure:
            lessons = (each for model in models for each in search_lessons(store.database, model, search, args.limit))
            found += as_entries(store, heapq.nlargest(args.limit, lessons, key=lambda each: each.teaching.taught_at))
        for entry in reversed(heapq.nlargest(args.limit, found, key=lambda entry: entry.at)):
            why, clues = _grounds(engine, config, entry) if args.clues else ([], [])
            print(_as_json(entry, why, clues) if args.json else describe(entry, why, clues))
    if not found and not args.json:
        print("Nothing found.")


def as_entries(store: Store, lessons: Iterable[Taught]) -> Iterator[Entry]:
    """Leaves out what has just been taken back."""
    for model, key, (label, origin, folder, at, teacher), _ in lessons:
        is_silent_spam = (label, origin) == (Label.SPAM, Origin.KEPT)
        actions = [each.action for each in store.history.of_message(teacher, key)] if is_silent_spam else []
        reason = "deleted" if actions and actions[-1] in (Action.KEPT, Action.SET_ASIDE, *AS_FOLDER) else origin
        for lesson in store.lessons.find(model, [key]).values():
            entry = Entry.on(unpack_extract(lesson.extract), "", model, LEARNED, reason)
            yield entry._replace(at=at, key=key, verdict=label, folder=folder)


def describe(entry: Entry, reasons: Sequence[str] = (), clues: Sequence[tuple[str, float]] = ()) -> str:
    is_lesson, (model, user) = entry.action == LEARNED, split_name(entry.model)
    what = f"{LEARNED} {label_name(entry.verdict)}" if is_lesson else outcome(entry.action, entry.verdict, entry.folder)
    whose = entry.account or user or (f"model {model}" if model != DEFAULT_MODEL else "")
    why = [because(entry.reason)]
    why += [f"spam score {percent(entry.score)}"] if entry.score is not None else []
    why += [f"folder {entry.folder}"] if entry.folder else []
    sender = f"{name} <{entry.sender}>" if (name := entry.sender_name[:60]) else entry.sender
    lines = [
        f"{clock(entry.at)}  {entry.key[:SHORT_KEY]}  {what:<12}  {sender or '(no sender)'}: {entry.subject[:200]}",
        f"    {whose}{': ' * bool(whose)}{', '.join(filter(None, why))}",
    ]
    facts = {"queue id": entry.queue_id, "client": entry.client, "to": entry.recipients[:200]}
    if told := [f"{name} {value}" for name, value in (facts | {"Message-ID": entry.message_id}).items() if value]:
        lines.append(f"    {', '.join(told)}")
    if reasons:
        lines.append(f"    reasons now: {'; '.join(reasons)}")
    if clues:
        lines.append(f"    clues: {', '.join(f'{word} {weight:+.1f}' for word, weight in clues)}")
    return "\n".join(map(printable, lines))


def _grounds(engine: Engine, config: Config, entry: Entry) -> tuple[list[str], list[tuple[str, float]]]:
    """Its reasons and clues as they are now. Of mail in transit, only the clues that it had then are kept."""
    if not entry.extract:
        return [], entry.weighed_clues
    mail = unpack_extract(entry.extract)
    account = next((each for each in config.account if each.name == entry.account), None)
    policy = policy_of_account(config, account, engine.store) if account else None
    [judgement] = engine.judge_extracts([mail], entry.model, policy)
    return reasons(judgement), engine.clues(mail, model_in(entry.model))[:CLUES]


def _as_json(entry: Entry, reasons: list[str], clues: list[tuple[str, float]]) -> str:
    fields, (model, user) = entry._asdict(), split_name(entry.model)
    del fields["extract"], fields["clues"]
    fields |= {"account": entry.account or None, "model": model, "user": user, "recipients": entry.recipients.split()}
    return json_line(fields | {name: some for name, some in (("reasons", reasons), ("clues", clues)) if some})
