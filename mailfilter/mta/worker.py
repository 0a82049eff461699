"""A worker process, as the daemon sees it and from the inside.

The two share a socket pair. The daemon sends connections over it. The worker sends one byte when it is ready and one
for each connection that has ended. When the daemon closes its end, or dies, the worker finishes its messages and exits.
"""

import asyncio
import logging
import pickle
import signal
import socket
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import uvloop

from mailfilter.backoff import Backoff, is_set_within
from mailfilter.config import Config
from mailfilter.engine import Engine
from mailfilter.engine.chores import following_lessons
from mailfilter.errors import MailfilterError
from mailfilter.judge import Policy
from mailfilter.mta.connections import DRAIN_SECONDS, Server
from mailfilter.service import Context
from mailfilter.store import open_store

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0  # Seconds before a worker is replaced.

logger = logging.getLogger(__name__)


class Assignment(NamedTuple):
    """All that a worker is told. It reads no config file, which may have changed since the daemon did."""

    protocol: type[Server]
    config: Config
    config_path: Path
    state_dir: Path
    dry_run: bool
    log_format: logging.Formatter | None

    @classmethod
    def of(cls, context: Context, protocol: type[Server]) -> "Assignment":
        log_format = next((handler.formatter for handler in logging.getLogger().handlers), None)
        return cls(protocol, context.config, context.config_path, context.state_dir, context.dry_run, log_format)


class Worker:
    """Keeps one worker process running until it is dismissed."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._channel: socket.socket | None = None  # Set while the process takes connections.
        self._dismissed = asyncio.Event()
        self.load = 0
        self.started = asyncio.get_running_loop().create_future()  # Done once the first try has succeeded or failed.
        self.ended = asyncio.create_task(self._keep_running())

    def adopt(self, connection: socket.socket) -> bool:
        if not self._channel:
            return False
        try:
            socket.send_fds(self._channel, [b"."], [connection.fileno()])
        except OSError:
            return False
        connection.close()
        self.load += 1
        return True

    def dismiss(self) -> None:
        self._dismissed.set()

    async def _keep_running(self) -> None:
        backoff = Backoff(FIRST_PAUSE, LONGEST_PAUSE)
        while not self._dismissed.is_set():
            try:
                outcome = f"ended with status {await self._run_process()}"
            except OSError as error:
                outcome = f"failed: {error}"
            self._note_start()
            if not self._dismissed.is_set():
                pause = backoff.next_pause()
                logger.error(
                    "%s: a worker %s; starting another in %d s", self._assignment.protocol.name, outcome, pause
                )
                await is_set_within(self._dismissed, pause)

    async def _run_process(self) -> int:
        # A fresh interpreter: a fork would inherit the daemon's threads' locks and its database connection.
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-c", f"from {__name__} import main; main({theirs.fileno()})"),
                    stdin=asyncio.subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            ours.setblocking(False)
            counting = asyncio.create_task(self._count_connections(ours))
            try:
                await self._oversee(process, ours, counting)
            finally:
                counting.cancel()
                with suppress(ProcessLookupError):
                    process.kill()
            return await process.wait()

    async def _oversee(
        self, process: asyncio.subprocess.Process, channel: socket.socket, counting: asyncio.Task[None]
    ) -> None:
        assert process.stdin
        process.stdin.write(pickle.dumps(self._assignment))
        process.stdin.close()
        dismissal = asyncio.create_task(self._dismissed.wait())
        await asyncio.wait([counting, dismissal], return_when=asyncio.FIRST_COMPLETED)
        dismissal.cancel()
        channel.shutdown(socket.SHUT_WR)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), DRAIN_SECONDS + 5)

    async def _count_connections(self, channel: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            if await loop.sock_recv(channel, 1):
                self._channel = channel
                self._note_start()
                while ended := await loop.sock_recv(channel, 4096):
                    self.load -= len(ended)
        self._channel, self.load = None, 0

    def _note_start(self) -> None:
        if not self.started.done():
            self.started.set_result(None)


def main(descriptor: int) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # systemd signals every process of the unit. The daemon decides.
    protocol, config, config_path, state_dir, dry_run, log_format = pickle.load(sys.stdin.buffer)
    handler = logging.StreamHandler()
    handler.setFormatter(log_format)
    logging.basicConfig(handlers=[handler])
    logging.getLogger("mailfilter").setLevel(logging.INFO)
    try:
        with socket.socket(fileno=descriptor) as channel, closing(open_store(state_dir, config.store)) as store:
            engine = Engine(store, Policy.of(config))
            server = protocol(Context(config, config_path, state_dir, engine, dry_run))
            server.checkpoint.judge.load_models()
            following_lessons(engine, threading.Event()).thread.start()
            uvloop.run(_serve(server, channel))
    except MailfilterError as error:
        logger.error("%s: a worker cannot start: %s", protocol.name, error)
        sys.exit(error.exit_code)


async def _serve(server: Server, channel: socket.socket) -> None:
    loop, dismissed = asyncio.get_running_loop(), asyncio.Event()

    def report(*_: object) -> None:
        with suppress(OSError):  # The daemon has died.
            channel.send(b".")

    def receive() -> None:
        try:
            mark, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
        except ConnectionError:
            mark, descriptors = b"", []
        if descriptors:
            server.adopt(socket.socket(fileno=descriptors[0])).add_done_callback(report)
        elif mark:
            report()  # The kernel dropped the connection, as we have no descriptor to spare.
        else:
            loop.remove_reader(channel.fileno())
            dismissed.set()

    async with server.running():
        loop.add_reader(channel.fileno(), receive)
        report()
        await dismissed.wait()
