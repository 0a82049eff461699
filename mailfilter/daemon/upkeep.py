"""The daemon's chores: following the lesson log, saving snapshots, expiry, backups and repair."""

import threading
from datetime import date, timedelta

from mailfilter.backoff import Backoff
from mailfilter.engine import Engine
from mailfilter.engine.chores import Chore, following_lessons
from mailfilter.store.clock import DAY
from mailfilter.store.history import TALLY_DAYS
from mailfilter.store.sqlite import is_marked
from mailfilter.store.sqlite.backups import Backups
from mailfilter.store.sqlite.repairing import repair
from mailfilter.teach.door import maintain

TIDY_SECONDS = 60.0
REPAIRING, REPAIR_SECONDS = "repairing the store", 1.0


class Upkeep:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stopping = threading.Event()
        self._maintained: dict[str, tuple[int, date]] = {}
        self._backoff = Backoff(5, 600)
        self._chores = [
            following_lessons(engine, self._stopping),
            Chore("tidying the store", self.tidy, TIDY_SECONDS, self._stopping, engine.store.problems),
            Chore("backing up the store", self.back_up, TIDY_SECONDS, self._stopping, engine.store.problems),
            Chore(REPAIRING, self._repair, REPAIR_SECONDS, self._stopping, engine.store.problems),
        ]

    def __enter__(self) -> "Upkeep":
        for chore in self._chores:
            chore.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for chore in self._chores:
            chore.thread.join(timeout=10)  # Being cut short is safe: each step is a transaction.

    def back_up(self) -> None:
        store = self._engine.store
        if not store.settings.url:
            Backups.of(store).take_daily()

    def _repair(self) -> None:
        if is_marked(folder := self._engine.store.state_dir):
            try:
                repair(folder)
            except Exception as error:
                self._engine.store.problems.report(REPAIRING, error)
                self._stopping.wait(self._backoff.next_pause())  # It is heavy work.
                raise

    def tidy(self) -> None:
        # Expiry comes first: on a full disk it makes the room that a snapshot needs.
        store = self._engine.store
        now = store.clock.observe()
        today, oldest = date.fromtimestamp(now), now - store.settings.history_days * DAY
        while store.history.expire(oldest) and not self._stopping.is_set():
            pass
        store.history.merge_tallies(today - timedelta(TALLY_DAYS))
        for model, extent in store.lessons.extents().items():
            if self._maintained.get(model) != (extent.head, today) and not self._stopping.is_set():
                self._maintained[model] = extent.head, today  # First, so that one bad model cannot starve the rest.
                maintain(self._engine, model)
