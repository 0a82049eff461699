"""The allow and block lists of the store, kept in memory."""

from mailfilter.judge.lists import Lists, is_one_address
from mailfilter.store.layer_names import model_in
from mailfilter.store.sender_lists import EVERYONE, ListedSender, SenderList, SenderLists


class StoredLists:
    def __init__(self, stored: SenderLists) -> None:
        self._stored = stored
        self._version: object = None
        self._by_owner: dict[str, list[Lists]] = {}

    def of(self, log: str) -> list[Lists]:
        """The first that matches decides: a user's, then their model's, then everyone's."""
        if self._version is None:
            self.refresh()
        if not (by_owner := self._by_owner):
            return []
        owners = dict.fromkeys([log, model_in(log), EVERYONE])
        return [lists for owner in owners for lists in by_owner.get(owner, ())]

    def refresh(self) -> None:
        if (version := self._stored.version()) != self._version:
            entries: dict[str, list[ListedSender]] = {}
            for listed in self._stored.all():
                entries.setdefault(listed.owner, []).append(listed)
            self._by_owner = {owner: _addresses_first(some) for owner, some in entries.items()}
            self._version = version


def _addresses_first(entries: list[ListedSender]) -> list[Lists]:
    """So that one sender can be blocked in a domain that is allowed."""
    ranks = [[each for each in entries if is_one_address(each.pattern) == wanted] for wanted in (True, False)]
    return [Lists.of(*([each.pattern for each in rank if each.list == name] for name in SenderList)) for rank in ranks]
