"""What a shared model learns from its users: from one alone, three lessons a day at most. No I/O.

A lesson that the model already leans to waits for a round, in which no user has a larger share than two others.
A correction, whatever the model thinks, counts when three users make it on near-copies.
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
SEASONED = 5  # Lessons in earlier rounds, before a user has a share without company.


def is_offered(label: Label, origin: Origin, log_odds: float) -> bool:
    """For a round. A new user's good mail may be unlike all that the model knows, and is needed for that reason."""
    return (log_odds > LEAN[label]) == (label is Label.SPAM) or (label, origin) == (Label.HAM, Origin.FOUND)


def least_share(waiting_since: Sequence[float], users: int, now: float) -> int:
    """None of a round passes until half of the users, and three at least, have offered something, or for a day."""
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
    """Whoever often contradicts the model is likely to be wrong where it has doubts, too."""
    return sum(vote.state == State.CONTRARY for vote in latest) <= max(1, TOLERATED * len(latest))


def sketch_to_second(mail: Extract, shared: SpamModel) -> bytes:
    """Never empty, since a correction of the very same message can always second it."""
    return sketch if shares_rare_wording(sketch := sketch_of(mail), wording_of(mail), shared.weights) else bytes(4)


def seconding(correction: Vote, wording: Slots, others: Sequence[Vote]) -> list[Vote]:
    """With this one, a correction of a near-copy from each other user who has made one."""
    found, likeness = {correction.layer: correction}, Sketches([each.sketch for each in others]).likeness(wording)
    for other, is_copy in zip(others, likeness >= NEAR_COPY, strict=True):
        if is_copy or other.key == correction.key:
            found.setdefault(other.layer, other)
    return list(found.values())


def stands(vote: Vote, label: str, origin: str) -> bool:
    """Whether it is still its lesson's vote. What the model has taken stays until the user is believed to differ."""
    if vote.state == State.TAKEN and (vote.label == label or Origin(origin).is_doubted):
        return True
    return (vote.label, vote.origin) == (label, origin)


def shared_origin(vote: Vote) -> Origin | None:
    """What it is to the shared model, if anything."""
    return Origin.AGREED if vote.run else Origin(vote.origin).pooled if vote.state == State.TAKEN else None


def prevailing(votes: Sequence[Vote]) -> Vote | None:
    """Of the votes on one message."""
    return max(filter(shared_origin, votes), key=lambda vote: (bool(vote.run), vote.label == Label.HAM), default=None)
