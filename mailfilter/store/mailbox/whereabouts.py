"""Where messages lie, as of the last scan, and what has become of the moves that were asked for."""

import time
from collections.abc import Collection
from typing import NamedTuple

from mailfilter.store.account_health import HealthBoard
from mailfilter.store.database import Database
from mailfilter.store.history import History
from mailfilter.store.mailbox.messages import JUNK, Awaits, Messages, Place
from mailfilter.store.mailbox.requests import OPEN, MoveRequest, MoveRequests, State

LANDING_SECONDS = 30  # A message that we have moved has no place until its new folder is scanned.


class Whereabouts(NamedTuple):
    folder: str | None = None  # None if it is in no folder that we watch.
    is_in_junk: bool = False
    request: MoveRequest | None = None  # The latest, unless the message has been moved since it failed.

    @property
    def is_moving(self) -> bool:
        return self.request is not None and self.request.state in OPEN


def whereabouts_of(database: Database, account: str, keys: Collection[str]) -> dict[str, Whereabouts]:
    messages, requests = Messages(database, account), MoveRequests(database).of_messages(account, keys)
    belongs = {key: known.folder for key, known in messages.by_key(keys).items()}
    places: dict[str, list[Place]] = {key: [] for key in keys}
    for place in messages.places_of(keys):
        places[place.key].append(place)

    health = HealthBoard(database).all().get(account) if requests else None
    trouble = health.problem if health and health.at != health.last_scan else ""

    def last_event(key: str) -> float:
        return max((entry.at for entry in History(database).of_message(account, key)), default=0)

    def locate(key: str) -> Whereabouts:
        folders = [place.folder for place in places[key] if place.awaits != Awaits.PRUNING]
        is_landing = not places[key] and time.time() - last_event(key) < LANDING_SECONDS
        folder = belongs.get(key) if is_landing or belongs.get(key) in folders else next(iter(folders), None)
        request = requests.get(key)
        if request and request.state == State.FAILED and (request.stamp or last_event(key) > request.asked_at):
            request = None
        if request and request.state in OPEN and not request.cause:
            request = request._replace(cause=trouble)
        # While a move is open, our record already names its target.
        is_begun = request is not None and request.state in OPEN
        return Whereabouts(folder, belongs.get(key) == JUNK and not is_begun, request)

    return {key: locate(key) for key in keys}
