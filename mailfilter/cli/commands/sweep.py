"""`sweep`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import dataclass, field

from tqdm import tqdm

from mailfilter.accounts.inbox_sweep import sweep
from mailfilter.accounts.single_pass import carry_out_requests
from mailfilter.cli.environment import config_path, open_engine, read_config, state_dir
from mailfilter.config.account import Account
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.judge import Reason
from mailfilter.mail.printable import printable
from mailfilter.service import Context
from mailfilter.store.history import Action, Entry
from mailfilter.store.mailbox.requests import MoveRequests, State
from mailfilter.store.searching import SHORT_KEY

_VERBS = {
    Action.JUNKED: "junk",
    Action.TAGGED: "tag",
    Action.FILED: "file",
    Action.LABELLED: "label",
    Action.SET_ASIDE: "set aside",
}


@dataclass
class Swept:
    """What a sweep has decided in one account."""

    count: int = 0
    reasons: set[str] = field(default_factory=set)
    moves: list[Entry] = field(default_factory=list)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--account", metavar="NAME", help="only this account")
    parser.add_argument("--dry-run", action="store_true", help="show what would be moved, and move nothing")
    parser.add_argument("--json", action="store_true", help="print a JSON line for each message that is judged")


def run(args: Namespace) -> None:
    config = read_config(args, required=True)
    accounts = [account for account in config.account if args.account in (None, account.name)]
    if not accounts:
        names = ", ".join(account.name for account in config.account) or "none"
        wanted = f"account {args.account!r}" if args.account else "account to sweep"
        raise UsageError(f"there is no {wanted}; the config has {names}")
    with open_engine(args, config) as engine:
        context = Context(config, config_path(args), state_dir(args), engine, args.dry_run)
        swept, failures = {account.name: Swept() for account in accounts}, []
        for account in accounts:
            try:
                _judge(context, account, swept[account.name], args.json)
            except MailfilterError as error:
                failures.append(f"{account.name}: {error}")
        try:
            if not args.dry_run and (left := carry_out_requests(context)):
                failures.append(f"{left:,} of the moves are not made yet: `mailfilter run` will keep trying")
        except MailfilterError as error:
            failures.append(f"{error}; the moves stay queued, and `mailfilter run` will make them")
        for name, each in swept.items():
            if each.count or not failures:
                _report(context, name, each, args.json)
        if failures:
            raise MailfilterError("; ".join(failures))


def _judge(context: Context, account: Account, into: Swept, as_json: bool) -> None:
    """Moves are asked for on the way, so what it has decided counts even if it then fails."""
    with tqdm(desc=account.name, unit=" messages", disable=None, leave=False) as bar:

        def show_progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        for entry in sweep(context, account, show_progress):
            into.count += 1
            into.reasons.add(entry.reason)
            if entry.action != Action.KEPT:
                into.moves.append(entry._replace(extract=None))
            elif as_json:
                bar.write(_as_json(entry), sys.stdout)


def _report(context: Context, name: str, swept: Swept, as_json: bool) -> None:
    outcomes: Counter[str] = Counter()
    for planned in swept.moves:
        entry, outcome, words = _outcome(context, planned)
        outcomes[outcome] += 1
        line = f"{entry.key[:SHORT_KEY]}  {entry.score:.4f}  {words}  <{entry.sender}>  {entry.subject[:60]}"
        print(_as_json(entry) if as_json else printable(line))
    moves = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    summary = f"{name}: {swept.count:,} judged; {moves or 'nothing to move'}."
    if context.dry_run:
        summary += " This was a dry run: nothing was moved."
    if Reason.UNTRAINED in swept.reasons:
        summary += " The filter has learned too little to junk mail: `mailfilter status` says what it needs."
    print(summary, file=sys.stderr if as_json else sys.stdout)


def _outcome(context: Context, move: Entry) -> tuple[Entry, str, str]:
    """The entry that is true, and its words for the summary and for its own line."""
    verb, place = _VERBS[Action(move.action)], f" in {move.folder}" if move.folder else ""
    if context.dry_run:
        return move, f"to {verb}", f"would {verb}{place}"
    request = MoveRequests(context.store.database).of_message(move.account, move.key)
    if request and request.stamp and request.state == State.DONE:
        return move, (done := move.action.replace("-", " ")), done + place
    cause = f" ({request.cause})" if request and request.cause else ""
    return move._replace(action=Action.KEPT, reason="not-moved", folder=None), "not moved", f"not moved{cause}"


def _as_json(entry: Entry) -> str:
    fields = ("account", "key", "action", "verdict", "score", "reason", "folder", "sender", "subject")
    return json.dumps({name: getattr(entry, name) for name in fields})
