"""The rules by which a shared model learns from its users. No I/O.

A lesson that the model already leans to waits for a round, which takes no more from anyone than from the third most
active user. A correction counts when three users make it on near-copies, whatever the model thinks.
"""

import heapq
from collections import Counter
from collections.abc import Container, Sequence

from mailfilter.lesson import Label, Origin
from mailfilter.mail.extract import Extract
from mailfilter.senders.likeness import NEAR_COPY, Sketches, shares_rare_wording, sketch_of, wording_of
from mailfilter.spam.features import Slots
from mailfilter.spam.scoring import SpamModel
from mailfilter.store.lessons.votes import State, Vote

QUORUM = 3
ROUND_SECONDS = 86400
DAILY_SHARE = 3  # Of each label, where too few users are active to end a round sooner.
# In log-odds. Spam that is missed often scores a little below 0: without that, a site caught half as much.
LEAN = {Label.SPAM: -3.0, Label.HAM: 0.0}
RECORD, TOLERATED = 50, 0.25  # Of a user's latest lessons, the share that may contradict the model.
SEASONED = 5  # Lessons in earlier rounds, before a user gets the daily share even if nobody else is active.


def is_offered(label: Label, origin: Origin, log_odds: float) -> bool:
    """Whether it may enter a round. A new user's good mail always may, as it can be unlike all that is known."""
    return (log_odds > LEAN[label]) == (label is Label.SPAM) or (label, origin) == (Label.HAM, Origin.FOUND)


def least_share(waiting_since: Sequence[float], users: int, now: float) -> int:
    """Each user's least share of the round. It is 0 until a day has passed, or half of the users have offered."""
    if any(now - since > ROUND_SECONDS for since in waiting_since):
        return DAILY_SHARE
    return int(len(waiting_since) >= max(QUORUM, users / 2))


def taken_in_round(offers: Sequence[Vote], least: int, seasoned: Container[str]) -> list[Vote]:
    """From each user as many as from the third most generous, or the `least`. First starts are measured apart."""
    taken = []
    for is_found in False, True:
        some = [vote for vote in offers if (vote.origin == Origin.FOUND) == is_found]
        most = heapq.nlargest(QUORUM, Counter(vote.layer for vote in some).values())
        share, given = most[-1] if len(most) == QUORUM else 0, Counter[str]()
        for vote in sorted(some, key=lambda vote: vote.key):  # Keys are hashes, so this is a fair choice.
            given[vote.layer] += 1
            if given[vote.layer] <= max(share, least if vote.layer in seasoned and not is_found else 0):
                taken.append(vote)
    return taken


def is_heard(latest: Sequence[Vote]) -> bool:
    """A user who often contradicts the model is likely to be wrong about doubtful mail too, and is left out."""
    return sum(vote.state == State.CONTRARY for vote in latest) <= max(1, TOLERATED * len(latest))


def sketch_to_second(mail: Extract, shared: SpamModel) -> bytes:
    """What another user's correction is compared with. Never empty: the same message always agrees."""
    return sketch if shares_rare_wording(sketch := sketch_of(mail), wording_of(mail), shared.weights) else bytes(4)


def seconding(correction: Vote, wording: Slots, others: Sequence[Vote]) -> list[Vote]:
    """With this one, a correction of a near-copy from each other user who has made one."""
    found, likeness = {correction.layer: correction}, Sketches([each.sketch for each in others]).likeness(wording)
    for other, is_copy in zip(others, likeness >= NEAR_COPY, strict=True):
        if is_copy or other.key == correction.key:
            found.setdefault(other.layer, other)
    return list(found.values())


def stands(vote: Vote, label: str, origin: str) -> bool:
    """Whether a vote still fits its lesson. One that the model has taken outlasts a doubted correction."""
    if vote.state == State.TAKEN and (vote.label == label or Origin(origin).is_doubted):
        return True
    return (vote.label, vote.origin) == (label, origin)


def shared_origin(vote: Vote) -> Origin | None:
    """What it is to the shared model, if anything."""
    return Origin.AGREED if vote.run else Origin(vote.origin).pooled if vote.state == State.TAKEN else None


def prevailing(votes: Sequence[Vote]) -> Vote | None:
    """Of the votes on one message."""
    return max(filter(shared_origin, votes), key=lambda vote: (bool(vote.run), vote.label == Label.HAM), default=None)
