"""Mail that has left a folder: notes that it is gone, and looks for it in Trash.

Its places are only marked: whether a departure was a move is for the scan of its destination to tell.
"""

import time
from contextlib import suppress

from mailfilter.accounts.sync.layout import Role
from mailfilter.accounts.sync.mailbox import Mailbox
from mailfilter.imap.failures import Refused

NEWEST = 1000  # Older places wait for the daily pruning, so that a large folder costs no more than a small one.
NEWEST_IN_TRASH = 250
TRASH_FOLDERS = 3  # Clients differ on which to use.
UNDELETE_SECONDS = 600  # After this we ask what became of it, before Trash is emptied.


def note_departures(box: Mailbox, name: str) -> None:
    """The folder has just been selected."""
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
