"""What the user's dealings with a sender add to the sum."""

from dataclasses import replace

from mailfilter.judge.case import Case
from mailfilter.judge.terms import BOUNDED, CLEAR_OF_THRESHOLD, Reason, Term

MAX_SET_ASIDE = 8  # Reports, the latest.


def terms_of_standing(case: Case) -> list[Term]:
    return [term for term in (_acquaintance(case), _template(case)) if term]


def _acquaintance(case: Case) -> Term | None:
    """One bounded term, so that a stranger gains nothing by typing more."""
    learned = case.experiences[0].acquaintance.weights
    if case.pose:
        # Such mail copies the firm's words on purpose, so good words make it no better than unsure.
        against = learned.posing if case.pose.site != case.sender.site else min(0, learned.posing)
        weight = max(0, CLEAR_OF_THRESHOLD - case.score.log_odds) + against
        return Term(Reason.BORROWED_NAME, weight, about=case.pose.site) if weight > 0 else None
    if case.is_reported:
        return None
    if case.is_answer:  # Only a bounded term, since any post to a public list gives its id away.
        return Term(Reason.OWN_BOUNCE if case.sender.is_bounce else Reason.REPLY, -BOUNDED)
    if case.is_written_to:
        return Term(Reason.CORRESPONDENT, -BOUNDED)
    if case.kept and learned.kept < 0:
        return Term(Reason.REGULAR_SENDER, max(learned.kept, -BOUNDED))
    return None


def _template(case: Case) -> Term | None:
    """A report also teaches its host's template as spam. For other mail of that host, this takes that back."""
    score, sender = case.score, case.sender
    if score.margin <= 0 or not (case.is_answer if sender.is_bounce else sender.is_proven):
        return None
    reports = {each.key: each.slots for each in case.of_address[:MAX_SET_ASIDE] if each.is_spam}
    if not reports or (owed := case.model.spam.weights.owed_to(reports, sender.extract)) <= 0:
        return None
    return Term(Reason.TEMPLATE, replace(score, words=score.words - owed).log_odds - score.log_odds)
