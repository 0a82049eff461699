"""Turns the moves that `undo`, `sweep` and the status page ask for into intents."""

import logging

from mailfilter.accounts.acting.moves import Mover
from mailfilter.accounts.sync.mailbox import BATCH, Mailbox
from mailfilter.lesson import INBOX
from mailfilter.store.mailbox.messages import JUNK, Hand, Known, Place
from mailfilter.store.mailbox.requests import GONE, PLACED, MoveRequest, State
from mailfilter.store.searching import SHORT_KEY


def take_requests(box: Mailbox, mover: Mover) -> bool:
    """Take one batch, just after a scan of all folders, and tell whether there was one."""
    account, under_way = box.account.name, {intent.key for intent in box.intents.all()}
    # A move that was begun has lost its intent if the folder was renumbered.
    stalled = [request for request in box.requests.having([State.BEGUN], account) if request.key not in under_way]
    requests = [*stalled, *box.requests.having([State.WAITING], account, BATCH)]
    if not requests:
        return False
    if box.folders[INBOX].unlisted:  # A sweep may name mail that has no place yet.
        requests = [request for request in requests if not request.stamp]
    with box.transaction():
        box.messages.give_keys({request.stamp: request.key for request in requests if request.stamp})
    known = box.messages.by_key([request.key for request in requests])
    copies: dict[str, dict[Place, frozenset[str]]] = {}
    for place, flags in box.live(box.messages.places_of(known)).items():
        if box.layout.label(place.folder) == known[place.key].folder:
            copies.setdefault(place.key, {})[place] = flags
    outcomes = []
    for request in requests:
        destination = request.target if request.target in (JUNK, INBOX) else box.layout.target_named(request.target)
        if request.key in mover.unfinished:
            outcomes.append((State.BEGUN, "an earlier move of it is unfinished"))
        elif request.key in known and _is_overtaken(box, request, known[request.key]):
            outcomes.append((State.FAILED, PLACED))
        elif destination is None or request.key not in copies:
            cause = GONE if destination else "there is no such folder"
            box.say(logging.WARNING, f"cannot move {request.key[:SHORT_KEY]} to {request.target!r}: {cause}")
            outcomes.append((State.FAILED, cause))
        else:
            for place, flags in copies[request.key].items():
                known[place.key] = mover.order(
                    place, known[place.key], destination, request.entry, flags=flags, asked_at=request.asked_at
                )
            outcomes.append((State.BEGUN, ""))
    with box.transaction():
        box.messages.save(known.values())
        mover.commit_orders()
        for request, outcome in zip(requests, outcomes, strict=True):
            box.requests.mark(account, [(request.key, request.asked_at)], *outcome)
    return True


def _is_overtaken(box: Mailbox, request: MoveRequest, known: Known) -> bool:
    """Whether the user has moved it since a sweep or an undo asked. An undo accepts either end of its move."""
    if request.stamp:
        return not is_sweepable(known)
    ends = {box.layout.target_named(name) or name for name in (request.source, request.target)}
    if not request.source or (known.hand == Hand.TAG and JUNK in ends):
        return False
    return known.folder not in {INBOX if each in box.layout.keywords else each for each in ends}


def is_sweepable(known: Known) -> bool:
    """Not if the user has placed it, or the filter has already dealt with it."""
    return known.folder == INBOX and known.hand in (Hand.SERVER, Hand.UNJUDGED)
