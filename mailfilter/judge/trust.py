"""What the user's dealings with a sender count for: everything if the sender is proven, a little if not."""

from collections.abc import Sequence

from mailfilter.judge.terms import BOUNDED, Force, Reason, Term
from mailfilter.lesson import Origin
from mailfilter.mail.addresses import addresses_in
from mailfilter.mail.authentication import Proof
from mailfilter.mail.provenance import Provenance
from mailfilter.senders import Experience
from mailfilter.senders.corrections import Correction


def earned_trust(sender: Provenance, experiences: Sequence[Experience]) -> list[Term]:
    """One term at most, so that a stranger gains nothing by typing more."""
    if not sender.has_failed or sender.seems_forwarded:
        for experience in experiences:
            if ground := _ground(sender, experience):
                return [ground]
            if any(each.is_spam for each in experience.corrections.of(sender.address)):
                break
    return []


def returns_own_mail(bounce: Provenance, experience: Experience) -> bool:
    """A bounce names the recipient who could not be reached."""
    correspondents, named = experience.correspondents, addresses_in(bounce.extract.text)
    return correspondents.is_reply(bounce.extract) or any(map(correspondents.include, named))


def _ground(sender: Provenance, experience: Experience) -> Term | None:
    corrections = experience.corrections.of(sender.address)
    report = next((each for each in corrections if _ends_trust(each, sender)), None)
    rescues = (each for each in corrections if each.origin is Origin.RESCUED)
    rescue = next((each for each in rescues if each.is_by(sender)), None)
    force = Force.CERTAINTY if sender.is_proven and not report else Force.NONE
    if experience.correspondents and not report:
        is_reply = experience.correspondents.is_reply(sender.extract)
        if experience.correspondents.include(sender.address):
            return Term(Reason.REPLY if is_reply else Reason.CORRESPONDENT, -BOUNDED, force)
        if not rescue and sender.is_bounce and returns_own_mail(sender, experience):
            return Term(Reason.OWN_BOUNCE, -BOUNDED)
        if not rescue and is_reply:  # Any post to a public list gives its id away.
            return Term(Reason.REPLY, -BOUNDED)
    if rescue and not (report and report.age < rescue.age):
        return Term(Reason.RESCUED_SENDER, -BOUNDED, force, taught_at=rescue.taught_at)
    if sender.is_proven and experience.regulars.is_regular(sender):
        return Term(Reason.REGULAR_SENDER, -BOUNDED, about=sender.site)
    return None


def _ends_trust(correction: Correction, sender: Provenance) -> bool:
    """Neither a report of what may be a forgery, nor one of a newsletter, speaks against proven mail."""
    if correction.is_spam and sender.is_proven:
        return correction.proof(sender) is Proof.PROVEN and not correction.is_bulk
    return correction.is_spam
