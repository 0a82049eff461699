"""What the latest presses of buttons came to. They are kept in memory, since Undo is for the moment after."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mailfilter.store.history import Entry

KEPT = 100


class Confirmation(NamedTuple):
    text: str
    entries: Sequence[Entry] = ()  # The page adds where these messages are.
    undo: Callable[[], "Confirmation"] | None = None
    choices: Sequence[str] = ()  # If it is a question about a sender: its buttons, and what they send.
    fields: Mapping[str, str] = {}


class Confirmations:
    """For the store's thread alone."""

    def __init__(self) -> None:
        self._latest: OrderedDict[tuple[str, str], Confirmation] = OrderedDict()

    def get(self, scope: str, press: str) -> Confirmation | None:
        return self._latest.get((scope, press))

    def once(self, scope: str, press: str, act: Callable[[], Confirmation]) -> None:
        """A double click can send one form twice."""
        if (scope, press) not in self._latest:
            self._latest[scope, press] = act()
            if len(self._latest) > KEPT:
                self._latest.popitem(last=False)

    def undo(self, scope: str, press: str) -> Confirmation:
        confirmation = self.get(scope, press)
        if confirmation is None or confirmation.undo is None:
            return Confirmation("That can no longer be undone.")
        undone = confirmation.undo()
        self._latest[scope, press] = undone
        return undone
