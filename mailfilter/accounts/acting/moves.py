"""Moves and tags messages. The only code that changes mail that is in a mailbox.

An intent is committed before each change and closed after it. One that is found open was cut short: its source and
target then tell how far it got, and it is finished without making a second copy.
"""

import random
import time
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from mailfilter.accounts.sync.arrivals import is_handled
from mailfilter.accounts.sync.mailbox import DELETED, Mailbox
from mailfilter.imap.failures import Refused
from mailfilter.lesson import INBOX
from mailfilter.store.history import Action
from mailfilter.store.mailbox.intents import Intent, is_decision, unpack_entry
from mailfilter.store.mailbox.messages import JUNK, Awaits, Hand, Known, Place
from mailfilter.store.mailbox.requests import OPEN, PLACED, State

MAX_REFUSALS = 5  # In one pass. More mean that the folder is the trouble, not the messages.


class Moves(NamedTuple):
    """What some work on intents came to."""

    closed: Sequence[Intent] = ()
    refused: Sequence[Intent] = ()  # Still open. The server may have made part of them.


def _together(results: Sequence[Moves]) -> Moves:
    return Moves(
        [each for moves in results for each in moves.closed], [each for moves in results for each in moves.refused]
    )


class Mover:
    def __init__(self, box: Mailbox) -> None:
        self._box = box
        self._ordered: list[Intent] = []
        self._cut_short: dict[Intent, frozenset[str]] = {}  # With the flags of its source.
        self.unfinished: set[str] = set()  # The keys of messages that are still at the source of an open intent.

    def order(
        self,
        place: Place,
        known: Known,
        destination: str,
        entry: bytes | None,
        *,
        flags: frozenset[str] = frozenset(),
        asked_at: float = 0,
    ) -> Known:
        """Prepare to send a copy to JUNK or a folder. Returns what to save."""
        account, layout = self._box.account, self._box.layout
        hand = Hand.FILTER if is_decision(entry) else Hand.USER
        if destination == JUNK and account.spam_action == "tag":
            target, tag, hand = place.folder, account.spam_keyword, Hand.TAG
        elif destination in layout.keywords:
            target, tag = INBOX, layout.keywords[destination]
        else:
            target, tag = (layout.junk or place.folder) if destination == JUNK else destination, ""
        ours = {*layout.keywords.values(), *([account.spam_keyword] if account.spam_action == "tag" else [])}
        untag = " ".join(sorted(keyword for keyword in ours - {tag} if keyword.lower() in flags))
        self._ordered.append(
            Intent(*place[:3], target, self._box.folders[target].last_uid, tag, untag, entry, asked_at)
        )
        due = self._box.next_due() if hand is Hand.FILTER else None
        return known._replace(folder=layout.label(target), hand=hand, due=due)

    def order_untagging(self, places: Sequence[Place]) -> None:
        """Inside a transaction."""
        untag = self._box.account.spam_keyword
        self._ordered += [Intent(*place[:3], place.folder, untag=untag) for place in places]
        self.commit_orders()

    def commit_orders(self) -> None:
        """Inside a transaction."""
        if self._ordered:
            self._box.intents.open(self._ordered)

    def carry_out(self) -> Moves:
        """See the committed orders through."""
        ordered, self._ordered = sorted(self._ordered, key=_route), []
        return _together([self._perform(list(intents)) for _, intents in groupby(ordered, _route)])

    def close_finished(self) -> Moves:
        """Before a scan, or an open intent would hide what the user has since done with the message."""
        box = self._box
        intents = box.intents.all()
        flags = box.flags_at(Place(*intent[:3]) for intent in intents)
        self._ordered = []
        self._cut_short = {intent: flags[intent[:2]] for intent in intents if intent[:2] in flags}
        self.unfinished = {intent.key for intent, found in self._cut_short.items() if DELETED not in found}
        if not self._cut_short:
            box.complaints.set("moving")
        return self._close([intent for intent in intents if intent not in self._cut_short])

    def resume(self, scanned: Sequence[str]) -> Moves:
        """Finish the intents that were cut short, if their targets have just been scanned."""
        box = self._box
        if not self._cut_short:
            return Moves()
        asked = {each.key: each.asked_at for each in box.requests.having(OPEN, box.account.name) if not each.stamp}
        twins: dict[tuple[str, ...], list[Intent]] = {}
        for intent in box.intents.all():
            if intent in self._cut_short and (intent.target in scanned or intent.target not in box.folders):
                twins.setdefault((intent.key, *_route(intent)), []).append(intent)
        results: list[Moves] = []
        refusals = 0
        # Shuffled, so that a few messages which the server will not move do not hold up the rest.
        for intents in random.sample(list(twins.values()), len(twins)):
            is_overtaken = asked.get(intents[0].key, intents[0].asked_at) != intents[0].asked_at
            if is_overtaken or refusals < MAX_REFUSALS:
                results.append(self._resume(intents, is_overtaken))
                refusals += bool(results[-1].refused)
        return _together(results)

    def _resume(self, intents: Sequence[Intent], is_overtaken: bool) -> Moves:
        first = intents[0]
        if first.target == first.source:
            return self._perform(intents)
        places = self._box.messages.places_of([first.key])
        copies = [place for place in places if place.folder == first.target and place.uid > first.above_uid]
        made = len(self._box.live(copies))
        copied, rest = intents[:made], intents[made:]
        results = [self._close([intent for intent in rest if DELETED in self._cut_short[intent]])]
        if copied:
            results.append(self._perform(copied, is_copied=True))
        rest = [intent for intent in rest if DELETED not in self._cut_short[intent]]
        if not rest or results[-1].refused:
            return _together(results)
        if is_overtaken or any(place.awaits == Awaits.DEPARTURE for place in places):
            results.append(self._abandon(rest, Hand.USER, PLACED))
        elif first.target not in self._box.folders:
            results.append(self._abandon(rest, Hand.SERVER, "there is no such folder"))
        elif is_decision(first.entry) and any(is_handled(self._cut_short[intent]) for intent in rest):
            results.append(self._abandon(rest, Hand.SERVER, "you have read it since"))
        else:
            results.append(self._perform(rest))
        return _together(results)

    def _perform(self, intents: Sequence[Intent], *, is_copied: bool = False) -> Moves:
        """All share one route."""
        box, first, uids = self._box, intents[0], [intent.uid for intent in intents]
        if not self._retag(first, uids) and first.target == first.source:
            return self._abandon(intents, Hand.SERVER, "the server would not tag it")
        if first.target != first.source:
            try:
                self._move(first, uids, is_copied)
            except Refused as error:
                box.complaints.set("moving", f"cannot move mail to {first.target!r}, and will keep trying: {error}")
                self._mark(intents, State.BEGUN, str(error))
                return Moves(refused=intents)
        return self._close(intents)

    def _retag(self, intent: Intent, uids: Sequence[int]) -> bool:
        if not (intent.tag or intent.untag):
            return True
        try:
            connection = self._box.open(intent.source)
            if intent.untag:
                connection.remove_flags(uids, intent.untag)
            if intent.tag:
                if not connection.keeps_keyword(intent.tag):
                    raise Refused("the server keeps no keywords of ours")
                connection.add_flags(uids, intent.tag)
                self._box.complaints.set("tagging")
        except Refused as error:
            remedy = 'use spam_action = "move" and no sort_keywords'
            self._box.complaints.set(
                "tagging", f"cannot tag mail with {intent.tag or intent.untag} ({error}): {remedy}"
            )
            return not intent.tag
        return True

    def _move(self, intent: Intent, uids: Sequence[int], is_copied: bool) -> None:
        box, source = self._box, intent.source
        capabilities = box.open(source).capabilities
        if "MOVE" in capabilities and not is_copied:
            box.open(source).move(uids, intent.target)
        else:
            if not is_copied:
                box.open(source).copy(uids, intent.target)
            box.open(source).add_flags(uids, "\\Deleted")
            if "UIDPLUS" not in capabilities:
                return  # A plain EXPUNGE would also take what the user has flagged. Their client will do it.
            box.open(source).expunge(uids)

    def _close(self, intents: Sequence[Intent]) -> Moves:
        if not intents:
            return Moves()
        box = self._box
        packed = dict.fromkeys(intent.entry for intent in intents if intent.entry)  # Twins share theirs.
        entries = [unpack_entry(entry)._replace(at=time.time()) for entry in packed]
        with box.transaction():
            box.intents.close(intents)
            box.unplace(Place(*intent[:3]) for intent in intents if intent.target != intent.source)
            box.store.history.record(entries)
            self._mark(intents, State.DONE)
        self.unfinished -= {intent.key for intent in intents}
        box.announce(entries)
        return Moves(intents)

    def _abandon(self, intents: Sequence[Intent], hand: Hand, cause: str) -> Moves:
        box = self._box
        folder = box.layout.label(intents[0].source)
        decisions = [unpack_entry(intent.entry) for intent in intents if intent.entry and is_decision(intent.entry)]
        stays = Action.POSSIBLY_GOOD if folder == JUNK else Action.KEPT
        entries = [entry._replace(action=stays, reason="not-moved", folder=None) for entry in decisions]
        with box.transaction():
            box.intents.close(intents)
            box.store.history.record(entries)
            self._mark(intents, State.FAILED, cause)
            known = box.messages.by_key([intent.key for intent in intents]).values()
            box.messages.save(
                each._replace(folder=folder, hand=Hand.USER if each.hand == Hand.USER else hand, due=None)
                for each in known
            )
        self.unfinished -= {intent.key for intent in intents}
        box.announce(entries)
        return Moves([intent._replace(target=intent.source) for intent in intents])

    def _mark(self, intents: Sequence[Intent], state: State, cause: str = "") -> None:
        self._box.requests.mark(self._box.account.name, [(each.key, each.asked_at) for each in intents], state, cause)


def _route(intent: Intent) -> tuple[str, str, str, str]:
    return intent.source, intent.target, intent.tag, intent.untag
