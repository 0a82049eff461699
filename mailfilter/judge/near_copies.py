"""Is a message a near-copy of one that was reported, or only its sibling, made from the same template?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mailfilter.judge.trust import returns_own_mail
from mailfilter.mail.authentication import Proof
from mailfilter.mail.extract import Extract
from mailfilter.mail.names import name_shape
from mailfilter.mail.provenance import Provenance
from mailfilter.mail.sites import site_of_address
from mailfilter.senders import Experience
from mailfilter.senders.corrections import Correction
from mailfilter.senders.likeness import FEW_WORDS, NEARLY_ALL, Overlap, Wording
from mailfilter.spam.features import Slots, features
from mailfilter.spam.model import SpamModel

MOST = 0.5  # Of what is particular to a report.
SENTENCE = 2 * FEW_WORDS


class Candidate(NamedTuple):
    """The message that is being judged."""

    sender: Provenance
    wording: Wording
    words: SpamModel
    experiences: Sequence[Experience]
    is_suspect: bool  # There is reason to doubt its From address.

    def is_from_known(self, nearest: int | None = None) -> bool:
        """By all experiences, or by the nearest few."""
        return not self.is_suspect and any(each.knows(self.sender.address) for each in self.experiences[:nearest])

    def is_copy_of(self, report: Correction, overlap: Overlap) -> bool:
        """What good mail has too is a template, a footer or a quotation, so only the rest makes a copy."""
        if self._is_exempt_from(report, overlap):
            return False
        if self.is_suspect and overlap.share >= NEARLY_ALL and overlap.shared >= SENTENCE:
            return True  # To have good mail's words is the point of a forgery.
        particular = report.slots[self.words.unseen_in_ham(report.slots)]
        if len(particular) < FEW_WORDS:
            return overlap.is_verbatim and self._repeats(report, particular)
        share = self.wording.overlap(particular).share
        # A host's template looks particular until the model of words, which skips some kept mail, has seen it.
        if self._may_be_host_of(report):
            if not self.is_from_known():
                return share >= NEARLY_ALL
            if 3 * len(particular) > len(report.slots):
                return overlap.lacking < SENTENCE
        return share >= MOST

    def is_sibling_of(self, report: Correction, overlap: Overlap) -> bool:
        """Asked of mail that is no copy: whether it has a good reason to share wording with the report."""
        has_reason = self._may_be_host_of(report) or self.is_from_known() or self._is_exempt_from(report, overlap)
        return has_reason and overlap.shared >= SENTENCE

    def _may_be_host_of(self, report: Correction) -> bool:
        return self.sender.is_proven and report.address == self.sender.address

    def _is_exempt_from(self, report: Correction, overlap: Overlap) -> bool:
        sender, proof = self.sender, report.proof(self.sender)
        if sender.is_bounce and report.is_bounce:  # All bounces read alike.
            writers = [each for each in self.experiences if each.correspondents]
            return not writers or any(returns_own_mail(sender, each) for each in writers)
        if sender.is_proven and proof is not Proof.PROVEN and site_of_address(report.address) == sender.site:
            return proof is Proof.FAILED or self.is_from_known()  # This is the original, and that was a forgery.
        may_quote_it = report.address != sender.address and self.is_from_known()
        return may_quote_it and (sender.is_proven or not overlap.is_verbatim)

    def _repeats(self, report: Correction, particular: Slots) -> bool:
        """The report has next to nothing but good mail's words, and this message has them too."""
        sender = self.sender
        if self.is_from_known():
            # Where nothing is proven, a strange link may be all that set a forgery apart from this.
            lacking = " ".join(report.linked_sites - sender.linked_sites)
            as_words = features([Extract("", text=lacking, links=lacking)]).wording(0)
            return sender.is_proven or not np.isin(particular, as_words).any()
        if report.address == sender.address or (report.name and report.name == name_shape(sender.name)):
            return True
        overlap = self.wording.overlap(particular)
        return len(report.slots) > SENTENCE + FEW_WORDS and overlap.shared >= overlap.lacking
