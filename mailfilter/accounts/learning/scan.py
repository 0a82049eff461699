"""Finds the messages that have turned up in a folder, and commits places, lessons and the cursor together.

Only arrivals are looked for, so a quiet folder costs one command however much it holds.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from mailfilter.accounts.acting.moves import Mover
from mailfilter.accounts.learning import teaching
from mailfilter.accounts.sync.arrivals import (
    Arrival,
    Earlier,
    Meaning,
    after_arrival,
    awaited_after,
    is_handled,
    meaning_of,
)
from mailfilter.accounts.sync.fetching import Glance
from mailfilter.accounts.sync.inventory import lately_trashed, note_departures
from mailfilter.accounts.sync.layout import Role
from mailfilter.accounts.sync.mailbox import BATCH, DELETED, Mailbox, Sighting
from mailfilter.imap.connection import FolderStatus
from mailfilter.lesson import INBOX, Label, Origin
from mailfilter.mail.extract import Extract
from mailfilter.store.history import Action, Entry
from mailfilter.store.mailbox.messages import JUNK, Awaits, Hand, Known, Place
from mailfilter.teach.user_actions import Act, UserAction

FEW = 10  # More messages than this, moved at once, are put away rather than sorted.
FLOOD = 1000  # More arrivals than this are an import: of strangers, only those to be judged are downloaded.
FRESH_SECONDS = 5  # For this long a doubt is worth a look each second.
DOUBT_SECONDS = 120  # A client that moves by APPEND deletes the original within moments.

_CORRECTIONS: dict[Origin | None, Action] = {Origin.REPORTED: Action.REPORTED, Origin.RESCUED: Action.RESCUED}


class Encounter(NamedTuple):
    """What a sighting means, and what is known of its message before and after."""

    sighting: Sighting
    meaning: Meaning
    place: Place
    before: Known
    after: Known


class Scan(NamedTuple):
    has_arrivals: bool = False
    has_departures: bool = False  # Which we did not cause.
    new_mail: Sequence[Sighting] = ()  # Saves the judge a second download.


class Scanner:
    def __init__(self, box: Mailbox, mover: Mover) -> None:
        self._box = box
        self._mover = mover
        self._scanned: dict[str, FolderStatus] = {}
        self._counts: Counter[str] = Counter()  # How many messages a folder holds, unless someone else has taken some.
        self._just_came: set[str] = set()

    def is_current(self, name: str) -> bool:
        """Whether its last scan reached the end."""
        return name in self._scanned

    def has_changed(self, name: str) -> bool:
        """Between its scan and its last SELECT, which IDLE would not announce. Leaves the folder selected."""
        return self._box.last_seen(name) != self._scanned.get(name)

    def discount(self, moved_from: Iterable[str]) -> None:
        self._counts.subtract(moved_from)

    def scan(self, name: str, *, is_thorough: bool) -> Scan:
        """Take in one batch of arrivals."""
        box, before = self._box, self._scanned.pop(name, None)
        connection = box.connection_for(name)
        is_home = name in (INBOX, box.layout.junk, connection.selected)  # STATUS is not meant for a selected folder.
        status = box.look(name) if is_home else connection.status(name)
        if status == before and (status.next_uid or not (is_home or is_thorough)):
            self._scanned[name] = status
            return Scan()
        selected = status if is_home else box.look(name)
        last_uid = box.folders[name].last_uid
        uids = []
        if selected.exists and (not selected.next_uid or selected.next_uid > last_uid + 1):
            uids = [uid for uid in connection.search(f"UID {last_uid + 1}:*") if uid > last_uid]  # n:* is never empty.
        has_shrunk = status.exists < self._counts[name] + len(uids)
        if has_shrunk or not before:
            note_departures(box, name)
        has_departures = has_shrunk and bool(before) and name in (INBOX, box.layout.junk)
        self._counts[name], new_mail = status.exists, []
        if uids and box.layout.roles[name] is Role.SENT:
            self._learn_sent(name, uids[:BATCH])
        else:
            sightings = self._identify(name, uids[:BATCH], len(uids)) if uids else []
            issued_to = (selected.next_uid or 1) - 1 if len(uids) <= BATCH else 0
            self._note_missed_mail(name, sightings, max([issued_to, *uids[:BATCH]]))
            if uids:
                new_mail = self._take_in(name, sightings, uids[:BATCH][-1])
        if len(uids) <= BATCH:
            self._scanned[name] = status
            if box.folders[name].renumbered_to:
                with box.transaction():
                    box.save_folder(box.folders[name], renumbered_to=0)
        return Scan(bool(uids), has_departures, new_mail)

    def settle_doubts(self) -> bool:
        """A doubtful copy becomes a move if the earlier one leaves soon after. Tells whether any doubt is fresh."""
        box = self._box
        if all(map(self.is_current, box.readable())):
            self._just_came.clear()
        doubts = box.messages.awaiting(Awaits.DEPARTURE, FLOOD)
        if not doubts:
            return False
        patience = max(DOUBT_SECONDS, 2 * box.account.poll_seconds)
        known = box.messages.by_key([place.key for place in doubts])
        departed, _ = self._departures(known.values(), besides=doubts)
        expired = [place for place in doubts if time.time() - (place.since or 0) > patience]
        ripe = [place for place in doubts if place.key in departed and place not in expired]
        # An earlier copy that has gone to Trash was a twin of the doubtful one, not its source.
        trashed = lately_trashed(box) if ripe else {}
        moved = [place for place in ripe if known[place.key].stamp not in trashed]
        for name in {place.folder for place in moved}:
            uids = [place.uid for place in moved if place.folder == name]
            self._take_in(name, self._identify(name, uids, len(uids)), 0)
        if expired or ripe:
            still = set(box.messages.awaiting(Awaits.DEPARTURE, FLOOD))
            with box.transaction():
                box.messages.place(Place(*place[:3]) for place in expired + ripe if place in still)
                box.messages.save(
                    known[place.key]._replace(folder=place.folder, hand=Hand.USER, due=None)
                    for place in ripe
                    if place not in moved
                )
        return any(time.time() - (place.since or 0) < FRESH_SECONDS for place in doubts)

    def _note_missed_mail(self, name: str, sightings: Sequence[Sighting], highest_uid: int) -> None:
        """A new UID that holds no message was one that somebody moved before we saw it, perhaps to Junk."""
        box, folder, junk = self._box, self._box.folders[name], self._box.layout.junk
        known_to = max(folder.last_uid, folder.missed_to)
        seen = sum(each.glance.uid > known_to for each in sightings)
        if junk and box.layout.roles[name] in (Role.INBOX, Role.KEPT) and seen < highest_uid - known_to:
            in_junk = box.as_first_met(junk, box.look(junk)).last_uid
            with box.transaction():
                box.save_folder(folder, missed_to=highest_uid)
                box.save_folder(box.folders[junk], missed_to=in_junk)

    def _learn_sent(self, name: str, uids: Sequence[int]) -> None:
        box = self._box
        downloads = box.download(name, box.glance(name, uids))
        with teaching(box, [UserAction(each.extract, Label.SENT, Act.LEFT) for each in downloads.values()]):
            box.save_folder(box.folders[name], last_uid=uids[-1])

    def _identify(self, name: str, uids: Sequence[int], backlog: int) -> list[Sighting]:
        box = self._box
        glances = [glance for glance in box.glance(name, uids) if DELETED not in glance.flags]
        stamped = box.messages.by_stamp([glance.stamp for glance in glances])

        def needs_download(glance: Glance) -> bool:
            known = stamped.get(glance.stamp)
            if known is None:
                return backlog <= FLOOD or (name == INBOX and not is_handled(glance.flags))
            if not glance.has_id or known.key in self._mover.unfinished:
                return True
            is_expected = known.folder == box.layout.label(name) and name != INBOX
            return not (is_expected or glance.uid <= box.folders[name].renumbered_to)

        downloads = box.download(name, list(filter(needs_download, glances)))
        sightings = []
        for glance in glances:
            download, known = downloads.get(glance.uid), stamped.get(glance.stamp)
            key = download.extract.key if download else known.key if known else glance.stamp
            sightings.append(Sighting(glance, key, download))
        return sightings

    def _departures(self, messages: Collection[Known], besides: Collection[Place] = ()) -> tuple[set[str], list[Place]]:
        """The keys of those that have left the folder where we knew them, and the places that are now empty."""
        box = self._box
        folders = {known.key: known.folder for known in messages}
        places = [
            place
            for place in box.messages.places_of(folders)
            if box.layout.label(place.folder) == folders[place.key] and place not in besides
        ]
        live = box.live(places)
        emptied = [place for place in places if place not in live]
        departed = (folders.keys() - {place.key for place in live}) | {place.key for place in emptied}
        return departed - self._mover.unfinished, emptied

    def _take_in(self, name: str, sightings: Sequence[Sighting], last_uid: int) -> list[Sighting]:
        """Returns the new mail among them."""
        box = self._box
        keys = {sighting.glance.stamp: sighting.key for sighting in sightings}
        if box.messages.by_key([stamp for stamp, key in keys.items() if stamp != key]):
            with box.transaction():
                box.messages.give_keys(keys)
        known = box.messages.by_key([sighting.key for sighting in sightings])
        departed, emptied = self._departures(known.values())
        encounters = []
        for sighting in sightings:
            key = sighting.key
            encounters.append(self._encounter(name, sighting, known.get(key), has_departed=key in departed))
            known[key] = encounters[-1].after
            departed.discard(key)  # One departure accounts for one arrival.
        self._commit(name, encounters, emptied, last_uid)
        awaited = (Awaits.VERDICT, Awaits.OPINION)
        return [each.sighting for each in encounters if each.sighting.download and each.place.awaits in awaited]

    def _encounter(self, name: str, sighting: Sighting, before: Known | None, *, has_departed: bool) -> Encounter:
        (glance, key, download), arrival = sighting, self._arrival(name, sighting)
        earlier = Earlier.GONE if has_departed else Earlier.JUST_CAME if key in self._just_came else Earlier.STAYS
        meaning = meaning_of(before, arrival, earlier)
        if meaning is Meaning.SERVER_PUT and download and arrival.folder != JUNK:
            self._just_came.add(key)
        before = before or Known(key, glance.stamp, arrival.folder, Hand.SERVER, arrival.at)
        awaits = awaited_after(arrival, meaning) if download or arrival.folder != JUNK else None
        due = self._box.next_due() if download and not awaits else None
        after = after_arrival(before, arrival, meaning, due)._replace(stamp=glance.stamp)
        place = Place(name, glance.uid, key, awaits, arrival.at if awaits else None)
        return Encounter(sighting, meaning, place, before, after)

    def _commit(self, name: str, encounters: Sequence[Encounter], emptied: Sequence[Place], last_uid: int) -> None:
        box, moves, entries, untagged = self._box, [], [], []
        for (glance, _, download), meaning, place, before, _ in encounters:
            is_rescue = meaning is Meaning.MOVED and name != box.layout.junk and before.stands_as_spam
            if is_rescue and self._has_keyword(glance):
                untagged.append(place)
            if download and meaning is Meaning.MET_LATE:
                entries.append(self._entry(download.extract, Action.KEPT, "already-read"))
            elif download and meaning is Meaning.MOVED and name != box.layout.unsure:
                sorting_action = self._sorting_action(name, before, glance)
                is_deliberate = sorting_action is not None and len(encounters) <= FEW
                moves.append(
                    (self._action(name, before, download.extract, is_deliberate), sorting_action, before.folder)
                )
        with teaching(box, [action for action, *_ in moves]) as learned:
            for action, sorting_action, source in moves:
                origin = learned.origins.get(action.extract.key)
                if recorded := _CORRECTIONS.get(origin and origin.believed, sorting_action):
                    reason = "bulk-move" if learned.may_be_slip else "moved"
                    # A report names the folder that it came from, to which a slip is moved back.
                    folder = source if recorded is Action.REPORTED and source not in (INBOX, JUNK) else action.folder
                    entries.append(self._entry(action.extract, recorded, reason, folder=folder))
            box.unplace(emptied)
            box.messages.save({each.after.key: each.after for each in encounters}.values())
            box.messages.place(each.place for each in encounters)
            self._mover.order_untagging(untagged)
            box.store.history.record(entries)
            box.save_folder(box.folders[name], last_uid=max(last_uid, box.folders[name].last_uid))
        box.announce(entries)

    def _entry(self, extract: Extract, action: Action, reason: str, folder: str | None = None) -> Entry:
        return Entry.on(extract, self._box.account.name, self._box.model, action, reason)._replace(folder=folder)

    def _arrival(self, name: str, sighting: Sighting) -> Arrival:
        glance, _, download = sighting
        received = "".join(download.extract.headers.get("received", "").split())[:300] if download else ""
        return Arrival(
            self._box.layout.label(name),
            glance.flags,
            xxh3_64_hexdigest(received.encode())[:8] if received else "",
            self._has_keyword(glance) or bool(download and download.is_marked_by_us),
            self._box.is_renumbering,
            time.time(),
            "X-GM-EXT-1" in self._box.connections[0].capabilities,
        )

    def _has_keyword(self, glance: Glance) -> bool:
        account = self._box.account
        return account.spam_action == "tag" and account.spam_keyword.lower() in glance.flags

    def _action(self, name: str, before: Known, extract: Extract, is_deliberate: bool) -> UserAction:
        layout = self._box.layout
        if name == layout.junk:
            return UserAction(extract, Label.SPAM, Act.MOVED, None, before.stands_as_spam)
        if name in layout.archives and before.folder in layout.targets:  # It was filed rightly, and is now done with.
            return UserAction(extract, Label.HAM, Act.LEFT, before.folder)
        was_spam = before.stands_as_spam or (before.folder == layout.unsure and name not in layout.archives)
        # Clients rescue to the inbox whatever the mail is, so that says nothing of where it belongs.
        folder = name if self._box.account.sorts and not (was_spam and name == INBOX) else None
        return UserAction(
            extract, Label.HAM, Act.MOVED if was_spam or is_deliberate else Act.PUT_AWAY, folder, was_spam
        )

    def _sorting_action(self, name: str, before: Known, glance: Glance) -> Action | None:
        """For a move between kept folders. None for mail that is merely put away."""
        layout = self._box.layout
        if name in layout.archives:
            return None
        if layout.keywords.get(name, "").lower() in glance.flags:
            return Action.CONFIRMED
        is_sorting = before.hand == Hand.FILTER or name in layout.targets or before.folder in layout.targets
        return Action.REFILED if is_sorting else None
