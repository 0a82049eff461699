"""One process's share of a listener's connections. A protocol subclasses Server and brings its own Session."""

import asyncio
import logging
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import ClassVar

from mailfilter.config.listeners import ListenerSettings
from mailfilter.mta.checkpoint import Checkpoint
from mailfilter.service import Context

DRAIN_SECONDS = 50.0  # The daemon waits 60 for a service to stop.
GRACE_SECONDS = 0.1  # Before a quiet client counts as idle: the start of a message may still be on its way.

logger = logging.getLogger(__name__)


class Session(asyncio.Protocol, ABC):
    """One client's connection."""

    ended: asyncio.Event

    @abstractmethod
    def finish(self) -> None:
        """Hang up, as soon as no message is in flight."""


class IdleTimer:
    """Calls `on_idle` whenever nothing has been heard for so long. Hearing costs no new timer."""

    def __init__(self, seconds: float, on_idle: Callable[[], None]) -> None:
        self._seconds = seconds
        self._on_idle = on_idle
        self.restart()
        self._check()

    def restart(self) -> None:
        self._due = time.monotonic() + self._seconds

    def cancel(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        remaining = self._due - time.monotonic()
        self._timer = asyncio.get_running_loop().call_later(remaining if remaining > 0 else self._seconds, self._check)
        if remaining <= 0:
            self._on_idle()


class Server(ABC):
    name: ClassVar[str]  # Of its config section.
    busy_reply: ClassVar[bytes] = b""
    stranger_reply: ClassVar[bytes] = b""
    settings: ListenerSettings

    def __init__(self, context: Context) -> None:
        self.settings = getattr(context.config, self.name)
        self.checkpoint = Checkpoint(context, self.name)
        self._tasks: set[asyncio.Task[None]] = set()
        self._sessions: set[Session] = set()
        self._is_draining = False

    @abstractmethod
    def new_session(self) -> Session: ...

    @property
    def load(self) -> int:
        return len(self._tasks)

    def adopt(self, connection: socket.socket) -> asyncio.Task[None]:
        task = asyncio.create_task(self._attend(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Adopt connections inside this. Leaving it waits for the messages in flight."""
        self._is_draining = False
        drained = asyncio.Event()
        writing = asyncio.create_task(self.checkpoint.history.write_until(drained))
        try:
            yield
        finally:
            await self._drain()
            drained.set()
            await writing

    async def _attend(self, connection: socket.socket) -> None:
        with suppress(OSError):  # The client has gone already.
            loop = asyncio.get_running_loop()
            transport, session = await loop.connect_accepted_socket(self.new_session, connection)
            self._sessions.add(session)
            try:
                if self._is_draining:
                    session.finish()
                await session.ended.wait()
            finally:
                self._sessions.remove(session)
                transport.abort()

    async def _drain(self) -> None:
        self._is_draining = True
        for session in list(self._sessions):
            session.finish()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=DRAIN_SECONDS)
            for task in late:
                logger.warning("%s: cutting off a client that took over %d s to finish", self.name, DRAIN_SECONDS)
                task.cancel()
