"""Runs a watcher for each account, as a service of the daemon."""

import asyncio
import resource
import threading
import time
from contextlib import suppress

from mailfilter.accounts.watcher import Watcher
from mailfilter.engine.replicas import MAX_IDLE_MODELS
from mailfilter.errors import StoreError
from mailfilter.service import Context, Service
from mailfilter.store.mailbox.requests import MoveRequests, State

TICK_SECONDS = 0.5
GRACE_SECONDS = 3.0  # For a command in flight at a stop. Cutting it short is safe.
STALL_TIMEOUTS = 10  # A server can drip out an answer without ever timing out.
STUCK_SECONDS = 300.0  # After its connections have been cut.
FILES_PER_ACCOUNT = 5


def services(context: Context) -> list[Service]:
    return [Watchers(context)]


class Watchers(Service):
    name = "imap"

    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self._threads: dict[Watcher, threading.Thread] = {}

    async def start(self) -> None:
        accounts = self._context.config.account
        _allow_open_files(FILES_PER_ACCOUNT * len(accounts) + 1024)
        watchers = [Watcher(self._context, account) for account in accounts]
        self._threads = {
            watcher: threading.Thread(target=watcher.run, name=watcher.account.name, daemon=True)
            for watcher in watchers
        }

    async def serve(self, stopping: asyncio.Event) -> None:
        for thread in self._threads.values():
            thread.start()
        ended = threading.Event()
        tending = threading.Thread(target=self._tend, args=[ended], name="imap", daemon=True)
        tending.start()
        try:
            await stopping.wait()
        finally:
            ended.set()
            await asyncio.to_thread(self._stop)

    def is_stuck(self) -> bool:
        return any(_seconds_stalled(watcher) > STUCK_SECONDS for watcher in self._threads)

    def _tend(self, ended: threading.Event) -> None:
        """One query and one loop for all accounts, which lets each watcher sleep until it has work."""
        self._load_models()
        while not ended.wait(TICK_SECONDS):
            asked: dict[str, int] = {}
            for watcher in self._threads:
                if watcher.has_claim and not self._store.claims.holds(watcher.account.name):
                    watcher.ring()
                if watcher.busy_since and _seconds_stalled(watcher) > 0:
                    watcher.cut()
            with suppress(StoreError):
                asked = {} if self._context.dry_run else MoveRequests(self._store.database).counts([State.WAITING])
            for watcher in self._threads if asked else ():
                if watcher.account.name in asked:
                    watcher.ring(for_requests=True)

    def _load_models(self) -> None:
        """So that the first message does not wait for its model."""
        config = self._context.config
        with suppress(StoreError):
            for account in config.account[:MAX_IDLE_MODELS]:
                self._context.engine.judge_extracts([], config.model_of(account))

    def _stop(self) -> None:
        for watcher in self._threads:
            watcher.stop()
        self._join(GRACE_SECONDS)
        for watcher in self._threads:
            watcher.cut()
        self._join(1)
        # One that is still connecting changes nothing: it checks for the stop before each command and commit.
        for watcher, thread in self._threads.items():
            self._store.claims.release(watcher.account.name)
            if not thread.is_alive():
                watcher.close()

    def _join(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        for thread in self._threads.values():
            thread.join(max(0, until - time.monotonic()))


def _seconds_stalled(watcher: Watcher) -> float:
    """Past the time that one step may take."""
    since = watcher.busy_since
    allowed = max(120, STALL_TIMEOUTS * watcher.account.timeout_seconds)
    return time.monotonic() - since - allowed if since else 0


def _allow_open_files(wanted: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard)
        )
