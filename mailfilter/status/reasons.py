"""Why a message was judged as it was, in words."""

from datetime import date
from typing import NamedTuple

from mailfilter.judge import Judgement
from mailfilter.judge.terms import Force, Reason, Term
from mailfilter.status.wording import because

_SENTENCES = {
    Reason.RESCUED_SENDER: "you rescued mail from this sender on {day}",
    Reason.REGULAR_SENDER: "it is proven to come from {site}, and you keep this sender's mail",
    Reason.NEAR_COPY: "you junked this message, or a near-copy of it, on {day}",
    Reason.JUNKED_NEWSLETTER: "you junked this sender's newsletter on {day}",
    Reason.JUNKED_SENDER: "you junked this sender's earlier mail, last on {day}",
    Reason.FAILS_DMARC: "it fails DMARC for {site}",
    Reason.FORGED_SENDER: "the mail that you keep from {site} is proven, and this is not",
    Reason.BORROWED_NAME: "it bears a name that you know from {site}, but comes from elsewhere",
    Reason.LOOK_ALIKE: "its domain looks like {site}, whose mail you keep",
    Reason.LEADS_AWAY: "it poses as {site}, and links to a site that their mail does not",
}
_ON_TRUST = (Reason.CORRESPONDENT, Reason.REPLY, Reason.RESCUED_SENDER)


class Weighed(NamedTuple):
    text: str
    weight: float  # In log-odds, positive for spam.


def weighed_reasons(judgement: Judgement) -> list[Weighed]:
    """They add up to its log-odds. What decides comes first, and then the strongest."""
    if judgement.reason.is_unscored:
        return []
    terms = sorted(judgement.terms, key=lambda term: -abs(term.weight))
    words = judgement.log_odds - sum(term.weight for term in terms)
    likeness = "spam" if words > 0 else "your good mail"
    others = [Weighed(_in_words(term, judgement), term.weight) for term in terms if not term.is_decisive]
    scored = (
        "its headers and one passage" if judgement.extract and judgement.extract.passage else "its words and headers"
    )
    others.append(Weighed(f"{scored} are {'somewhat ' * (abs(words) < 3)}like {likeness}", words))
    deciding = [Weighed(_in_words(term, judgement), term.weight) for term in terms if term.is_decisive]
    return deciding + sorted(others, key=lambda each: -abs(each.weight))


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
