"""What the user's dealings with a sender add to the sum. One bounded term, whatever a stranger may type."""

from dataclasses import replace

from mailfilter.judge.case import Case
from mailfilter.judge.terms import BOUNDED, Reason, Term
from mailfilter.senders.acquaintance import Standing


def weight_of_standing(case: Case) -> Term | None:
    if case.is_reported:
        return None
    if case.is_answer:  # Any post to a public list gives its id away.
        return Term(Reason.OWN_BOUNCE if case.sender.is_bounce else Reason.REPLY, -BOUNDED)
    if case.is_written_to:
        return Term(Reason.CORRESPONDENT, -BOUNDED)
    learned = case.experiences[0].acquaintance.weight
    if case.kept and (weight := learned(Standing.KEPT)) < 0:
        return Term(Reason.REGULAR_SENDER, max(weight, -BOUNDED), about=case.sender.site)
    if case.pose:
        # To read like the firm's mail is the point of posing, so good words earn nothing.
        score = case.score
        weight = replace(score, words=max(score.words, 0)).log_odds - score.log_odds + learned(Standing.POSING)
        return Term(Reason.BORROWED_NAME, weight, about=case.pose.site) if weight > 0 else None
    return None
