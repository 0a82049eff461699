"""What a user asks for outside their mail client: a button on the status page, or `undo`.

Lessons are taught here and now. Moves are only requested: the account's watcher makes and records them.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from mailfilter.engine import Engine
from mailfilter.engine.message_history import MessageHistory, histories_of
from mailfilter.errors import UsageError
from mailfilter.lesson import INBOX, Label
from mailfilter.store import Store
from mailfilter.store.history import AS_SPAM, ON_PAGE, Action, Entry
from mailfilter.store.lessons.queries import search_lessons
from mailfilter.store.mailbox import sort_targets
from mailfilter.store.mailbox.folders import Folders
from mailfilter.store.mailbox.intents import pack_entry
from mailfilter.store.mailbox.messages import JUNK
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests
from mailfilter.store.searching import Search
from mailfilter.teach.door import take_back, teaching
from mailfilter.teach.user_actions import Act, UserAction

UNDOABLE = (Action.JUNKED, Action.TAGGED, Action.FILED, Action.LABELLED, Action.SET_ASIDE, Action.RECOVERED)


class Press(NamedTuple):
    """One press of a button, as far as it concerns one account."""

    account: str
    model: str
    before: Sequence[MessageHistory]
    began: float
    ended: float
    targets: dict[str, str]  # Where it sent each message, by key.
    is_doubted: bool


class _Move(NamedTuple):
    message: MessageHistory
    action: Action
    target: str
    home: str
    source: str = ""


def folders_of(store: Store, account: str) -> list[str]:
    """Where mail can be filed. Empty while sorting is off."""
    targets = sort_targets(store.database, account)
    return [INBOX, *targets] if targets else []


def correct(
    engine: Engine, messages: Sequence[MessageHistory], model: str, label: Label, folder: str | None = None
) -> Press:
    """Teach what some messages of one account are, and have them moved to where that puts them."""
    store, account, began = engine.store, messages[0].entries[-1].account, time.time()
    targets, existing = folders_of(store, account), Folders(store.database, account).all()
    if folder and (label is Label.SPAM or folder not in (INBOX, *targets)):
        raise UsageError(f"This message cannot be filed in {folder!r}: there is no such folder to sort into.")
    actions, moves = [], []
    for message in messages:
        home = message.home if message.home in existing else INBOX
        target = JUNK if label is Label.SPAM else folder or home
        # Its lesson as spam has replaced the one that named its folder.
        is_returning = message.is_junk and target != INBOX and target in targets
        act = Act.MOVED if label is Label.SPAM or folder or target != message.destination else Act.SORTED
        is_accused = message.is_junk or message.is_doubted
        actions.append(UserAction(message.extract, label, act, target if is_returning else folder, is_accused))
        moves.append(_Move(message, _action(message, target), target, home))
    with teaching(engine, actions, account, model) as learned:
        _send(store, model, moves)
    sent_to = {move.message.extract.key: move.target for move in moves}
    return Press(account, model, messages, began, time.time(), sent_to, learned.may_be_slip)


def reverse(engine: Engine, press: Press) -> None:
    """Give each message the place and the lesson that it had. What the user has moved or taught since stays."""
    store, (account, model, before, began, ended, sent_to, _) = engine.store, press
    places = {each.extract.key: (each.destination, each.home, sent_to[each.extract.key]) for each in before}
    with store.transaction():
        for key in places:
            MoveRequests(store.database).drop_failed(account, key)
        now = [each for each in histories_of(store, account, places) if each.last_moved_at < began]
        _send(store, model, [_Move(message, Action.UNDONE, *places[message.extract.key]) for message in now])
    searches = [Search(key=key, since=began, until=ended) for key in places]
    lessons = [lesson for search in searches for lesson in search_lessons(store.database, model, search)]
    take_back(engine, model, lessons, math.inf)


def put_back(store: Store, moves: Sequence[Entry]) -> None:
    """Ask for the filter's moves to be reversed. This teaches nothing: a day's junk is still mostly spam."""
    requests = []
    for move in moves:
        target, verdict = (JUNK, Label.SPAM) if move.action == Action.RECOVERED else (INBOX, None)
        source = JUNK if move.action in AS_SPAM else move.folder or INBOX
        entry = move._replace(action=Action.RESTORED, reason="undo", verdict=verdict, score=None, folder=None)
        requests.append(_request(entry, target, source))
    with store.transaction():
        MoveRequests(store.database).ask(requests)


def _request(entry: Entry, target: str, source: str, home: str = "") -> MoveRequest:
    return MoveRequest(entry.account, entry.key, target, "", pack_entry(entry), time.time(), home=home, source=source)


def _action(message: MessageHistory, target: str) -> Action:
    if message.is_junk != (target == JUNK):
        return Action.RESCUED if message.is_junk else Action.REPORTED
    return Action.CONFIRMED if target in (message.place, message.home) else Action.REFILED


def _send(store: Store, model: str, moves: Sequence[_Move]) -> None:
    """Request each move that is needed. For mail that is in place or gone, the action has happened already."""
    requests, entries, now = MoveRequests(store.database), [], time.time()
    for message, action, target, home, source in moves:
        account, mail, whereabouts = message.entries[-1].account, message.extract, message.whereabouts
        verdict, folder = (Label.SPAM, None) if target == JUNK else (Label.HAM, None if target == INBOX else target)
        entry = Entry.on(mail, account, model, action, ON_PAGE)._replace(at=now, verdict=verdict, folder=folder)
        if not whereabouts.is_moving and (whereabouts.folder is None or target == message.place):
            requests.drop_failed(account, mail.key)
            entries.append(entry)
        else:
            requests.ask([_request(entry, target, source, home)])
    store.history.record(entries)
