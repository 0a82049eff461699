"""The daemon's chores: following the lesson log, saving snapshots, and letting old things expire."""

import threading
from datetime import date, timedelta

from mailfilter.engine import Engine
from mailfilter.engine.chores import Chore, following_lessons
from mailfilter.store.clock import DAY
from mailfilter.store.held import HeldLessons
from mailfilter.store.history import TALLY_DAYS
from mailfilter.teach.door import maintain

TIDY_SECONDS = 60.0


class Upkeep:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stopping = threading.Event()
        self._maintained: dict[str, tuple[int, date]] = {}
        self._chores = [
            following_lessons(engine, self._stopping),
            Chore("tidying the store", self.tidy, TIDY_SECONDS, self._stopping, engine.store.problems),
        ]

    def __enter__(self) -> "Upkeep":
        for chore in self._chores:
            chore.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for chore in self._chores:
            chore.thread.join(timeout=10)  # Being cut short is safe: each step is a transaction.

    def tidy(self) -> None:
        # Expiry comes first: on a full disk it makes the room that a snapshot needs.
        store = self._engine.store
        now = store.clock.observe()
        today, oldest = date.fromtimestamp(now), now - store.settings.history_days * DAY
        while store.history.expire(oldest) and not self._stopping.is_set():
            pass
        HeldLessons(store.database).expire(oldest)
        store.history.merge_tallies(today - timedelta(TALLY_DAYS))
        for model, extent in store.lessons.extents().items():
            if self._maintained.get(model) != (extent.head, today) and not self._stopping.is_set():
                self._maintained[model] = extent.head, today  # First, so that one bad model cannot starve the rest.
                maintain(self._engine, model)
