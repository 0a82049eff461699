"""Why a message was judged as it was, in words."""

from datetime import date
from typing import NamedTuple

from mailfilter.judge import Judgement
from mailfilter.judge.terms import Force, Reason, Term
from mailfilter.status.wording import because

_SENTENCES = {
    Reason.RESCUED_SENDER: "you rescued mail from this sender on {day}",
    Reason.REGULAR_SENDER: "you keep this sender's mail",
    Reason.NEAR_COPY: "you junked this message, or a near-copy of it, on {day}",
    Reason.JUNKED_NEWSLETTER: "you junked this sender's newsletter on {day}",
    Reason.JUNKED_SENDER: "you junked this sender's earlier mail, last on {day}",
    Reason.FORGED_SENDER: "it poses as {site}, whose mail you keep, from a false address",
    Reason.BORROWED_NAME: "it could be taken for mail of {site}, but may come from elsewhere",
}
_ON_TRUST = (Reason.CORRESPONDENT, Reason.REPLY, Reason.RESCUED_SENDER, Reason.REGULAR_SENDER)


class Weighed(NamedTuple):
    text: str
    weight: float  # In log-odds, positive for spam.


def weighed_reasons(judgement: Judgement) -> list[Weighed]:
    """They add up to its log-odds. What decides comes first, and then the strongest."""
    if judgement.reason.is_unscored:
        return []
    clues = judgement.log_odds - sum(term.weight for term in judgement.terms)
    scored = "one passage" if judgement.extract and judgement.extract.passage else "words"
    likeness = f"{'somewhat ' * (abs(clues) < 3)}like {'spam' if clues > 0 else 'your good mail'}"
    text = f"{'the sender is new to you; ' * judgement.is_stranger}its headers and {scored} are {likeness}"
    found = [Weighed(_in_words(term, judgement), term.weight) for term in judgement.terms] + [Weighed(text, clues)]
    is_decided = any(term.is_decisive for term in judgement.terms)
    return found if is_decided else sorted(found, key=lambda each: -abs(each.weight))


def reasons(judgement: Judgement) -> list[str]:
    """Of a message that was not scored, only why not."""
    return [each.text for each in weighed_reasons(judgement)] or [because(judgement.reason)]


def _in_words(term: Term, judgement: Judgement) -> str:
    day = date.fromtimestamp(term.taught_at)
    year = "" if day.year == date.today().year else f" {day.year}"
    text = _SENTENCES.get(term.reason, because(term.reason)).format(site=term.about, day=f"{day.day} {day:%B}{year}")
    if term.reason not in _ON_TRUST or term.force is Force.VERDICT:
        return text
    return f"{text}, and the sender is proven" if judgement.is_proven else f"{text}, but the sender is not proven"
