"""Notes which messages have left a folder, so that the status page can say where each one is.

Their places are only marked: whether a departure was a move is for the scan of its destination to tell.
"""

from mailfilter.accounts.mailbox import Mailbox

NEWEST = 1000  # Older places wait for the daily pruning, so that a large folder costs no more than a small one.


def note_departures(box: Mailbox, name: str) -> None:
    """The folder has just been selected."""
    if placed := box.messages.newest_uids(name, NEWEST):
        found = box.open(name).search(f"UID {min(placed)}:{max(placed)}")
        if departed := placed.difference(found):
            with box.transaction():
                box.messages.mark_empty(name, departed)
