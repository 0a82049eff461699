"""The named terms that are added to the log-odds of a message's words.

What a stranger can type earns a bounded term. Only proof, or the user's own word, earns one that decides.
"""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

BOUNDED = 4.0  # In log-odds: enough to tip a borderline message, too little to carry a plain one.
DECIDED = 30.0
CLEAR_OF_THRESHOLD = 1.0


class Reason(StrEnum):
    SCORE = "score"
    ALLOWED = "allowed"
    BLOCKED = "blocked"
    CORRESPONDENT = "correspondent"
    REPLY = "reply"
    OWN_BOUNCE = "own-bounce"
    QUOTES = "quotes"
    RESCUED_SENDER = "rescued-sender"
    REGULAR_SENDER = "regular-sender"
    NEAR_COPY = "near-copy"
    REPORTED_BY_OTHERS = "reported-by-others"
    RESCUED_BY_OTHERS = "rescued-by-others"
    JUNKED_SENDER = "junked-sender"
    JUNKED_NEWSLETTER = "junked-newsletter"
    TEMPLATE = "template"
    FAILS_DMARC = "fails-dmarc"
    FORGED_SENDER = "forged-sender"
    BORROWED_NAME = "borrowed-name"
    LOOK_ALIKE = "look-alike"
    LEADS_AWAY = "leads-away"
    MILDEST = "mildest"
    GTUBE = "gtube"
    UNTRAINED = "untrained"
    TOO_LARGE = "too-large"
    ERROR = "error"

    @property
    def is_unscored(self) -> bool:
        return self in (Reason.UNTRAINED, Reason.TOO_LARGE, Reason.ERROR)


class Force(Enum):
    """How far a term grows, if its weight is not enough."""

    NONE = auto()
    DOUBT = auto()  # Until the message is unsure.
    VERDICT = auto()  # Until it is spam; or ham, if the weight is negative.
    CERTAINTY = auto()


class Term(NamedTuple):
    reason: Reason
    weight: float  # Positive for spam.
    force: Force = Force.NONE
    about: str = ""  # A site.
    taught_at: float = 0.0  # Of the correction that it comes from.

    @property
    def is_decisive(self) -> bool:
        return self.force in (Force.VERDICT, Force.CERTAINTY)


class Sum:
    def __init__(self, words: float, ham_below: float, spam_from: float) -> None:
        self.log_odds = words
        self.ham_below = ham_below
        self.spam_from = spam_from
        self.terms: list[Term] = []  # Each with the weight that it came to.

    def add(self, *terms: Term) -> None:
        for term in terms:
            if term.force is not Force.NONE:
                further = max if term.weight > 0 else min
                term = term._replace(weight=further(term.weight, self._goal(term) - self.log_odds))
            self.log_odds += term.weight
            self.terms.append(term)

    def strongest(self, towards: float) -> Reason:
        """Of the terms with the sign of `towards`."""
        agreeing = [term for term in self.terms if term.weight * towards > 0]
        return max(agreeing, key=lambda term: (term.is_decisive, abs(term.weight))).reason if agreeing else Reason.SCORE

    def _goal(self, term: Term) -> float:
        if term.force is Force.CERTAINTY:
            return DECIDED if term.weight > 0 else -DECIDED
        if term.force is Force.DOUBT:
            return (self.ham_below + self.spam_from) / 2
        return self.spam_from + CLEAR_OF_THRESHOLD if term.weight > 0 else self.ham_below - CLEAR_OF_THRESHOLD
