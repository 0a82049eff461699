"""One message of an account: what happened to it, where it is, and where it would go."""

from collections.abc import Collection
from typing import NamedTuple

from mailfilter.judge import Reason, Verdict
from mailfilter.lesson import INBOX, Label
from mailfilter.mail.extract import Extract
from mailfilter.store import Store
from mailfilter.store.history import AS_SPAM, ON_PAGE, Action, Entry, first_extract
from mailfilter.store.mailbox import sort_targets
from mailfilter.store.mailbox.messages import JUNK
from mailfilter.store.mailbox.whereabouts import Whereabouts, whereabouts_of

_INTO_JUNK = AS_SPAM | {Action.REPORTED, Action.POSSIBLY_GOOD, Action.IN_JUNK}
_EITHER_WAY = (Action.CONFIRMED, Action.RESTORED, Action.UNDONE)


class MessageHistory(NamedTuple):
    entries: list[Entry]  # Oldest first.
    extract: Extract
    whereabouts: Whereabouts
    targets: Collection[str]  # The folders that its account sorts into.

    @property
    def is_junk(self) -> bool:
        """Whether it stands as spam, in Junk or under our tag."""
        latest = self.entries[-1]
        is_junked = latest.action in _INTO_JUNK or (latest.action in _EITHER_WAY and latest.verdict == Label.SPAM)
        return is_junked or self.whereabouts.is_in_junk

    @property
    def is_doubted(self) -> bool:
        """Whether the filter has scored it, and found it neither good nor spam."""
        standing = next((entry for entry in reversed(self.entries) if entry.reason != ON_PAGE), None)
        return standing is not None and standing.verdict == Verdict.UNSURE and standing.reason != Reason.UNTRAINED

    @property
    def place(self) -> str:
        """JUNK, or the folder that it is in. Mail under a folder's keyword counts as in that folder."""
        if self.is_junk:
            return JUNK
        folder, latest = self.whereabouts.folder or INBOX, self.entries[-1]
        is_labelled = folder == INBOX and latest.folder in self.targets and latest.action != Action.TRIAL
        return str(latest.folder) if is_labelled else folder

    @property
    def destination(self) -> str:
        """Its place, once any move that waits is made."""
        request = self.whereabouts.request
        return request.target if request and self.whereabouts.is_moving else self.place

    @property
    def last_moved_at(self) -> float:
        """By the filter, or in a mail client."""
        return max((entry.at for entry in self.entries if entry.reason != ON_PAGE), default=0)

    @property
    def home(self) -> str:
        """Where it belongs if it is good mail."""
        if self.destination == JUNK:
            request = self.whereabouts.request
            return request.home if request and request.home and request.asked_at >= self.last_moved_at else INBOX
        set_aside_in = {entry.folder for entry in self.entries if entry.action == Action.SET_ASIDE}
        return INBOX if self.destination in set_aside_in else self.destination


def histories_of(store: Store, account: str, keys: Collection[str]) -> list[MessageHistory]:
    """Leaves out the messages whose text is no longer kept."""
    histories, targets = [], sort_targets(store.database, account)
    for key, whereabouts in whereabouts_of(store.database, account, keys).items():
        entries = store.history.of_message(account, key)
        if extract := first_extract(entries):
            histories.append(MessageHistory(entries, extract, whereabouts, targets))
    return histories
