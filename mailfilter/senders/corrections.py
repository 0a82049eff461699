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

from mailfilter.lesson import Label, Lesson
from mailfilter.mail.authentication import Proof, is_ours
from mailfilter.mail.provenance import Provenance
from mailfilter.senders.likeness import NEAR_COPY, Sketches, sketch_of
from mailfilter.spam.features import Slots, features

MAX_COMPARED = 500  # Reports, the latest. Every message is compared with each.


class Correction(msgspec.Struct, array_like=True, frozen=True):
    key: str
    is_spam: bool
    is_shared: bool  # Other users agreed on it.
    taught_at: float
    address: str
    identity: str
    site: str
    server: str
    claimed_proof: Proof
    linked_sites: frozenset[str]
    sketch: bytes
    packed_slots: bytes  # Of a report: all its features.

    @property
    def slots(self) -> Slots:
        return np.frombuffer(self.packed_slots, "<u4").astype(np.intp)

    @property
    def age(self) -> tuple[float, bool, str]:
        """Sorts the latest first. Of two at one moment, the rescue counts as the later."""
        return -self.taught_at, self.is_spam, self.key

    def proof(self, judged: Provenance) -> Proof:
        """Its proof, by the servers that are believed for the message now being judged."""
        return self.claimed_proof if is_ours(self.server, judged.authserv_ids) else Proof.NONE


class Corrections:
    def __init__(self, state: list[Any] | None = None) -> None:
        self._by_address: dict[str, list[Correction]] = {}  # The latest first.
        self._reports: tuple[list[Correction], Sketches] | None = None  # Made when it is next needed.
        for correction in msgspec.convert(state or [], list[Correction]):
            self._add(correction)

    def state(self) -> list[Correction]:
        return [correction for corrections in self._by_address.values() for correction in corrections]

    def remember(self, lesson: Lesson, sender: Provenance) -> None:
        is_spam = lesson.label is Label.SPAM
        correction = Correction(
            key=lesson.extract.key,
            is_spam=is_spam,
            is_shared=lesson.origin.is_shared,
            taught_at=lesson.taught_at,
            address=_address_of(sender),
            identity=sender.identity,
            site=sender.site,
            server=sender.check.server,
            claimed_proof=sender.check.proof,
            linked_sites=sender.linked_sites,
            sketch=sketch_of(lesson.extract) if is_spam else b"",
            packed_slots=features([lesson.extract]).slots.astype("<u4").tobytes() if is_spam else b"",
        )
        self._add(correction)

    def forget(self, lesson: Lesson, sender: Provenance) -> None:
        address = _address_of(sender)
        if others := [each for each in self._by_address.pop(address, []) if each.key != lesson.extract.key]:
            self._by_address[address] = others
        self._reports = None

    def of(self, sender: Provenance) -> Sequence[Correction]:
        """Of mail from the same address, the latest first."""
        return self._by_address.get(_address_of(sender), ()) if self._by_address else ()

    def reports_like(self, wording: Slots) -> list[tuple[Correction, float]]:
        """Those of which it is a near-copy, each with its likeness. The latest first."""
        if not self._by_address:
            return []
        if self._reports is None:
            latest = heapq.nsmallest(MAX_COMPARED, (each for each in self.state() if each.is_spam), attrgetter("age"))
            self._reports = latest, Sketches([each.sketch for each in latest])
        reports, sketches = self._reports
        likeness = sketches.likeness(wording)
        return [(reports[row], likeness[row]) for row in (likeness >= NEAR_COPY).nonzero()[0]]

    def _add(self, correction: Correction) -> None:
        insort(self._by_address.setdefault(correction.address, []), correction, key=attrgetter("age"))
        self._reports = None


def _address_of(sender: Provenance) -> str:
    """All bounces read alike, as if from one host."""
    return "bounce" if sender.is_bounce else sender.address
