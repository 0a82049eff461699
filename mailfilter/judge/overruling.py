"""What may overrule the sum: one ordered table, in which the first row that applies decides.

A row that keeps mail needs proof, or the user's own word. A row that junks mail needs the user's word, or a sender who
poses as a firm that the user knows. Whatever else a stranger can type has only its weight in the sum.
"""

from itertools import takewhile

from mailfilter.judge.case import Case
from mailfilter.judge.lists import Patterns
from mailfilter.judge.terms import BOUNDED, Force, Reason, Term
from mailfilter.mail.authentication import Proof
from mailfilter.mail.names import is_firm
from mailfilter.senders.acquaintance import REGULAR
from mailfilter.senders.corrections import Correction
from mailfilter.senders.likeness import shares_rare_wording

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"  # SpamAssassin's test for any filter.
VERBATIM = 0.8  # Likeness.


def _test_spam(case: Case) -> Term | None:
    return Term(Reason.GTUBE, BOUNDED, Force.CERTAINTY) if GTUBE in case.sender.extract.text else None


def _listed(case: Case) -> Term | None:
    """An allowed sender must not fail the checks. If the entry covers the user too, it must pass them."""
    sender = case.sender
    for allow, block in case.lists:
        if allow.match(sender.address) and (sender.is_proven or not (sender.has_failed or _covers_user(allow, case))):
            return Term(Reason.ALLOWED, -BOUNDED, Force.CERTAINTY)
        if block.match(sender.address):
            return Term(Reason.BLOCKED, BOUNDED, Force.CERTAINTY)
    return None


def _covers_user(allow: Patterns, case: Case) -> bool:
    """Whether what allows the sender is the user's own address, or their whole domain."""
    sender, at_domain = case.sender, f"@{case.sender.domain}"
    # To stands in only where the user is not named: someone who writes by Bcc often puts their own address there.
    users = [each for each in case.own_addresses if "@" in each] or sender.extract.addresses("to")
    return sender.address in users or (allow.match(at_domain) and any(each.endswith(at_domain) for each in users))


def _corrected_itself(case: Case) -> Term | None:
    itself = next((each for each in case.corrections if each.key == case.sender.extract.key), None)
    return _following(itself, case) if itself else None


def _reported_sender(case: Case) -> Term | None:
    """One report ends a newsletter. Anyone else takes two, and over twice as many as the user keeps of their mail."""
    if not case.is_reported or not case.sender.address or case.sender.is_bounce:
        return None
    since_rescue = takewhile(lambda each: each.is_spam, filter(case.is_reached_by, case.corrections))
    reports = [each for each in since_rescue if not each.is_shared]
    if case.sender.is_newsletter and any(_is_no_forgery_of(case, each) for each in reports):
        return Term(Reason.JUNKED_NEWSLETTER, BOUNDED, Force.VERDICT, taught_at=reports[0].taught_at)
    may_be_forged = not case.sender.is_proven and (case.is_written_to or case.sender.address in case.own_addresses)
    if len(reports) > max(1, 2 * case.kept) and not may_be_forged:
        return Term(Reason.JUNKED_SENDER, BOUNDED, Force.VERDICT, taught_at=reports[0].taught_at)
    return None


def _correspondent(case: Case) -> Term | None:
    if case.is_written_to and case.sender.is_proven and not case.is_reported:
        return Term(Reason.REPLY if case.is_answer else Reason.CORRESPONDENT, -BOUNDED, Force.CERTAINTY)
    return None


def _rescued_sender(case: Case) -> Term | None:
    """It must be as well proven as the message that was rescued. The user's own address must be proven."""
    sender = case.sender
    is_anybody = not sender.address or (sender.address in case.own_addresses and not sender.is_proven)
    return _following(case.latest, case) if case.latest and not case.is_reported and not is_anybody else None


def _near_copy(case: Case) -> Term | None:
    reports = (found for each in case.experiences for found in each.corrections.reports_like(case.score.wording))
    return next((_following(report, case) for report, likeness in reports if _is_copy(case, report, likeness)), None)


def _is_copy(case: Case, report: Correction, likeness: float) -> bool:
    sender = case.sender
    # Someone whom the user knows may be quoting the spam, or be the firm that it imitated. And all bounces read alike.
    is_known = case.kept or case.is_written_to or (case.is_answer and sender.is_bounce)
    if sender.is_proven and report.site == sender.site:
        proof = report.proof(sender)
        if proof is Proof.FAILED or (is_known and proof is not Proof.PROVEN):
            return False
    if is_known:
        return report.address == sender.address and _is_no_forgery_of(case, report)
    # Posing mail has good mail's words on purpose, so it need not share rare ones with the report.
    if case.pose or (sender.address and report.address == sender.address):
        return True
    if report.site == sender.site and likeness < VERBATIM:  # Another customer of the same host.
        return False
    is_other_firm = sender.is_proven and report.site != sender.site and is_firm(sender.name, sender.address)
    return not is_other_firm and shares_rare_wording(report.sketch, case.score.wording, case.model.spam.weights)


def _forgery(case: Case) -> Term | None:
    """It bears the name of a firm, and its domain deceives, or it copies the firm's mail, or it fails the checks."""
    pose, has_failed = case.pose, case.sender.has_failed and not case.sender.seems_forwarded
    if pose and pose.has_its_name and (pose.has_false_domain or pose.is_copy or has_failed):
        return Term(Reason.FORGED_SENDER, BOUNDED, Force.VERDICT, pose.site)
    return None


def _proven_regular(case: Case) -> Term | None:
    """Such a sender may forward a spam, or write like one, and is then unsure."""
    if case.kept >= REGULAR and case.sender.is_proven and not case.is_reported:
        return Term(Reason.REGULAR_SENDER, -BOUNDED, Force.DOUBT, case.sender.site)
    return None


ROWS = (
    _test_spam,
    _listed,
    _corrected_itself,
    _reported_sender,
    _correspondent,
    _rescued_sender,
    _near_copy,
    _forgery,
    _proven_regular,
)


def overruling(case: Case) -> Term | None:
    for row in ROWS:
        if term := row(case):
            return term
    return None


def _is_no_forgery_of(case: Case, report: Correction) -> bool:
    """False if the reported message may have been a forgery of this sender, as a link to another site suggests."""
    return case.sender.is_proven or report.linked_sites <= case.sender.linked_sites | {case.sender.site}


def _following(correction: Correction, case: Case) -> Term:
    if correction.is_shared:
        reason = Reason.REPORTED_BY_OTHERS if correction.is_spam else Reason.RESCUED_BY_OTHERS
    else:
        reason = Reason.NEAR_COPY if correction.is_spam else Reason.RESCUED_SENDER
    force = Force.CERTAINTY if reason is Reason.RESCUED_SENDER and case.sender.is_proven else Force.VERDICT
    return Term(reason, BOUNDED if correction.is_spam else -BOUNDED, force, taught_at=correction.taught_at)
