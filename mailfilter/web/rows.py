"""Messages as the lists show them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mailfilter.status.events import decision_event
from mailfilter.store import Store
from mailfilter.store.history import Entry
from mailfilter.store.mailbox.whereabouts import Whereabouts, whereabouts_of
from mailfilter.store.packing import unpack_extract


class Row(NamedTuple):
    entry: Entry
    sender_name: str
    whereabouts: Whereabouts | None  # None unless it is in one of our accounts.

    @property
    def clues(self) -> list[str]:
        """Of mail in transit, which has no page of its own."""
        return [word for word, _ in decision_event(self.entry).clues] if self.entry.clues else []


def rows_of(store: Store, entries: Sequence[Entry], accounts: Collection[str]) -> list[Row]:
    keys: dict[str, set[str]] = {}
    for entry in entries:
        if entry.account in accounts:
            keys.setdefault(entry.account, set()).add(entry.key)
    found = {account: whereabouts_of(store.database, account, some) for account, some in keys.items()}
    return [
        Row(
            entry,
            unpack_extract(entry.extract).sender_name if entry.extract else "",
            found.get(entry.account, {}).get(entry.key),
        )
        for entry in entries
    ]
