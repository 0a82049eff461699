"""What a shared model learns from its users. Each of their lessons is a vote; these rules count the votes. No I/O.

One user may teach it what it expected or was unsure of. It takes three, and more than speak against, to overrule it.
"""

import math
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from mailfilter.lesson import Label, Origin
from mailfilter.mail.extract import Extract
from mailfilter.spam.bar import AT_BAR
from mailfilter.spam.features import Slots
from mailfilter.spam.model import SpamModel

QUORUM = 3
# In log-odds: where the model is in doubt about mail that a user gives this label. Real mistakes lie near the bar.
DOUBTS = {Label.SPAM: (-3.0, AT_BAR), Label.HAM: (0.0, AT_BAR + 3)}
TOLERATED = 10  # Times that a user may contradict the model, beyond the times that they settle its doubts.
# Claims that nobody has seconded. The newest wait a day for objections, and for the user's record to show.
WAITING, WAIT_SECONDS, MAX_LONE_CLAIMS = 3, 86400, 200
# Behind an MTA, keeping mail casts no vote. Whoever got a sender's mail this long ago is taken to want it.
KEEPING_SECONDS = 3 * 86400

SKETCH = 32  # Slots are hashes, so the lowest few are a fair sample of a message's wording.
MIN_SKETCH = 16
FEW_LESSONS, COMMON = 2, 0.005  # Wording is common if so many ham lessons have it, and this share more.
SAME_RUN = 0.45  # The share of their sketches that two copies have in common.


class Stance(StrEnum):
    """How a vote stood to the shared model when it was cast."""

    EXPECTED = "expected"
    DOUBTFUL = "doubtful"
    CONTRARY = "contrary"


class Voice(StrEnum):
    NONE = "none"
    WITH_OTHERS = "with others"
    ALONE = "alone"


class Impression(NamedTuple):
    """What the shared model makes of a message."""

    log_odds: float | None  # None while it is untrained.
    sketch: bytes


class Vote(NamedTuple):
    layer: str
    key: str
    label: str
    origin: str
    cast_at: float
    source: str  # Stands for the sender. Those who say otherwise of the same source speak against this vote.
    stance: str
    run: str = ""  # Near-copies share one. Only a claim has one.
    sketch: bytes = b""
    voice: str = Voice.NONE
    outcome: str | None = None  # The origin under which it is a lesson for the shared model, if it is one.
    keepers: int = 0  # Other users who have long had mail from a source that this one reports.


def stance_of(label: Label, origin: Origin, log_odds: float | None) -> Stance:
    # A new user's good mail may be unlike all that the model knows, and has to be learned for that very reason.
    if log_odds is None or (label is Label.HAM and origin is Origin.FOUND):
        return Stance.EXPECTED
    lowest, highest = DOUBTS[label]
    if lowest < log_odds < highest:
        return Stance.DOUBTFUL
    return Stance.EXPECTED if (log_odds >= highest) == (label is Label.SPAM) else Stance.CONTRARY


def voices(votes: Sequence[Vote], now: float) -> list[Voice]:
    """For all of one user's votes, newest first. Whoever mostly contradicts the model is no longer heard."""
    record = Counter((vote.label, vote.stance) for vote in votes)
    is_wayward = any(record[each, Stance.CONTRARY] > TOLERATED + record[each, Stance.DOUBTFUL] for each in DOUBTS)
    # A sender whom one user reports again and again is theirs to dislike, and their layer sees to that.
    reports = Counter(vote.source for vote in votes if vote.label == Label.SPAM)
    found, claims = [], 0
    for vote in votes:
        if is_wayward and (vote.origin, vote.stance) != (Origin.FOUND, Stance.EXPECTED):
            found.append(Voice.NONE)
        elif vote.stance == Stance.EXPECTED:
            found.append(Voice.ALONE)
        elif vote.stance == Stance.CONTRARY or (vote.label == Label.SPAM and reports[vote.source] > 1):
            found.append(Voice.WITH_OTHERS)
        elif not vote.run:
            found.append(Voice.ALONE)
        else:
            claims += 1
            has_waited = claims > WAITING or now - vote.cast_at > WAIT_SECONDS
            found.append(Voice.ALONE if has_waited and claims <= MAX_LONE_CLAIMS else Voice.WITH_OTHERS)
    return found


def is_claim(label: Label, origin: Origin, stance: Stance) -> bool:
    """Whether others may second or oppose it. Plain good mail is taken on one user's word."""
    return label is Label.SPAM or origin is Origin.RESCUED or stance is Stance.CONTRARY


def outcome_of(vote: Vote, allies: int, opponents: int) -> Origin | None:
    """Both count users who are heard: those in the vote's run, its own among them, and those against its source."""
    if vote.voice == Voice.NONE or (vote.run and max(opponents, vote.keepers) >= allies):
        return None
    origin = Origin(vote.origin)
    if allies < QUORUM:
        return origin.pooled if vote.voice == Voice.ALONE else None
    return origin.pooled if vote.stance == Stance.EXPECTED or origin.is_inferred else Origin.AGREED


def prevailing(votes: Sequence[Vote]) -> Vote | None:
    """Of the votes on one message. One with a run has an outcome only if it had more for it than against."""
    standing = [vote for vote in votes if vote.outcome]
    return max(standing, key=lambda vote: (vote.outcome == Origin.AGREED, bool(vote.run)), default=None)


def impressions(words: SpamModel, extracts: Sequence[Extract], is_trained: bool) -> list[Impression]:
    return [
        Impression(score.log_odds if is_trained else None, _sketch(words, score.wording))
        for score in words.scores(extracts)
    ]


def _sketch(words: SpamModel, wording: Slots) -> bytes:
    """Without what is common in good mail, or a list's footer would make one run of all its posts."""
    slots = np.unique(wording)
    is_rare = words.counts(slots)[0] <= FEW_LESSONS + COMMON * math.sqrt(math.prod(words.lessons))
    return (slots[is_rare] if is_rare.sum() >= MIN_SKETCH else slots)[:SKETCH].astype("<u4").tobytes()


class Runs:
    """Finds the run of near-copies that a message belongs to, among votes that the model did not expect."""

    def __init__(self, votes: Sequence[Vote]) -> None:
        self._votes: list[Vote] = []
        self._holders: dict[int, list[int]] = {}  # By slot: the places of the votes whose sketch has it.
        for vote in votes:
            self.add(vote)

    def add(self, vote: Vote) -> None:
        for slot in _slots(vote.sketch):
            self._holders.setdefault(slot, []).append(len(self._votes))
        self._votes.append(vote)

    def run_of(self, key: str, sketch: bytes) -> str:
        slots = _slots(sketch)
        shared = Counter(place for slot in slots for place in self._holders.get(slot, ()))
        for place, count in shared.most_common(1):
            nearest = self._votes[place]
            if count >= SAME_RUN * max(len(slots), len(_slots(nearest.sketch)), MIN_SKETCH):
                return nearest.run
        return key


def _slots(sketch: bytes) -> list[int]:
    slots: list[int] = np.frombuffer(sketch, "<u4").tolist()
    return slots
