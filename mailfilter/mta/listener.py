"""The service behind each of [smtp], [lmtp] and [milter].

It admits connections and gives each to the process that has the fewest: the daemon itself, or one of its workers.
The daemon always takes a share, so mail flows whatever happens to the workers.
"""

import asyncio
import logging
import os
import socket
from contextlib import suppress

from mailfilter.mta.connections import Server
from mailfilter.mta.sockets import Clients
from mailfilter.mta.worker import Assignment, Worker
from mailfilter.service import Context, Service

MAX_DEFAULT_WORKERS = 4  # Each holds the models, and four already outrun an MTA.
WORKER_START_SECONDS = 5.0
ACCEPT_PAUSE = 0.5

logger = logging.getLogger(__name__)


class Listener(Service):
    """It needs no `is_stuck`: all its work runs on the event loop, which the daemon watches."""

    def __init__(self, context: Context, protocol: type[Server]) -> None:
        self.name = protocol.name
        self._context = context
        self._server = protocol(context)
        self._settings = self._server.settings
        self._clients = Clients(self._settings.clients)
        self._workers: list[Worker] = []
        self._socket: socket.socket | None = None  # Set while we take new clients.

    @property
    def load(self) -> int:
        return self._server.load + sum(worker.load for worker in self._workers)

    async def start(self) -> None:
        await asyncio.to_thread(self._server.checkpoint.judge.load_models)
        self._socket = self._context.sockets[self.name].dup()
        self._socket.setblocking(False)
        processes = self._settings.workers or min(len(os.sched_getaffinity(0)), MAX_DEFAULT_WORKERS)
        assignment = Assignment.of(self._context, type(self._server))
        self._workers = [Worker(assignment) for _ in range(processes - 1)]
        if self._workers:
            # An MTA's first connections may last, and should be spread like the rest.
            await asyncio.wait([worker.started for worker in self._workers], timeout=WORKER_START_SECONDS)

    async def serve(self, stopping: asyncio.Event) -> None:
        try:
            async with self._server.running():
                await self._accept_until(stopping)
        finally:
            await asyncio.gather(*(worker.ended for worker in self._workers))

    def stop_accepting(self) -> None:
        """Leave new clients to a successor, and go on serving the present ones."""
        if self._socket:
            asyncio.get_running_loop().remove_reader(self._socket.fileno())
            self._socket.close()
            self._socket = None

    async def _accept_until(self, stopping: asyncio.Event) -> None:
        self._listen()
        try:
            await stopping.wait()
        finally:
            self.stop_accepting()
            for worker in self._workers:
                worker.dismiss()

    def _listen(self) -> None:
        if self._socket:
            asyncio.get_running_loop().add_reader(self._socket.fileno(), self._accept, self._socket)

    def _accept(self, listening: socket.socket) -> None:
        try:
            connection, peer = listening.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:  # Out of file descriptors. Clients wait in the kernel's queue meanwhile.
            self._context.engine.store.problems.report(f"taking {self.name} connections", error, is_passing=True)
            loop = asyncio.get_running_loop()
            loop.remove_reader(listening.fileno())
            loop.call_later(ACCEPT_PAUSE, self._listen)
            return
        connection.setblocking(False)
        if connection.family != socket.AF_UNIX and peer[0] not in self._clients:
            self._turn_away(connection, self._server.stranger_reply, f"{peer[0]} is not in `clients`")
        elif self.load >= self._settings.max_connections:
            self._turn_away(connection, self._server.busy_reply, "`max_connections` are open")
        else:
            self._hand_over(connection)

    def _hand_over(self, connection: socket.socket) -> None:
        for worker in sorted(self._workers, key=lambda worker: worker.load):
            if worker.load < self._server.load and worker.adopt(connection):
                return
        self._server.adopt(connection)

    def _turn_away(self, connection: socket.socket, reply: bytes, reason: str) -> None:
        logger.warning("%s: turned a client away, because %s", self.name, reason)
        with connection, suppress(OSError):
            connection.send(reply)
