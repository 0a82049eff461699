"""Decisions on their way to the log and the store. When the store cannot take them, they are lost and mail is not.

All is written in batches: a log line written between two messages costs several times as much as one among its like.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from mailfilter.backoff import is_set_within
from mailfilter.errors import StoreError
from mailfilter.judge import Verdict
from mailfilter.mta.decision import Decision
from mailfilter.mta.judging import Judge
from mailfilter.service import Context
from mailfilter.status.wording import log_line
from mailfilter.store.history import Action, Entry
from mailfilter.teach.door import teach
from mailfilter.teach.user_actions import UserAction

LOG_SECONDS = 0.05
WRITE_SECONDS = 0.5
MAX_WAITING = 20_000
MAX_CLUED = 5  # Clues cost several times as much as a verdict, so a larger batch gets none.

Item = TypeVar("Item")

logger = logging.getLogger(__name__)


class HistoryWriter:
    def __init__(self, context: Context, name: str, judge: Judge) -> None:
        self._engine = context.engine
        self._is_dry_run = context.dry_run
        self._name = name
        self._judge = judge
        self._unlogged: list[tuple[float, Decision]] = []
        self._entries: deque[Entry] = deque(maxlen=MAX_WAITING)
        self._sent: deque[tuple[str, UserAction]] = deque(maxlen=MAX_WAITING)

    def add(self, decision: Decision) -> None:
        if not self._unlogged:
            asyncio.get_running_loop().call_later(LOG_SECONDS, self._log)
        self._unlogged.append((time.time(), decision))

    async def write_until(self, done: asyncio.Event) -> None:
        is_last = False
        while not is_last:
            is_last = await is_set_within(done, WRITE_SECONDS)
            if is_last:
                self._log()
            await self._write(self._entries, self._engine.store.history.record, "recording history")
            await self._write(self._sent, self._teach, "learning whom users write to")

    def _log(self) -> None:
        batch, self._unlogged = self._unlogged, []
        for at, decision in batch:
            if decision.judged:
                # Clues are words of the message, and history keeps no text of good mail in transit.
                has_clues = decision.judged.tag.verdict is Verdict.SPAM and len(batch) <= MAX_CLUED
                entry = decision.entry(at, self._name, self._judge.clues(decision.judged) if has_clues else ())
                logger.info(log_line(entry, self._is_dry_run))
                is_trial = self._is_dry_run and decision.action is not Action.SENT_SPAM
                self._entries.append(entry._replace(action=Action.TRIAL) if is_trial else entry)
            elif decision.sent and not self._is_dry_run:
                self._sent.append((decision.envelope.author, decision.sent))

    def _teach(self, sent: list[tuple[str, UserAction]]) -> None:
        by_author: dict[str, list[UserAction]] = {}
        for author, action in sent:
            by_author.setdefault(author, []).append(action)
        for author, actions in by_author.items():
            teach(self._engine, actions, author, self._judge.log_of(author))

    async def _write(self, waiting: deque[Item], write: Callable[[list[Item]], None], work: str) -> None:
        if not (batch := list(waiting)):
            return
        waiting.clear()
        problems = self._engine.store.problems
        try:
            await asyncio.to_thread(write, batch)
        except StoreError as error:
            problems.report(f"{work} for {self._name}", error)
            batch += waiting
            waiting.clear()
            waiting += batch
        except Exception:
            logger.exception("%s: dropped %d that cannot be stored", work, len(batch))
        else:
            problems.clear(f"{work} for {self._name}")
