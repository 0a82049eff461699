"""People name a folder for what is in it, so a message that uses the name speaks for the folder from its first day."""

from collections.abc import Sequence

import numpy as np

from mailfilter.lesson import INBOX
from mailfilter.sorter.views import Bag, Floats, word_slots


class Names:
    def __init__(self, folders: Sequence[str]) -> None:
        """The folders are by column."""
        words = [word_slots(name.removeprefix(INBOX).rpartition("/")[2]) for name in folders]
        sizes = np.array([len(slots) for slots in words], np.intp)
        self._slots = np.array([slot for slots in words for slot in slots], np.intp)
        self._columns = np.arange(len(folders)).repeat(sizes)
        self._shares = 1 / sizes.take(self._columns)
        self._count = len(folders)

    def mentions(self, bag: Bag, rarity: Floats) -> Floats:
        """By column: the mean rarity of its name's words, of which one that the message lacks has none."""
        if not len(bag.slots):
            return np.zeros(self._count, np.float32)
        places = bag.slots[:-1].searchsorted(self._slots)
        found = (bag.slots.take(places) == self._slots) * rarity.take(places)
        return np.bincount(self._columns, found * self._shares, self._count).astype(np.float32)
