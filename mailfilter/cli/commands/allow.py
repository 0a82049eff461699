"""`allow`, and `block` too."""

import sys
import time
from argparse import ArgumentParser, Namespace

from mailfilter.cli.environment import config_path, model_name, open_state, read_config, state_dir
from mailfilter.cli.prompts import confirm
from mailfilter.config.verdicts import check_senders
from mailfilter.daemon.lock import is_daemon_running
from mailfilter.engine.chores import REFRESH_SECONDS
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.judge.lists import tidy
from mailfilter.mail.printable import printable
from mailfilter.status.listing import effect_of, owner_name, question_on
from mailfilter.store.sender_lists import EVERYONE, ListedSender, SenderList, SenderLists


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("senders", nargs="*", metavar="SENDER", help="an address or a domain; with none, show the list")
    parser.add_argument("--remove", action="store_true", help="take them off the list")
    parser.add_argument("--yes", action="store_true", help="do not ask before listing all of a mail provider")


def run(args: Namespace) -> None:
    name = SenderList(args.command)
    try:
        check_senders("the command", args.senders)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if args.remove and not args.senders:
        raise UsageError("name the sender to remove")
    config, owner = read_config(args), model_name(args) if args.model or args.user else EVERYONE
    patterns, configured = dict.fromkeys(map(tidy, args.senders)), list(map(tidy, getattr(config.filter, name)))
    new = [] if args.remove else [ListedSender(owner, pattern, name) for pattern in patterns]
    for question in () if args.yes else filter(None, map(question_on, new)):
        if not (sys.stdin.isatty() and confirm(question)):
            raise UsageError("nothing was changed" if sys.stdin.isatty() else f"{question}? Then add --yes")
    with open_state(args, config) as store:
        lists = SenderLists(store.database)
        stored = lists.all()
        if not patterns:
            _show(name, [each for each in stored if each.list == name and owner in (EVERYONE, each.owner)], configured)
            return
        old = [each for each in lists.overruled_by(owner, patterns) if each.list == name or not args.remove]
        if args.remove and (missing := sorted(patterns.keys() - {each.pattern for each in old})):
            raise MailfilterError(_why_not_removed(ListedSender(owner, missing[0], name), stored, configured, args))
        lists.exchange(old, new)
        stored = lists.all()
    if is_daemon_running(state_dir(args)):
        time.sleep(REFRESH_SECONDS)  # So that it is in force when we say so.
    removals = [f"Took {pattern} off the {name} list." for pattern in patterns]
    print(*map(printable, [effect_of(each, stored, config.filter) for each in new] or removals), sep="\n")


def _why_not_removed(wanted: ListedSender, stored: list[ListedSender], configured: list[str], args: Namespace) -> str:
    _, pattern, name = wanted
    if pattern in configured:
        return f"{pattern} is on the {name} list in {config_path(args)}: take it out there"
    if owners := [owner_name(each.owner) for each in stored if each[1:] == wanted[1:]]:
        return f"{pattern} is on the {name} list for {owners[0]}: say whose list you mean, with --for or --model"
    return f"{pattern} is not on the {name} list"


def _show(name: SenderList, stored: list[ListedSender], configured: list[str]) -> None:
    lines = [each.pattern + (f"  (for {owner_name(each.owner)})" if each.owner else "") for each in stored]
    lines += [f"{pattern}  (in the config)" for pattern in configured]
    print(*map(printable, lines or [f"The {name} list is empty."]), sep="\n")
