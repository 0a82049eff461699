"""When a model is at odds with the inbox, and which answers settle that. No I/O.

Either the model takes today's good mail for spam, or the inbox is full of spam. Only the user can tell which.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mailfilter.judge import Judgement, Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract

SAMPLE = 100
NEWEST = 40  # Also tested apart, since the rest of a quiet inbox is old mail.
MUCH = 0.2  # Of the sample, junked or unsure. A model that was unsure of half junked 4% of later good mail.
MIN_JUNKED = 3
MANY_DOUBTED = 10  # Beside these, one junked message is enough.
ALIKE = 5  # So many answers in a row stand for the rest.
ENOUGH = 20  # Messages in the inbox, to clear a model whose good mail is out of date.
AGE_GAP_SECONDS = 2 * 365 * 86400


class Settlement(NamedTuple):
    rest_is: Label | None = None
    questions: Sequence[str] = ()


def is_disputable(judgement: Judgement) -> bool:
    """Whether the model doubts the message on its own authority, and not on the user's word."""
    is_doubted = judgement.verdict is not Verdict.HAM and not judgement.reason.is_unscored
    return is_doubted and not any(term.is_decisive for term in judgement.terms)


def is_at_odds(verdicts: Sequence[Verdict]) -> bool:
    """The verdicts on the inbox's sample, newest first."""
    return _doubts_much(verdicts) or _doubts_much(verdicts[:NEWEST])


def is_out_of_date(ham: Sequence[Extract], spam: Sequence[Extract]) -> bool:
    """A model of old good mail and new spam may have learned no more than to tell old from new."""
    ham_dates, spam_dates = (sorted(filter(None, (mail.dated for mail in side))) for side in (ham, spam))
    if not (ham_dates and spam_dates):
        return False
    return spam_dates[len(spam_dates) // 2] - ham_dates[len(ham_dates) * 19 // 20] > AGE_GAP_SECONDS


def settle(disputed: Sequence[str], answers: Mapping[str, Label]) -> Settlement:
    """Answers count in the order of asking. Those that the user picks are no fair sample: people drag only spam."""
    run: list[Label] = []
    for key in disputed:
        if key not in answers:
            return Settlement(questions=[each for each in disputed if each not in answers][:ALIKE])
        run = [*run, answers[key]] if answers[key] in run else [answers[key]]
        if len(run) == ALIKE:
            return Settlement(rest_is=answers[key])
    return Settlement()


def _doubts_much(verdicts: Sequence[Verdict]) -> bool:
    junked, doubted = verdicts.count(Verdict.SPAM), len(verdicts) - verdicts.count(Verdict.HAM)
    return doubted >= MUCH * len(verdicts) and junked >= (1 if doubted >= MANY_DOUBTED else MIN_JUNKED)
