"""Which of the user's corrections reaches a message.

A report reaches its near-copies, and more bulk mail from a proven sender. A rescue reaches such mail from its sender.
Each only ever adds weight on its own side. Where both reach, the closer decides, or else the later.
"""

from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from mailfilter.judge.near_copies import Candidate
from mailfilter.judge.terms import BOUNDED, Force, Reason, Term
from mailfilter.mail.authentication import Proof
from mailfilter.mail.names import may_be_firm
from mailfilter.mail.provenance import Provenance, is_bulk
from mailfilter.senders import Experience
from mailfilter.senders.corrections import Correction, Corrections
from mailfilter.senders.likeness import FEW_WORDS, MAX_PASSING, Overlap, Wording
from mailfilter.spam.model import Score, SpamModel

RESEMBLES = 0.35  # A share of the wording.
HABIT = 2  # Reports.
SET_ASIDE = 0.9  # Of what a sibling owes to a report. That is an estimate, and a report must lower no score.


class Compared(NamedTuple):
    correction: Correction
    overlap: Overlap

    def is_closer_than(self, other: "Compared") -> bool:
        return 2 * self.overlap.distance + FEW_WORDS < other.overlap.distance


def correction_for(
    sender: Provenance, score: Score, words: SpamModel, experiences: Sequence[Experience], *, is_suspect: bool
) -> Term | None:
    """Of the nearest experience that has one. `is_suspect` says that there is reason to doubt the From address."""
    if not any(experience.corrections for experience in experiences):
        return None
    mail = Candidate(sender, Wording(score.wording), words, experiences, is_suspect)
    for experience in experiences:
        if corrections := experience.corrections:
            alike = _compared(mail, corrections.reports_like(mail.wording))
            if term := _reaching(mail, corrections, alike, is_layer=experience is not experiences[-1]):
                return term
            if score.log_odds > -BOUNDED and (term := _template(mail, corrections, alike)):  # Plain ham needs none.
                return term
    return None


def _reaching(mail: Candidate, corrections: Corrections, alike: list[Compared], *, is_layer: bool) -> Term | None:
    sender, own = mail.sender, corrections.of(mail.sender.address)
    if itself := next((each for each in own if each.key == sender.extract.key), None):
        return _term(itself)
    by_sender = [each for each in own if each.is_by(sender)]
    if (newsletter := _junked_newsletter(sender, by_sender)) and newsletter.is_decisive:
        return newsletter
    rescues = (each for each in by_sender if not each.is_spam and each.proof(sender) <= sender.check.proof)
    matches = [each for each in _compared(mail, islice(rescues, MAX_PASSING)) if each.overlap.share >= RESEMBLES]
    matches += [each for each in alike if mail.is_copy_of(*each)]
    if closest := [each.correction for each in matches if not any(other.is_closer_than(each) for other in matches)]:
        return _term(min(closest, key=lambda each: each.age))
    return (_habit(mail, own, by_sender, alike) if is_layer else None) or newsletter


def _compared(mail: Candidate, corrections: Iterable[Correction]) -> list[Compared]:
    return [Compared(each, mail.wording.overlap(each.slots)) for each in corrections]


def _junked_newsletter(sender: Provenance, by_sender: list[Correction]) -> Term | None:
    """With no proof, the report may have been of a forgery. One post to a discussion is no newsletter."""
    since_rescue = takewhile(lambda each: each.is_spam, by_sender) if is_bulk(sender.extract) else ()
    reports = [each for each in since_rescue if each.is_bulk]
    for report in reports:
        if report.proof(sender) is Proof.PROVEN and (report.channel or len(reports) >= HABIT):
            return Term(Reason.JUNKED_NEWSLETTER, BOUNDED, Force.VERDICT, taught_at=report.taught_at)
        if report.proof(sender) is sender.check.proof and not sender.is_discussion:
            return Term(Reason.JUNKED_NEWSLETTER, BOUNDED, taught_at=report.taught_at)
    return None


def _habit(
    mail: Candidate, own: Sequence[Correction], by_sender: list[Correction], alike: list[Compared]
) -> Term | None:
    """A model of one's own learns by its words to junk a sender that nothing proves. A shared one must not."""
    sender, is_in_bulk = mail.sender, is_bulk(mail.sender.extract)
    if not own or sender.is_proven or sender.is_bounce or (mail.is_from_known(1) and not is_in_bulk):
        return None
    like_it = {*by_sender, *(each for each, overlap in alike if overlap.likeness >= RESEMBLES)}
    since_rescue = takewhile(lambda each: each.is_spam, (each for each in own if each in like_it))
    reports = [each for each in since_rescue if each.proof(sender) is sender.check.proof]
    # A forgery has links of its own, so one report is enough only where those are this message's too.
    has_its_links = (each.is_bulk and is_in_bulk and each.linked_sites <= sender.linked_sites for each in reports)
    if len(reports) >= HABIT or any(has_its_links):
        return Term(Reason.JUNKED_SENDER, BOUNDED, Force.VERDICT, taught_at=reports[0].taught_at)
    return None


def _template(mail: Candidate, corrections: Corrections, alike: list[Compared]) -> Term | None:
    """The model of words takes all that is new in a report for spam. For its mere siblings, that is set aside."""
    sender, siblings = mail.sender, [each.correction for each in alike if mail.is_sibling_of(*each)]
    newsletters = corrections.junked_newsletters(sender.site) if sender.is_proven else ()
    if newsletters and not is_bulk(sender.extract) and may_be_firm(sender.name, sender.address):  # Their receipt.
        siblings += newsletters[:MAX_PASSING]
    owed = mail.words.owed_to({each.key: each.slots for each in siblings}, sender.extract) if siblings else 0
    return Term(Reason.TEMPLATE, -SET_ASIDE * owed) if owed > 0 else None


def _term(correction: Correction) -> Term:
    if correction.origin.is_shared:
        if correction.is_spam:
            return Term(Reason.REPORTED_BY_OTHERS, BOUNDED, Force.VERDICT)
        return Term(Reason.RESCUED_BY_OTHERS, -BOUNDED, Force.VERDICT)
    reason, weight = (Reason.NEAR_COPY, BOUNDED) if correction.is_spam else (Reason.RESCUED_SENDER, -BOUNDED)
    return Term(reason, weight, Force.VERDICT, taught_at=correction.taught_at)
