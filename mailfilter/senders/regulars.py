"""The senders whose mail the user keeps: how it arrives, and which names and sites are theirs.

What rests on proof is filed under the server that gave it, and is found only by a judge who believes that server.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from mailfilter.mail import names
from mailfilter.mail.provenance import Provenance
from mailfilter.mail.sites import site_of, site_of_address
from mailfilter.senders.counts import Facts

MIN_KEPT = 3  # Messages. One or two may be spam that the user left lying.
MAX_LINKED_SITES = 8


class Name(Enum):
    """Whose display name a message bears."""

    OTHER = auto()
    PERSON = auto()  # People have namesakes, and several addresses.
    FIRM = auto()


class Domain(Enum):
    OTHER = auto()
    SIMILAR = auto()  # Firms themselves send from the like of acme-mail.example.
    DECEPTIVE = auto()  # Misspelt, or with the whole name in front of another.
    SAME = auto()


class Resemblance(NamedTuple):
    """How a message passes for that of a sender whose proven mail the user keeps."""

    site: str  # Of that sender.
    name: Name
    domain: Domain


class Regulars:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        self._facts = Facts(state["facts"] if state else None)
        self._owners: dict[str, dict[str, int]] = state["owners"] if state else {}  # Addresses by name, sites by label.

    def state(self) -> dict[str, Any]:
        return {"facts": self._facts.state(), "owners": self._owners}

    def note_ham(self, kept: Provenance, times: int) -> None:
        self._facts.add(f"kept {kept.address}", times)
        if not kept.check.server:
            return
        if not kept.is_proven:
            self._facts.add(f"route {kept.address} {kept.check.carrier}", times)
            if kept.has_failed and kept.check.carrier:
                self._facts.add(f"forwards {kept.check.carrier}", times)
            return
        server = site_of(kept.check.server)
        self._facts.add(f"{server} proved {kept.address}", times)
        self._facts.add(f"{server} proved {kept.site}", times)
        for linked in sorted(kept.linked_sites)[:MAX_LINKED_SITES]:
            self._facts.add(f"{kept.site} links {linked}", times)
        is_named_after_site = names.is_named_after(kept.name, kept.site)
        for name in {names.name_shape(kept.name), names.site_shape(kept.site) if is_named_after_site else ""} - {""}:
            self._own(f"{server} name {name}", kept.address, times)
        is_firm = names.may_be_firm(kept.name, kept.address)
        if is_firm and self._facts.add(f"{server} firm {kept.site}", times) == max(times, 0):  # The first or last.
            for spelling in names.misspellings(kept.site):
                self._own(f"{server} label {spelling}", kept.site, times)

    def note_spam(self, junked: Provenance, times: int) -> None:
        if junked.is_proven:
            self._facts.add(f"spam {junked.address}", times)

    def has_kept(self, address: str) -> bool:
        return self._facts.count(f"kept {address}") > 0

    def is_regular(self, sender: Provenance) -> bool:
        """Whether the user keeps this address's proven mail, and more of it than they junk."""
        return self._proofs(sender, sender.address) >= MIN_KEPT + self._facts.count(f"spam {sender.address}")

    def is_usual_route(self, sender: Provenance) -> bool:
        """Whether mail that the user keeps has come from this address in the same way, or often by this forwarder."""
        if sender.is_proven:
            return self.has_kept(sender.address)
        count, carrier = self._facts.count, sender.check.carrier
        return count(f"route {sender.address} {carrier}") > 0 or count(f"forwards {carrier}") >= MIN_KEPT

    def leads_away(self, sender: Provenance, site: str) -> bool:
        """Whether it links to a place that the proven mail of `site` never does."""
        return any(linked != site and not self._facts.count(f"{site} links {linked}") for linked in sender.linked_sites)

    def resemblance(self, sender: Provenance) -> Resemblance | None:
        """Not to be asked of mail that comes by its usual route."""
        named = self._named(sender)
        if not self._proofs(sender, sender.site):
            alike = self._alike(sender)
        elif sender.check.server and not sender.is_proven:
            alike = {sender.site: Domain.SAME}
            if names.is_department(sender.address):
                named[sender.site] = Name.FIRM
        else:
            alike = {}
        if sender.site in named and sender.site not in alike:
            return None
        found = [
            Resemblance(site, named.get(site, Name.OTHER), alike.get(site, Domain.OTHER))
            for site in sorted(named.keys() | alike.keys())
            if not (sender.is_proven and names.are_national_twins(site, sender.site))
        ]
        return max(found, key=lambda each: (each.name.value, each.domain.value), default=None)

    def _named(self, sender: Provenance) -> dict[str, Name]:
        """The sites that send under this display name. One that sends under many names is a host to people."""
        found = {}
        for address, count in sorted(self._owning(sender, [f"name {names.name_shape(sender.name)}"]).items()):
            site = site_of_address(address)
            is_its_own = names.is_named_after(sender.name, site) or 1 < count == self._proofs(sender, address)
            if is_its_own and names.may_be_firm(sender.name, address):
                found[site] = Name.FIRM
            elif " " in sender.name:
                found.setdefault(site, Name.PERSON)
        return found

    def _alike(self, sender: Provenance) -> dict[str, Domain]:
        borrowed = self._owning(sender, [f"label {each}" for each in names.borrowed_labels(sender.domain, sender.site)])
        misspelt = self._owning(sender, [f"label {each}" for each in names.misspellings(sender.site)])
        label, alike = sender.site.partition(".")[0], {}
        for site in borrowed | misspelt:
            is_false = f"{site}." in sender.domain or (site in misspelt and site.partition(".")[0] != label)
            alike[site] = Domain.DECEPTIVE if is_false else Domain.SIMILAR
        return alike

    def _proofs(self, sender: Provenance, about: str) -> int:
        return sum(self._facts.count(f"{server} proved {about}") for server in sender.believed_sites)

    def _owning(self, sender: Provenance, marks: Iterable[str]) -> dict[str, int]:
        keys = (f"{server} {mark}" for mark in marks for server in sender.believed_sites)
        return {owner: count for key in keys if key in self._owners for owner, count in self._owners[key].items()}

    def _own(self, mark: str, owner: str, times: int) -> None:
        owners = self._owners.setdefault(mark, {})
        if count := owners.pop(owner, 0) + times:
            owners[owner] = count
        elif not owners:
            del self._owners[mark]
