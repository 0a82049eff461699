"""The messages that the user has reported or rescued, to be found by their sender or their wording.

The spam model is slow to believe a lesson that contradicts all that it knows, since the lesson may be a slip.
These make a correction count at once, for the mail that it reaches.
"""

import heapq
from bisect import insort
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.authentication import Proof, is_ours
from mailfilter.mail.names import name_shape
from mailfilter.mail.provenance import Provenance, is_bulk
from mailfilter.mail.sites import site_of_address
from mailfilter.senders.likeness import Screen, Wording
from mailfilter.spam.features import Slots, features

MAX_SCREENED = 1000  # Reports, the latest. Every message is compared with a sample of each.


class Correction(msgspec.Struct, array_like=True, frozen=True):
    key: str
    is_spam: bool
    origin: Origin
    taught_at: float
    address: str
    name: str  # Its shape.
    channel: str
    server: str
    claimed_proof: Proof
    is_bulk: bool
    is_bounce: bool
    linked_sites: frozenset[str]
    packed_slots: bytes

    @property
    def slots(self) -> Slots:
        return np.frombuffer(self.packed_slots, "<u4").astype(np.intp)

    @property
    def age(self) -> tuple[float, bool, str]:
        """Sorts the latest first. Of two at one moment, the rescue counts as the later."""
        return -self.taught_at, self.is_spam, self.key

    def is_by(self, sender: Provenance) -> bool:
        """Asked of mail from the same address. A host sends for many under one, so that alone does not say."""
        is_same_channel = self.is_bulk and bool(self.channel) and self.channel == sender.channel
        return bool(self.address) and (is_same_channel or self.name == name_shape(sender.name))

    def proof(self, judged: Provenance) -> Proof:
        """In the eyes of whoever judges that message."""
        return self.claimed_proof if is_ours(self.server, judged.authserv_ids) else Proof.NONE


class Corrections:
    def __init__(self, state: list[Any] | None = None) -> None:
        self._by_address: dict[str, list[Correction]] = {}  # The latest first.
        self._reports: tuple[list[Correction], Screen] | None = None  # Made when it is next needed.
        self._newsletters: dict[str, list[Correction]] = {}  # Reports of bulk mail, by site.
        for correction in msgspec.convert(state or [], list[Correction]):
            self._add(correction)

    def state(self) -> list[Correction]:
        return [correction for corrections in self._by_address.values() for correction in corrections]

    def __bool__(self) -> bool:
        return bool(self._by_address)

    def remember(self, lesson: Lesson, sender: Provenance) -> None:
        mail = lesson.extract
        correction = Correction(
            key=mail.key,
            is_spam=lesson.label is Label.SPAM,
            origin=lesson.origin,
            taught_at=lesson.taught_at,
            address=sender.address,
            name=name_shape(sender.name),
            channel=sender.channel,
            server=sender.check.server,
            claimed_proof=sender.check.proof,
            is_bulk=is_bulk(mail) and not lesson.origin.is_shared,  # What users agree on reaches near-copies alone.
            is_bounce=sender.is_bounce,
            linked_sites=sender.linked_sites,
            packed_slots=np.unique(features([mail]).wording(0)).astype("<u4").tobytes(),
        )
        self._add(correction)

    def forget(self, lesson: Lesson, sender: Provenance) -> None:
        for index, name in (self._by_address, sender.address), (self._newsletters, sender.site):
            if others := [each for each in index.pop(name, []) if each.key != lesson.extract.key]:
                index[name] = others
        self._reports = None

    def of(self, address: str) -> Sequence[Correction]:
        """The latest first."""
        return self._by_address.get(address, ())

    def junked_newsletters(self, site: str) -> Sequence[Correction]:
        return self._newsletters.get(site, ())

    def reports_like(self, wording: Wording) -> list[Correction]:
        """The few that may be near-copies, the likeliest first."""
        if self._reports is None:
            latest = heapq.nsmallest(MAX_SCREENED, (each for each in self.state() if each.is_spam), attrgetter("age"))
            self._reports = latest, Screen([each.slots for each in latest])
        reports, screen = self._reports
        return [reports[row] for row in screen.passing(wording)]

    def _add(self, correction: Correction) -> None:
        insort(self._by_address.setdefault(correction.address, []), correction, key=attrgetter("age"))
        if correction.is_spam and correction.is_bulk:
            insort(
                self._newsletters.setdefault(site_of_address(correction.address), []), correction, key=attrgetter("age")
            )
        self._reports = None
