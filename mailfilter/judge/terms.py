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
    RESCUED_SENDER = "rescued-sender"
    REGULAR_SENDER = "regular-sender"
    NEAR_COPY = "near-copy"
    REPORTED_BY_OTHERS = "reported-by-others"
    RESCUED_BY_OTHERS = "rescued-by-others"
    JUNKED_SENDER = "junked-sender"
    JUNKED_NEWSLETTER = "junked-newsletter"
    TEMPLATE = "template"
    FORGED_SENDER = "forged-sender"
    BORROWED_NAME = "borrowed-name"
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
    DOUBT = auto()  # Until the message is no more than unsure.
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

    def grown(self, total: float, ham_below: float, spam_from: float) -> "Term":
        """With the weight that it takes to have its way against a sum."""
        if self.force is Force.CERTAINTY:
            goal = DECIDED if self.weight > 0 else -DECIDED
        elif self.force is Force.VERDICT:
            goal = spam_from + CLEAR_OF_THRESHOLD if self.weight > 0 else ham_below - CLEAR_OF_THRESHOLD
        else:
            goal = (ham_below + spam_from) / 2
        return self._replace(weight=(max if self.weight > 0 else min)(self.weight, goal - total))
