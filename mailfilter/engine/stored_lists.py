"""The allow and block lists of the store, kept in memory."""

from msgspec.structs import replace

from mailfilter.judge import Judgement, Policy, Verdict
from mailfilter.judge.lists import Lists, Patterns, is_one_address
from mailfilter.judge.model import Model
from mailfilter.mail.extract import Extract
from mailfilter.spam.model import Score
from mailfilter.store.layer_names import model_in
from mailfilter.store.sender_lists import EVERYONE, ListedSender, SenderList, SenderLists


class _Sparing(Policy, frozen=True, kw_only=True):
    """Junks nothing from the senders whose entries damage has taken, since those may have allowed them."""

    lost: Patterns

    def decide(self, model: Model, extract: Extract, score: Score) -> Judgement:
        judgement = super().decide(model, extract, score)
        is_spared = judgement.verdict is Verdict.SPAM and self.lost.match(extract.sender)
        return replace(judgement, verdict=Verdict.UNSURE, log_odds=0.0) if is_spared else judgement


class StoredLists:
    def __init__(self, stored: SenderLists) -> None:
        self._stored = stored
        self._version: object = None
        self._by_owner: dict[str, list[Lists]] = {}
        self._lost: Patterns | None = None

    def applied(self, policy: Policy, log: str) -> Policy:
        policy = replace(policy, lists=lists) if (lists := self.of(log)) else policy
        if not self._lost:
            return policy
        return _Sparing(**{name: getattr(policy, name) for name in Policy.__struct_fields__}, lost=self._lost)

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
