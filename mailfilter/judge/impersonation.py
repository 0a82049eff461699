"""Evidence that a message is not from whom it seems to be. It needs no lesson about the forger."""

from collections.abc import Sequence

from mailfilter.judge.terms import BOUNDED, Force, Reason, Term
from mailfilter.mail.provenance import Provenance
from mailfilter.senders import Experience
from mailfilter.senders.regulars import Domain, Name, Resemblance

SLIGHT = BOUNDED / 2  # For what good mail does now and then.
FAILED_DMARC = 3.0

_NAME_WEIGHTS = {Name.PERSON: SLIGHT, Name.FIRM: BOUNDED}
_DOMAIN_WEIGHTS = {Domain.SIMILAR: SLIGHT, Domain.DECEPTIVE: BOUNDED}


def suspicions(sender: Provenance, experiences: Sequence[Experience]) -> list[Term]:
    if not sender.authserv_ids or any(each.regulars.is_usual_route(sender) for each in experiences):
        return []
    terms = []
    if sender.check.fails_dmarc and not sender.seems_forwarded:
        terms.append(Term(Reason.FAILS_DMARC, FAILED_DMARC, about=sender.domain))
    for experience in experiences:
        if resemblance := experience.regulars.resemblance(sender):
            return terms + _impersonation(sender, resemblance, experience.regulars.leads_away(sender, resemblance.site))
    return terms


def _impersonation(sender: Provenance, resemblance: Resemblance, leads_away: bool) -> list[Term]:
    site, name, domain = resemblance
    terms = []
    is_failing_plainly = sender.has_failed and not sender.seems_forwarded
    if domain is Domain.SAME:
        if is_failing_plainly or (name is Name.FIRM and leads_away):
            terms.append(Term(Reason.FORGED_SENDER, SLIGHT, about=site))
    else:
        if name is Name.FIRM or (name is Name.PERSON and not (sender.seems_forwarded or sender.is_bounce)):
            terms.append(Term(Reason.BORROWED_NAME, _NAME_WEIGHTS[name], about=site))
        if domain is not Domain.OTHER:
            terms.append(Term(Reason.LOOK_ALIKE, _DOMAIN_WEIGHTS[domain], about=site))
    if leads_away and name is Name.FIRM:
        # To read like the firm's mail is the point of such mail, so its words cannot clear it. But firms also hire
        # others to send in their name, and lists add links, so only what is plainly false is junked.
        is_plain = domain is Domain.DECEPTIVE or is_failing_plainly
        terms.append(Term(Reason.LEADS_AWAY, SLIGHT / 2, Force.VERDICT if is_plain else Force.DOUBT, site))
    return terms
