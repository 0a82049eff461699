"""Whom the user knows: whose mail they keep, whom they write to, and the firms that a stranger might pose as."""

import re
from collections import Counter
from enum import StrEnum
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from mailfilter.mail import names
from mailfilter.mail.addresses import addresses_in
from mailfilter.mail.extract import Extract
from mailfilter.mail.provenance import Provenance
from mailfilter.senders.facts import log_ratio

REGULAR = 3  # Kept messages. One or two may be spam that the user left lying.
RECENT = 200  # Lessons of each label, from which a standing gets its weight.

_NUMBER = re.compile(r"\d+")


class Standing(StrEnum):
    NEW = "new"
    KEPT = "kept"
    POSING = "posing"


class StandingWeights(NamedTuple):
    """Log-likelihood ratios, relative to a new sender, since the bar is set for new senders."""

    kept: float
    posing: float

    @classmethod
    def of(cls, ham: Counter[str], spam: Counter[str]) -> "StandingWeights":
        def among(standing: Standing, *others: Standing) -> float:
            totals = (sum(side[each] for each in (standing, *others)) for side in (ham, spam))
            return log_ratio(ham[standing], spam[standing], *totals)

        kept, new, posing = Standing.KEPT, Standing.NEW, Standing.POSING
        return cls(among(kept, new, posing) - among(new, kept, posing), among(posing, new))


class Pose(NamedTuple):
    """How a stranger's mail passes for that of a firm whose mail the user keeps."""

    site: str  # The firm's.
    has_its_name: bool = False
    has_false_domain: bool = False  # Misspelt, or with the firm's whole domain in front of another.
    is_copy: bool = False  # It has a subject of the firm's, while neither its domain nor its links are the firm's.


class Acquaintance:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self._counts: dict[int, int] = state.get("counts", {})  # By the hash of a phrase such as "to ADDRESS".
        self._firms: dict[str, list[str]] = state.get("firms", {})  # Sites, by each near spelling of their label.
        self._standings: list[dict[int, str]] = state.get("standings", [{}, {}])  # Of recent ham, and of recent spam.
        self._weights: StandingWeights | None = None  # Made when they are next needed.

    def state(self) -> dict[str, Any]:
        return {"counts": self._counts, "firms": self._firms, "standings": self._standings}

    def note_sent(self, sent: Extract, times: int) -> None:
        if sent.is_automatic:
            return
        self._add("sent", times)
        for address in sent.addresses("to", "cc"):
            if address != sent.sender:
                self._add(f"to {address}", times)
        for own in sent.message_ids("message-id"):
            self._add(f"id {own}", times)

    def note_received(self, sender: Provenance, is_spam: bool, times: int) -> None:
        recent, key = self._standings[is_spam], xxh3_64_intdigest(sender.extract.key.encode())
        self._weights = None
        if times < 0:
            recent.pop(key, None)
        else:
            recent[key] = Standing.POSING if self.pose(sender) else Standing.KEPT if self.kept(sender) else Standing.NEW
            if len(recent) > RECENT:
                del recent[next(iter(recent))]
        if not is_spam:
            self._note_kept(sender, times)

    def kept(self, sender: Provenance) -> int:
        """How many of this sender's messages the user keeps."""
        return self._count(f"kept {sender.identity}")

    def keeps_mail_of(self, address: str) -> bool:
        return self._count(f"from {address}") > 0

    def writes_to(self, address: str) -> bool:
        return self._count(f"to {address}") > 0

    def is_answered_by(self, sender: Provenance) -> bool:
        """Whether it names a message of the user's. A bounce may name just the recipient who could not be reached."""
        if not self._count("sent"):
            return False
        parents = sender.extract.message_ids("in-reply-to", "references")
        named = addresses_in(sender.extract.text) if sender.is_bounce else ()
        return any(self._count(f"id {parent}") for parent in parents) or any(map(self.writes_to, named))

    def pose(self, sender: Provenance) -> Pose | None:
        if not self._firms:
            return None
        if (as_firm := self._count(f"firm {sender.site}")) or self.keeps_mail_of(sender.address):
            if as_firm < REGULAR or not sender.has_failed or not (linked := sender.linked_sites) - {sender.site}:
                return None
            # A forwarder breaks the checks too, and may add a link. Only a forger takes the firm's own away.
            is_relinked = sender.site not in linked and self._count(f"links to itself {sender.site}") >= REGULAR
            return Pose(sender.site, has_its_name=is_relinked)
        claimed = names.shapes_claimed(sender.name)
        spellings = [*claimed, *sorted(names.misspellings(sender.site)), *names.shapes_in_front(sender.domain)]
        for site in (site for spelling in spellings for site in self._firms.get(spelling, ())):
            has_its_name, is_false = names.site_shape(site) in claimed, names.is_false_domain(sender.domain, site)
            if is_false or (has_its_name and sender.linked_sites - {site} and not names.are_twins(sender.site, site)):
                # Firms themselves send from the like of acme-mail.example and acme.helpdesk.example.
                is_foreign = site not in sender.linked_sites and not names.is_named_after(sender.domain, site)
                is_copy = is_foreign and self._count(_subject_of(site, sender.extract)) > 0
                return Pose(site, has_its_name, is_false, is_copy)
        return None

    @property
    def weights(self) -> StandingWeights:
        self._weights = self._weights or StandingWeights.of(*(Counter(recent.values()) for recent in self._standings))
        return self._weights

    def _note_kept(self, sender: Provenance, times: int) -> None:
        for statement in f"kept {sender.identity}", f"from {sender.address}":
            self._add(statement, times)
        if not names.is_firm(sender.name, sender.address):
            return
        self._add(_subject_of(sender.site, sender.extract), times)
        if sender.site in sender.linked_sites:
            self._add(f"links to itself {sender.site}", times)
        count = self._add(f"firm {sender.site}", times)
        if max(count, count - times) == REGULAR:  # It has just become a regular, or ceased to be one.
            for spelling in sorted(names.misspellings(sender.site)):
                if sites := sorted({sender.site}.symmetric_difference(self._firms.pop(spelling, ()))):
                    self._firms[spelling] = sites

    def _count(self, statement: str) -> int:
        return self._counts.get(xxh3_64_intdigest(statement.encode()), 0)

    def _add(self, statement: str, times: int) -> int:
        """Returns the new count."""
        key = xxh3_64_intdigest(statement.encode())
        if count := self._counts.pop(key, 0) + times:
            self._counts[key] = count
        return count


def _subject_of(site: str, mail: Extract) -> str:
    return f"subject {site} {_NUMBER.sub('', mail.subject)}"
