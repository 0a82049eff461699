"""Keeps our record of an account's folders, of the mail that was there before us, and of what has left them."""

import logging
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from mailfilter.accounts.sync.layout import Layout, Role
from mailfilter.accounts.sync.mailbox import Mailbox
from mailfilter.imap.connection import FolderStatus, ListedFolder
from mailfilter.imap.failures import ImapError, Refused
from mailfilter.store.clock import DAY
from mailfilter.store.mailbox.folders import Folder, Studied
from mailfilter.store.mailbox.messages import Hand, Known, Place

OLD_MAIL_STEP = 1000  # Messages listed in one cycle. New mail waits for no more than this.
RENAME_SAMPLE = 50
NO_VALIDITY = -1  # Matches no server's, so the folder's messages are found again.
REMEMBER_DAYS = 90  # A message that is in no watched folder may still come back from Trash.

_WATCHED = (Role.INBOX, Role.JUNK, Role.SENT, Role.KEPT, Role.ALL_MAIL)
NEWEST = 1000  # Older places wait for the daily pruning, so that a large folder costs no more than a small one.
NEWEST_IN_TRASH = 250
TRASH_FOLDERS = 3  # Clients differ on which to use.
UNDELETE_SECONDS = 600  # After this we ask what became of it, before Trash is emptied.


class Inventory:
    def __init__(self, box: Mailbox) -> None:
        self._box = box
        self._listing: list[ListedFolder] | None = None
        self._tried: set[str] = set()  # Folders that we have tried to make.

    def update_folders(self) -> None:
        self._survey()
        # Only now is it clear that a missing folder has not just been renamed.
        if self._make_missing():
            self._survey()

    def _survey(self) -> None:
        box = self._box
        listing = self._list_with_junk()
        box.connections[0].wire_names = box.connections[-1].wire_names
        if listing == self._listing:
            return
        layout = self._layout(listing)
        watched = layout.having(*_WATCHED)
        missing = box.folders.keys() - set(watched)
        is_first_start, met = not box.folders, []
        for name in [name for name in watched if name not in box.folders]:
            try:
                met += self._meet(name, is_first_start or layout.roles[name] is Role.ALL_MAIL, missing)
            except Refused:
                if layout.roles[name] in (Role.INBOX, Role.JUNK):
                    raise
        layout = self._layout(listing)  # Renamed folders are now known by their first names too.
        with box.transaction():
            for name in missing & box.folders.keys():
                box.messages.unplace(name, box.messages.uids_in(name))
                box.drop_folder(name)
            for folder in [*met, *box.folders.values()]:
                if folder.name not in box.folders or folder.is_target != (folder.name in layout.targets):
                    box.save_folder(folder, is_target=folder.name in layout.targets)
        for name in layout.having(Role.KEPT, Role.SENT, Role.ALL_MAIL):
            if name not in box.folders:
                layout.leave_out(name)
        box.layout = layout
        box.complaints.set("folders", "; ".join(layout.complaints))
        self._listing = listing if len(box.folders) == len(watched) else None

    def list_old_mail(self) -> bool:
        """Note where some more of the old mail is, so that a later move of it is recognised. False when all is done."""
        box, allowance = self._box, OLD_MAIL_STEP
        for name in box.layout.having(Role.JUNK, Role.INBOX, Role.KEPT):
            if (
                allowance > 0
                and name in box.folders
                and box.folders[name].unlisted
                and name not in box.complaints.unreadable
            ):
                with box.tolerating_refusal(name):
                    allowance -= self._list_some(name, allowance)
        return allowance < OLD_MAIL_STEP

    def prune(self) -> None:
        """Daily, drop the places that have emptied and the messages that have long had none."""
        box, now = self._box, time.time()
        last_done = box.records.last_done("pruned_at")
        if now - last_done < DAY:
            return
        for name in box.watched() if last_done else ():
            if name not in box.complaints.unreadable and (placed := box.messages.uids_in(name)):
                count = box.look(name).exists
                found = box.open(name).search("ALL") if 0 < count < len(placed) else []
                if len(found) == count:  # Or it is changing, or the search has failed.
                    with box.transaction():
                        box.messages.unplace(name, placed.difference(found))
        oldest = box.store.clock.believed() - REMEMBER_DAYS * DAY
        with box.transaction():
            box.messages.forget_placeless(oldest)
            box.requests.expire(box.account.name, oldest)
            box.records.mark_done("pruned_at", now)

    def _make_missing(self) -> bool:
        """Tells whether it made any folder."""
        box, made = self._box, False
        for name in () if box.context.dry_run else set(box.layout.missing) - self._tried:
            self._tried.add(name)
            try:
                box.connections[-1].create(name)
            except Refused as error:
                box.complaints.set(f"making {name}", f"cannot make the folder {name!r} ({error}): create it yourself")
            else:
                box.say(logging.INFO, f"made the folder {name}")
                made = True
        for name in self._tried - set(box.layout.missing):
            box.complaints.set(f"making {name}")
            self._tried.remove(name)
        return made

    def _layout(self, listing: list[ListedFolder]) -> Layout:
        first_names = {name: folder.first_name for name, folder in self._box.folders.items()}
        return Layout(listing, self._box.account, first_names)

    def _list_with_junk(self) -> list[ListedFolder]:
        box, connection = self._box, self._box.connections[-1]
        box.check()
        try:
            listing = connection.list_folders()
        except Refused as error:  # A session that cannot even list is of no use.
            raise ImapError(str(error)) from None
        if not listing:
            raise ImapError("the server listed no folders, not even the inbox")
        if listing == self._listing or box.account.spam_action == "tag" or box.context.dry_run:
            return listing
        if (layout := self._layout(listing)).junk:
            return listing
        if box.account.junk_folder:
            raise Refused(layout.complaints[0])
        try:
            connection.create("Junk")
        except Refused as error:
            raise Refused(f"found no Junk folder and cannot make one ({error}): set junk_folder") from None
        if not self._layout(listing := connection.list_folders()).junk:
            raise Refused("made a Junk folder, but cannot find it: set junk_folder")
        box.say(logging.INFO, "made the folder Junk")
        return listing

    def _meet(self, name: str, is_old: bool, missing: set[str]) -> list[Folder]:
        """The record for a folder that is new to us, unless it proves to be an old one with a new name."""
        box, connection = self._box, self._box.connection_for(name)
        try:
            status = connection.select(name)
            if is_old:
                return [box.as_first_met(name, status)]
            if status.exists and self._follow_rename(name, status, missing & box.folders.keys()):
                return []
            return [Folder(name, status.validity, studied=Studied.LABELS)]
        finally:
            connection.selected = None  # Until `look` has checked its UIDVALIDITY.

    def _follow_rename(self, name: str, status: FolderStatus, missing: Collection[str]) -> bool:
        """If the selected folder holds a vanished one's mail. UIDVALIDITY cannot tell: some servers have but one."""
        if not missing:
            return False
        box, connection, count = self._box, self._box.connection_for(name), status.exists
        oldest = connection.uids_at(1, min(count, RENAME_SAMPLE))
        newest = connection.uids_at(max(RENAME_SAMPLE, count - RENAME_SAMPLE) + 1, count)
        glances = box.fetcher.glance(connection, oldest + newest)
        known = box.messages.by_stamp([glance.stamp for glance in glances])
        homes = Counter(each.folder for each in known.values())
        old = next((old for old, times in homes.most_common() if old in missing and 3 * times >= len(known)), None)
        if old is None:
            return False
        places = {place[:3] for place in box.messages.places_of([each.key for each in known.values()])}
        has_same_uids = all(
            glance.stamp in known and (old, glance.uid, known[glance.stamp].key) in places
            for glance in glances
            if glance.uid <= box.folders[old].last_uid
        )
        with box.transaction():
            folder = box.drop_folder(old)
            validity = folder.validity if has_same_uids else NO_VALIDITY
            box.save_folder(replace(folder, name=name, validity=validity, first_name=folder.first_name or old))
            box.messages.rename_folder(old, name)
            box.intents.rename_folder(old, name)
            box.store.lessons.rename_folder(box.model, old, name)
        box.say(logging.INFO, f"the folder {old!r} is now called {name!r}")
        return True

    def _list_some(self, name: str, most: int) -> int:
        """Newest first, by position: expunges only lower the positions of old mail, so none is skipped."""
        box, now = self._box, time.time()
        end = min(box.look(name).exists, box.folders[name].unlisted)
        start = max(0, end - most)
        connection, folder = box.open(name), box.folders[name]
        uids = [uid for uid in connection.uids_at(start + 1, end) if uid <= folder.last_uid]
        placed = box.messages.uids_in(name, uids[0], uids[-1]) if uids else set()
        glances = box.glance(name, [uid for uid in uids if uid not in placed])
        known = box.messages.by_stamp([glance.stamp for glance in glances])
        strangers = {
            glance.stamp: Known(glance.stamp, glance.stamp, box.layout.label(name), Hand.SERVER, now)
            for glance in glances
            if glance.stamp not in known
        }
        known |= strangers
        with box.transaction():
            box.messages.save(strangers.values())
            box.messages.place(Place(name, glance.uid, known[glance.stamp].key) for glance in glances)
            box.save_folder(folder, unlisted=start)
        return max(1, end - start)


def note_departures(box: Mailbox, name: str) -> None:
    """Only marks the empty places: the scan of a message's destination tells if it was a move. Select `name` first."""
    if placed := box.messages.newest_uids(name, NEWEST):
        found = box.open(name).search(f"UID {min(placed)}:{max(placed)}")
        if departed := placed.difference(found):
            with box.transaction():
                box.messages.mark_empty(name, departed, due=min(box.next_due(), time.time() + UNDELETE_SECONDS))


def lately_trashed(box: Mailbox) -> dict[str, frozenset[str]]:
    """Their flags, by stamp."""
    flags: dict[str, frozenset[str]] = {}
    for name in sorted(box.layout.having(Role.TRASH), key=len)[:TRASH_FOLDERS]:
        connection = box.connection_for(name)
        with suppress(Refused):
            count = connection.select(name).exists
            uids = connection.uids_at(max(0, count - NEWEST_IN_TRASH) + 1, count)
            flags |= {glance.stamp: glance.flags for glance in box.fetcher.glance(connection, uids)}
    return flags
