"""Runs the configured services until SIGTERM, reloads them on SIGHUP, and keeps systemd informed."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from mailfilter.accounts.sync.renames import with_their_models
from mailfilter.config import LISTENERS, load_config
from mailfilter.daemon.lock import RELOAD_ANSWER
from mailfilter.daemon.ports import Ports
from mailfilter.daemon.supervision import Supervisor, configured_services
from mailfilter.daemon.systemd import Notifier
from mailfilter.errors import ConfigError, MailfilterError
from mailfilter.judge import Policy
from mailfilter.mta.listener import Listener
from mailfilter.private_files import write_private
from mailfilter.service import Context, Service
from mailfilter.status.attention import fingerprint, note_loaded
from mailfilter.status.wording import counted

HEARTBEAT_SECONDS = 5.0
LINGER_SECONDS = 600.0  # How long a client may stay with the listener of an earlier config.
LINGER_POLL_SECONDS = 0.1

logger = logging.getLogger(__name__)


class Daemon:
    def __init__(
        self,
        context: Context,
        notifier: Notifier,
        services: Callable[[Context], list[Service]] = configured_services,
    ) -> None:
        self._context = context
        self._notifier = notifier
        self._services = services
        self._problems = context.engine.store.problems
        self._ports = Ports(context.sockets)
        self._listeners = self._others = Supervisor([], self._problems)
        self._retiring: set[asyncio.Task[None]] = set()
        self._refusal = ""  # Why the last reload was refused.
        self._signalled = asyncio.Event()
        self._must_stop = False

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)
        note_loaded(self._context.state_dir, fingerprint(self._context.config_path))
        try:
            await self._start(self._context)
            await self._serve()
        finally:
            self._must_stop = True
            self._ports.close()
            await asyncio.gather(self._listeners.stop(), self._others.stop(), *self._retiring)
        logger.info("stopped")

    async def _serve(self) -> None:
        heartbeat = asyncio.create_task(self._beat())
        try:
            self._notifier.send(READY=1, STATUS=self._status())
            logger.info("ready: %s", self._status())
            while await self._signalled.wait() and not self._must_stop:
                self._signalled.clear()
                await self._reload()
        finally:
            heartbeat.cancel()
            self._notifier.send(STOPPING=1, STATUS="finishing the work in flight")

    def _on_signal(self, number: int) -> None:
        self._must_stop |= number != signal.SIGHUP
        self._signalled.set()

    async def _start(self, context: Context) -> None:
        config, engine = context.config, context.engine
        engine.policy = Policy.of(config)
        services = self._services(replace(context, sockets=self._ports.open(config)))
        self._listeners = Supervisor([each for each in services if isinstance(each, Listener)], self._problems)
        self._others = Supervisor([each for each in services if not isinstance(each, Listener)], self._problems)
        self._problems.clear_all()  # Those that the new config has not ended are met again.
        if context.dry_run:
            self._problems.report("filtering", "the daemon runs with --dry-run, and only logs what it would do")
        await self._listeners.start()
        await self._others.start()
        engine.store.settings = config.store
        self._context = context

    async def _make_way(self) -> None:
        """Listeners take clients while the others stop, and then see their own out beside their successors.

        To hang up on an MTA, even between messages, would let the rest of its session's mail pass untagged.
        """
        await self._others.stop()
        listeners = [service for service in self._listeners.services if isinstance(service, Listener)]
        for listener in listeners:
            listener.stop_accepting()
        self._retiring.add(task := asyncio.create_task(self._retire(self._listeners, listeners)))
        task.add_done_callback(self._retiring.discard)
        self._listeners = self._others = Supervisor([], self._problems)

    async def _retire(self, supervisor: Supervisor, listeners: list[Listener]) -> None:
        deadline = time.monotonic() + LINGER_SECONDS
        while any(listener.load for listener in listeners) and time.monotonic() < deadline and not self._must_stop:
            await asyncio.sleep(LINGER_POLL_SECONDS)
        await supervisor.stop()

    async def _reload(self) -> None:
        self._notifier.send(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
        old, is_stopped = self._context, False
        edited = fingerprint(old.config_path)
        try:
            new = await self._reread(old)
            await self._make_way()
            is_stopped = True
            await self._start(new)
        except Exception as error:
            if is_stopped:
                await self._make_way()
                await self._start(old)
            self._refusal = f"reload failed, keeping the old config: {error}"
            logger.error("%s", self._refusal, exc_info=None if isinstance(error, MailfilterError) else error)
        else:
            self._refusal = ""
            note_loaded(old.state_dir, edited)
            logger.info("reloaded: %s", self._status())
        self._notifier.send(READY=1, STATUS=self._status())
        with suppress(OSError):  # A full disk is told of elsewhere.
            write_private(old.state_dir / RELOAD_ANSWER, self._refusal.encode(errors="replace"))

    async def _reread(self, old: Context) -> Context:
        """Finds all the faults that can be found while the old services still run."""
        config = load_config(old.config_path)
        if config.store.url != old.config.store.url:
            raise ConfigError("store.url has changed, which takes a restart")
        new = replace(old, config=await asyncio.to_thread(with_their_models, config, old.store))
        self._services(new)
        return new

    async def _beat(self) -> None:
        """Feed the watchdog while every service makes progress. A blocked event loop starves it too."""
        watchdog = self._notifier.watchdog_seconds
        while True:
            if stuck := self._stuck():
                self._problems.report("part of the daemon", f"no progress in {', '.join(stuck)}; restart it")
            else:
                self._problems.clear("part of the daemon")
            feeding = {"WATCHDOG": 1} if watchdog and not stuck else {}
            self._notifier.send(STATUS=self._status(), **feeding)
            await asyncio.sleep(min(HEARTBEAT_SECONDS, watchdog / 4) if watchdog else HEARTBEAT_SECONDS)

    def _stuck(self) -> list[str]:
        return self._listeners.stuck() + self._others.stuck()

    def _status(self) -> str:
        parts = [_duties(self._context), *self._problems.own(), self._refusal]
        return "; ".join(filter(None, parts))


def _duties(context: Context) -> str:
    config = context.config
    accounts = len(config.account)
    duties = [f"watching {counted(accounts, 'account')}"] if accounts else []
    for name in LISTENERS:
        if section := getattr(config, name):
            duties.append(f"{name} on {'its socket unit' if name in context.sockets else section.listen}")
    return ", ".join(duties) or "learning from drags"
