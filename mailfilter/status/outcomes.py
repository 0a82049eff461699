"""What was done with a message or a sender, and where a message is, in words."""

import time
from collections.abc import Iterator

from mailfilter.lesson import INBOX, Label
from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.history import Action
from mailfilter.store.mailbox.messages import JUNK
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests, State
from mailfilter.store.mailbox.whereabouts import Whereabouts

FAILURE_SECONDS = 86400  # For so long a failed move needs attention.
OVERDUE_SECONDS = 30
MOST_LISTED = 100


def outcome(action: str, verdict: str | None, folder: str | None) -> str:
    if action == Action.TRIAL:
        plan = "junk" if verdict == Label.SPAM else f"move to {folder_name(folder)}" if folder else "keep"
        return f"trial: would {plan}"
    if action in (Action.KEPT, Action.PASSED) and verdict == "unsure":
        return f"{action}, unsure"
    if action == Action.PASSED and verdict == Label.SPAM:
        return "spam, passed in shadow"
    if action == Action.CONFIRMED and verdict == Label.SPAM:
        return "confirmed spam"
    return "junked by others" if action == Action.IN_JUNK else action.replace("-", " ")


def folder_name(folder: str) -> str:
    return {JUNK: "Junk", INBOX: "the inbox"}.get(folder, folder)


def where(whereabouts: Whereabouts) -> str:
    folder, _, request = whereabouts
    place = f"In {folder_name(folder)}." if folder else "Deleted or moved away."
    if request is None or request.state == State.DONE:
        return place
    state = "Could not be moved" if request.state == State.FAILED else "Waiting to be moved"
    return f"{place} {state} to {folder_name(request.target)}{f': {request.cause}' if request.cause else ''}."


def unfulfilled_moves(store: Store, account: str) -> list[MoveRequest]:
    """Of one account, or of all if that is the empty name."""
    return MoveRequests(store.database).unfulfilled(account, time.time() - FAILURE_SECONDS, MOST_LISTED)


def move_notices(store: Store, account: str) -> Iterator[str]:
    requests = unfulfilled_moves(store, account)
    failed = [each for each in requests if each.state == State.FAILED]
    overdue = [
        each for each in requests if each.state != State.FAILED and time.time() - each.asked_at > OVERDUE_SECONDS
    ]
    for some, trouble in ((failed, "could not be made"), (overdue, "cannot be made yet")):
        if some:
            cause = f": {some[0].cause}" if some[0].cause else ""
            yield f"{'At least ' * (len(some) == MOST_LISTED)}{counted(len(some), 'requested move')} {trouble}{cause}."
