"""What it means that a message has turned up in a folder. No I/O.

A client sees states, never who acted. When in doubt, we neither learn nor move.
"""

from enum import Enum, auto
from typing import NamedTuple

from mailfilter.lesson import INBOX
from mailfilter.store.mailbox.messages import JUNK, Awaits, Hand, Known

MAX_DELIVERIES = 8
REFLEX_SECONDS = 300  # Another filter answers our move within this time.


class Arrival(NamedTuple):
    folder: str  # JUNK for Junk.
    flags: frozenset[str] = frozenset()
    delivery: str = ""  # A digest of its Received headers, which a move leaves as they are.
    is_tagged_by_us: bool = False
    is_renumbered: bool = False  # It was found in the pass after a UIDVALIDITY change.
    at: float = 0
    is_label: bool = False  # The server's folders are labels, as Gmail's are.


class Earlier(Enum):
    """What has become of the copy that we knew."""

    GONE = auto()
    STAYS = auto()
    JUST_CAME = auto()  # It stays, in a kept folder where we first met it in this same pass.


class Meaning(Enum):
    NEW = auto()  # To be judged.
    MET_LATE = auto()  # New to us, but the user has had it: perhaps rescued while we were down.
    SERVER_PUT = auto()  # A lesson once it has stayed.
    TAG_PUT = auto()  # A rule has acted on our tag.
    MOVED = auto()  # By the user.
    PLACED = auto()  # Probably by the user. Enough to leave it alone, too little for a lesson.
    DOUBTFUL = auto()  # A copy, a second delivery, or the first half of a move by APPEND.
    NOTHING = auto()  # Our own move, or another copy beside the first.


def is_read(flags: frozenset[str]) -> bool:
    return not flags.isdisjoint({"\\seen", "\\answered"})


def is_vouched_for(flags: frozenset[str]) -> bool:
    return not flags.isdisjoint({"$notjunk", "notjunk", "nonjunk", "\\answered"})


def is_handled(flags: frozenset[str]) -> bool:
    return is_read(flags) or is_vouched_for(flags)


def meaning_of(known: Known | None, arrival: Arrival, earlier: Earlier) -> Meaning:
    if known is None:
        return _of_stranger(arrival)
    if known.hand == Hand.DIGEST:
        return Meaning.NOTHING
    if earlier is Earlier.JUST_CAME and arrival.folder == INBOX:  # A rule on the server keeps a copy, or adds a label.
        return _of_stranger(arrival)
    if arrival.delivery and known.deliveries and arrival.delivery not in known.deliveries:
        return _of_second_delivery(known, arrival, earlier)
    if arrival.folder == known.folder:
        return _of_return(known, arrival, earlier)
    if arrival.is_renumbered:
        return Meaning.PLACED if earlier is Earlier.GONE else Meaning.NOTHING
    if arrival.folder == JUNK:
        return _of_junking(known, arrival)
    # Gmail's "Move to Inbox" adds the inbox's label, and leaves the others on.
    is_brought_back = arrival.is_label and arrival.folder == INBOX and known.folder != JUNK
    return Meaning.MOVED if earlier is Earlier.GONE or is_brought_back else Meaning.DOUBTFUL


def _of_junking(known: Known, arrival: Arrival) -> Meaning:
    if known.hand == Hand.RECOVERY and not is_read(arrival.flags) and arrival.at - known.met_at < REFLEX_SECONDS:
        return Meaning.PLACED  # The other filter has junked it again.
    return Meaning.TAG_PUT if known.hand == Hand.TAG else Meaning.MOVED


def _of_stranger(arrival: Arrival) -> Meaning:
    if arrival.folder == INBOX:
        return Meaning.MET_LATE if is_handled(arrival.flags) else Meaning.NEW
    return Meaning.TAG_PUT if arrival.folder == JUNK and arrival.is_tagged_by_us else Meaning.SERVER_PUT


def _of_second_delivery(known: Known, arrival: Arrival, earlier: Earlier) -> Meaning:
    if arrival.folder != INBOX or (known.hand == Hand.USER and known.folder != JUNK):
        return Meaning.NOTHING
    # With the first copy gone, this could yet be a move by a client that rewrites headers.
    return _of_stranger(arrival) if earlier is Earlier.STAYS else Meaning.PLACED


def _of_return(known: Known, arrival: Arrival, earlier: Earlier) -> Meaning:
    if arrival.folder != INBOX or known.hand in (Hand.TAG, Hand.RECOVERY):
        return Meaning.NOTHING
    if earlier is Earlier.GONE and not arrival.is_renumbered:
        return Meaning.PLACED
    return _of_stranger(arrival) if known.hand == Hand.UNJUDGED else Meaning.NOTHING


_HANDS = {
    Meaning.NEW: Hand.UNJUDGED,
    Meaning.MET_LATE: Hand.SERVER,
    Meaning.SERVER_PUT: Hand.SERVER,
    Meaning.TAG_PUT: Hand.FILTER,
    Meaning.MOVED: Hand.USER,
    Meaning.PLACED: Hand.USER,
}


def awaited_after(arrival: Arrival, meaning: Meaning) -> Awaits | None:
    if meaning is Meaning.SERVER_PUT and arrival.folder == JUNK:
        return Awaits.OPINION
    return {Meaning.NEW: Awaits.VERDICT, Meaning.DOUBTFUL: Awaits.DEPARTURE}.get(meaning)


def after_arrival(known: Known, arrival: Arrival, meaning: Meaning, due: float | None) -> Known:
    """What we then know of the message. `due` is when it will have stayed long enough to teach something."""
    if arrival.delivery not in known.deliveries:
        known = known._replace(deliveries=" ".join([*known.deliveries.split(), arrival.delivery][-MAX_DELIVERIES:]))
    if meaning not in _HANDS:
        return known
    hand = _HANDS[meaning]
    return known._replace(folder=arrival.folder, hand=hand, due=due if hand in (Hand.SERVER, Hand.FILTER) else None)
