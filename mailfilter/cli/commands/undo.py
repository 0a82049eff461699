"""`undo`."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from mailfilter.cli.commands.history import as_entries, describe
from mailfilter.cli.environment import config_path, open_engine, read_config, state_dir
from mailfilter.cli.given_mail import is_key
from mailfilter.cli.selection import selected_models, selection, selection_arguments
from mailfilter.engine import Engine
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.mail.extract import extract
from mailfilter.mail.sources import messages
from mailfilter.service import Context
from mailfilter.status.wording import counted
from mailfilter.store.history import Entry
from mailfilter.store.lessons.queries import Taught, lessons_by_key, search_lessons
from mailfilter.store.mailbox.requests import OPEN, MoveRequests, State
from mailfilter.store.searching import SHORT_KEY, Search
from mailfilter.teach import presses as corrections
from mailfilter.teach.door import is_covered, take_back

SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("message", nargs="?", metavar="MESSAGE", help="its key, as `history` shows it, or its file")
    selection_arguments(parser)
    parser.add_argument("--lessons", action="store_true", help="take back what was learned, and move nothing")
    parser.add_argument("--dry-run", action="store_true", help="show what would be undone")


def run(args: Namespace) -> None:
    if not args.message and args.since is None:
        raise UsageError("say what to undo: a message's key from `mailfilter history`, or --since TIME")
    config = read_config(args, required=not args.lessons)
    search = selection(args)._replace(key=_key_of(args.message) if args.message else "")
    with open_engine(args, config) as engine:
        models = selected_models(args, config, engine.store)
        if args.lessons:
            _take_back(engine, models, search, args.dry_run)
        else:
            _put_back(Context(config, config_path(args), state_dir(args), engine, args.dry_run), search, args.account)


def _key_of(message: str) -> str:
    if is_key(message):
        return message.lower()
    if message != "-" and not Path(message).is_file():
        raise UsageError(f"{message!r} is neither a file nor a key of 6 or more digits from `mailfilter history`")
    found = list(islice(messages(message), 2))
    if len(found) != 1:
        raise UsageError(f"{message} is not one message: to take back what many have taught, use `mailfilter forget`")
    return extract(found[0]).key


def _put_back(context: Context, search: Search, account: str) -> None:
    store, configured = context.store, {each.name for each in context.config.account}
    moves = [
        move for move in store.history.standing(search, account, corrections.UNDOABLE) if move.account in configured
    ]
    key = search.key
    if key and not (moves or lessons_by_key(store.database, key) or store.history.search(Search(key=key), limit=1)):
        raise MailfilterError(f"no message has the key {key}: see `mailfilter history`")
    _check_key(search, moves, "that message has no move to undo; to take back what it taught, add --lessons")
    _show(moves[-SHOWN:], len(moves))
    if context.dry_run or not moves:
        print(f"{counted(len(moves), 'message')} {'would be' if moves else 'to'} put back.")
        return
    from mailfilter.accounts.single_pass import carry_out_requests

    corrections.put_back(store, moves)
    try:
        carry_out_requests(context)
    except MailfilterError as error:
        raise MailfilterError(f"{error}; the moves stay queued, and `mailfilter run` will make them") from None
    requests = [
        request for move in moves if (request := MoveRequests(store.database).of_message(move.account, move.key))
    ]
    if done := sum(request.state == State.DONE for request in requests):
        print(f"Put {counted(done, 'message')} back, to stay there. Nothing is learned from that.")
        print("To keep a sender's next mail out of Junk, use `mailfilter allow`.")
    if waiting := [request for request in requests if request.state in OPEN]:
        print(f"Still queued for the daemon: {counted(len(waiting), 'move')}. {waiting[0].cause}".rstrip())
    if failed := [f"{each.key[:SHORT_KEY]}: {each.cause}" for each in requests if each.state == State.FAILED]:
        raise MailfilterError(f"{counted(len(failed), 'message')} could not be put back. {'; '.join(failed[:3])}")


def _take_back(engine: Engine, models: list[str], search: Search, dry_run: bool) -> None:
    by_model = {model: search_lessons(engine.store.database, model, search) for model in models}
    if not search.key:
        by_model = {
            model: [each for each in lessons if is_covered(each.teaching, search.since or 0)]
            for model, lessons in by_model.items()
        }
    found = [taught for lessons in by_model.values() for taught in reversed(lessons)]
    _check_key(search, found, "nothing was learned from that message")
    _show(as_entries(engine.store, found[-SHOWN:]), len(found))
    if dry_run or not found:
        print(f"Would forget {counted(len(found), 'message')}." if found else "There is nothing to forget.")
        return
    since = math.inf if search.since is None else search.since
    restored = sum(take_back(engine, model, some, since) for model, some in by_model.items() if some)
    print(f"Forgot {counted(len(found), 'message')}.")
    if restored:
        print(f"For {restored:,} of them, what it had learned before counts again.")


def _check_key(search: Search, found: Sequence[Entry | Taught], if_none: str) -> None:
    if search.key and not found:
        raise MailfilterError(if_none)
    if search.key and len({each.key for each in found}) > 1:
        raise UsageError(f"several keys start with {search.key}: give more digits")


def _show(last: Iterable[Entry], count: int) -> None:
    if count > SHOWN:
        print(f"({count - SHOWN:,} earlier ones are not shown)")
    for entry in last:
        print(describe(entry))
