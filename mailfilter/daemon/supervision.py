"""The services of one config, started and stopped together. One that crashes is restarted without the others."""

import asyncio
import logging
from importlib import import_module

from mailfilter.backoff import Backoff, is_set_within
from mailfilter.errors import ConfigError
from mailfilter.service import Context, Service
from mailfilter.store.problems import Problems

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 300.0  # Seconds before a restart.
STOP_SECONDS = 60.0  # For work in flight. The units allow 90.

logger = logging.getLogger(__name__)


def configured_services(context: Context) -> list[Service]:
    config = context.config
    wanted = {
        "accounts.threads": config.account,
        "mta.smtp": config.smtp or config.lmtp,
        "mta.milter": config.milter,
        "mta.spamd": config.spamd,
        "web.server": config.web,
        "mta.maildirs.feedback": config.transit.has_maildirs,
        "mta.drags": config.transit.drag_spool,
    }
    packages = [import_module(f"mailfilter.{name}") for name, section in wanted.items() if section]
    services = [service for package in packages for service in package.services(context)]
    if not services:
        raise ConfigError(f"{context.config_path} has nothing to run: add an [[account]] or a listener")
    for name in context.sockets:
        if not getattr(config, name):
            raise ConfigError(f"systemd passed a socket for {name}: add [{name}] to the config, or disable the socket")
    return services


class Supervisor:
    def __init__(self, services: list[Service], problems: Problems) -> None:
        self.services = services
        self._problems = problems
        self._stopping = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._down: set[str] = set()

    async def start(self) -> None:
        """If one service cannot start, those before it are stopped again."""
        started = []
        try:
            for service in self.services:
                await service.start()
                started.append(service)
        except BaseException:
            self._stopping.set()
            raise
        finally:
            self._tasks = [asyncio.create_task(self._supervise(service), name=service.name) for service in started]
            if self._stopping.is_set():
                await self.stop()

    async def stop(self) -> None:
        self._stopping.set()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=STOP_SECONDS)
            for task in late:
                logger.error("%s did not finish within %d s", task.get_name(), STOP_SECONDS)
                task.cancel()

    def stuck(self) -> list[str]:
        return [service.name for service in self.services if service.name in self._down or service.is_stuck()]

    async def _supervise(self, service: Service) -> None:
        backoff, is_started = Backoff(FIRST_PAUSE, LONGEST_PAUSE), True
        while True:
            try:
                if is_started:
                    await service.serve(self._stopping)
            except Exception as error:
                self._problems.report(service.name, error)
            if await is_set_within(self._stopping, backoff.next_pause()):
                return
            is_started = await self._restart(service)

    async def _restart(self, service: Service) -> bool:
        logger.warning("restarting %s", service.name)
        try:
            await service.start()
        except Exception as error:
            self._problems.report(service.name, error)
            self._down.add(service.name)
            return False
        self._down.discard(service.name)
        self._problems.clear(service.name)
        return True
