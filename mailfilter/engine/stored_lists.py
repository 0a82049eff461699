"""The allow and block lists of the store, kept in memory."""

from msgspec.structs import replace

from mailfilter.judge import Policy
from mailfilter.judge.lists import Lists, Patterns, is_one_address
from mailfilter.store.layer_names import model_in
from mailfilter.store.sender_lists import EVERYONE, ListedSender, SenderList, SenderLists


class StoredLists:
    def __init__(self, stored: SenderLists) -> None:
        self._stored = stored
        self._version: object = None
        self._by_owner: dict[str, list[Lists]] = {}
        self._lost: Patterns | None = None

    def applied(self, policy: Policy, log: str) -> Policy:
        lists = self.of(log)
        return replace(policy, lists=lists, spared=self._lost) if lists or self._lost else policy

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
            self._lost = Patterns(lost) if (lost := self._stored.lost()) else None
            self._version = version


def _addresses_first(entries: list[ListedSender]) -> list[Lists]:
    """So that one sender can be blocked in a domain that is allowed."""
    ranks = [[each for each in entries if is_one_address(each.pattern) == wanted] for wanted in (True, False)]
    return [Lists.of(*([each.pattern for each in rank if each.list == name] for name in SenderList)) for rank in ranks]
