"""Works on one account in a thread of its own: claims it, connects, runs cycles, waits, and recovers from faults."""

import logging
import random
import select
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from mailfilter.accounts.cycle import Cycle
from mailfilter.accounts.learning.first_start import FirstStart
from mailfilter.accounts.sync.fetching import Fetcher
from mailfilter.accounts.sync.mailbox import Interrupted, Mailbox, Renumbered
from mailfilter.accounts.sync.renames import follow_renames
from mailfilter.backoff import Backoff
from mailfilter.config.account import Account
from mailfilter.errors import MailfilterError, StoreError
from mailfilter.imap.connection import Connection
from mailfilter.imap.failures import ImapError, LoginRefused, Refused, Throttled
from mailfilter.lesson import INBOX
from mailfilter.login.credentials import CredentialError, connect
from mailfilter.mail.printable import printable
from mailfilter.service import Context

WORK_ON_ACCOUNTS = "work on the accounts"
CLAIM_SECONDS = 2.0
NO_IDLE_SECONDS = 10.0  # Between looks at the inbox and Junk, where the server cannot wake us.
HEALTHY_SECONDS = 60.0  # Work that lasts this long resets the pause.
FALSE_ALARMS = 5  # In a row, after which wake-ups are spaced a second apart.
# The first and the longest pause, in seconds. Each failure in a row doubles it.
PAUSES: dict[type[Exception], tuple[float, float]] = {
    LoginRefused: (60, 3600),
    Throttled: (5, 900),
    CredentialError: (5, 300),
    StoreError: (1, 8),
    Exception: (1, 120),
}

logger = logging.getLogger(__name__)


class Watcher:
    def __init__(self, context: Context, account: Account) -> None:
        self.account = account
        self._context = context
        self._store = context.store
        self.fetcher = Fetcher(account.name, context.store.history)
        self._first_start = FirstStart()
        self._connections: list[Connection] = []
        self._bell, self._bell_push = socket.socketpair()
        self._bell_push.setblocking(False)
        self._is_stopping = False
        self._has_requests = False
        self._failures = 0  # In a row.
        self._backoffs: dict[type[Exception], Backoff] = {}
        self._failed_at = 0.0
        self._problem: str | None = None
        self._has_its_name = False  # Whether the store has caught up with any renaming.
        self.has_claim = False
        self.busy_since: float | None = None  # The time of its last step, unless it is waiting by choice.

    def ring(self, *, for_requests: bool = False) -> None:
        """End its wait. Like `stop` and `cut`, for other threads."""
        self._has_requests |= for_requests
        with suppress(OSError):
            self._bell_push.send(b"!")

    def stop(self) -> None:
        self._is_stopping = True
        self.ring()

    def cut(self) -> None:
        for connection in list(self._connections):
            connection.cut()

    def close(self) -> None:
        self._bell.close()
        self._bell_push.close()

    def run(self) -> None:
        """Until stopped. Releasing the claim after that is for whoever stopped it."""
        while not self._is_stopping:
            try:
                if self.claim():
                    with self._connected(is_watching=True):
                        self._watch_through_refusals()
                else:
                    self._pause(CLAIM_SECONDS)
            except Interrupted:
                pass
            except Exception as error:
                self._back_off(error)

    def claim(self) -> bool:
        claims, name = self._store.claims, self.account.name
        if self.has_claim and not claims.holds(name):
            logger.info("%s: no longer ours to watch", name)
            self.has_claim, self._problem = False, None
            claims.release(name)
            self._first_start = FirstStart()
        if not self._has_its_name:
            self._has_its_name = name not in follow_renames(self._context.config, self._store, self._context.state_dir)
        self.has_claim = self._has_its_name and claims.acquire(name)
        return self.has_claim

    def catch_up(self, *, judges: bool) -> None:
        """Connect, work until nothing is left to do, and disconnect. Needs the claim."""
        with self._connected(is_watching=False):
            cycle = self._new_cycle(judges)
            while cycle.run().is_busy or self._first_start.is_queueing:
                self._await_turn(self.account.poll_seconds)
            self._report_success(cycle.box)

    def report_failure(self, error: Exception) -> None:
        try:
            if self._store.claims.holds(self.account.name):
                self._store.health.report(self.account.name, describe(error))
        except StoreError as cause:  # Then the store goes on showing the last good scan.
            self._store.problems.report(WORK_ON_ACCOUNTS, cause)
        self._problem = None

    def _check(self) -> None:
        self.busy_since = time.monotonic()
        if self._is_stopping or not self._store.claims.holds(self.account.name):
            raise Interrupted

    @contextmanager
    def _connected(self, *, is_watching: bool) -> Iterator[None]:
        self._check()
        # No point in logging in, which providers count, while the store cannot be written.
        with self._store.transaction():
            if obstacle := self._store.database.why_unwritable():
                raise StoreError(obstacle)
        login = self.account, self._context.state_dir, self.account.timeout_seconds
        with ExitStack() as stack, suppress(Interrupted) if is_watching else ExitStack():
            stack.callback(self._connections.clear)
            stack.callback(self._first_start.rest)
            self._connections.append(stack.enter_context(connect(*login)))
            if is_watching and self._connections[0].can_idle:
                try:
                    self._connections.append(stack.enter_context(connect(*login)))
                except ImapError as error:
                    logger.warning("%s: no second connection, so Junk is polled: %s", self.account.name, error)
            yield

    def _new_cycle(self, judges: bool = True) -> Cycle:
        box = Mailbox(self._context, self.account, self._connections, self.fetcher, self._check)
        return Cycle(box, self._first_start, judges=judges)

    def _watch_through_refusals(self) -> None:
        while True:
            try:
                self._watch(self._new_cycle())
            except Refused as error:
                # Some servers refuse everything on a connection that has gone stale.
                if self._failures % 4 == 3:
                    raise
                self._back_off(error)

    def _watch(self, cycle: Cycle) -> None:
        poll_seconds, false_alarms, has_departures = self.account.poll_seconds, 0, False
        next_poll = time.monotonic() + poll_seconds * random.uniform(0.5, 1)  # Spreads the polls of many accounts.
        while True:
            is_polling = time.monotonic() >= next_poll
            if is_polling:
                next_poll = time.monotonic() + poll_seconds
            all_folders = is_polling or self._has_requests or has_departures
            self._has_requests = has_departures = False
            is_busy, _, has_fresh_doubts = cycle.run(all_folders=all_folders)
            if self._first_start.is_ready and (is_polling or self._problem != str(cycle.box.complaints)):
                self._report_success(cycle.box)
            false_alarms = 0 if is_busy or is_polling else false_alarms + 1
            if false_alarms > FALSE_ALARMS:
                self._pause(min(1, poll_seconds))
            if not self._first_start.is_ready:
                self._await_turn(next_poll - time.monotonic())
            elif not is_busy and (idlers := self._start_idling(cycle)) is not None:
                longest = poll_seconds if len(idlers) == len(_homes(cycle)) else NO_IDLE_SECONDS
                longest = 1 if has_fresh_doubts else longest
                self._await_news(idlers, min(next_poll, time.monotonic() + longest))
                has_departures = any(connection.has_departures for connection in idlers)

    def _await_turn(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while self._first_start.is_queueing and not self._first_start.take_turn(0.5) and time.monotonic() < until:
            self._check()

    def _start_idling(self, cycle: Cycle) -> list[Connection] | None:
        """The connections that now idle, or None if there is news already."""
        idlers = []
        for connection, home in zip(self._connections, _homes(cycle), strict=False):
            try:
                if connection.can_idle and cycle.scanner.has_changed(home):
                    return None
            except Renumbered:
                return None
            if connection.start_idling():
                idlers.append(connection)
        return idlers

    def _await_news(self, idlers: list[Connection], until: float) -> None:
        readable: set[int] = set()
        while True:
            for connection in idlers:
                connection.listen(connection.fileno() in readable)
            has_news = any(connection.has_arrivals or connection.has_departures for connection in idlers)
            if has_news or self._has_requests or time.monotonic() >= until:
                return
            readable = self._wait(until - time.monotonic(), idlers)
            self._check()

    def _wait(self, seconds: float, connections: list[Connection]) -> set[int]:
        poll = select.poll()
        for descriptor in [self._bell.fileno(), *(connection.fileno() for connection in connections)]:
            poll.register(descriptor, select.POLLIN)
        self.busy_since = None
        readable = {descriptor for descriptor, _ in poll.poll(max(0, seconds) * 1000)}
        self.busy_since = time.monotonic()
        if self._bell.fileno() in readable:
            self._bell.recv(4096)
        return readable

    def _pause(self, seconds: float) -> None:
        """Cut short by a stop, the loss of the claim, or a new password."""
        until, password = time.monotonic() + seconds, self._password_time()
        while not self._is_stopping and time.monotonic() < until and self._password_time() == password:
            self._wait(min(CLAIM_SECONDS, until - time.monotonic()), [])
            if self.has_claim and not self._store.claims.holds(self.account.name):
                return

    def _password_time(self) -> float:
        with suppress(OSError):
            return self.account.password_file.stat().st_mtime if self.account.password_file else 0
        return 0

    def _back_off(self, error: Exception) -> None:
        if self._is_stopping:
            return
        self._first_start.rest()
        kind = next(kind for kind in PAUSES if isinstance(error, kind))
        pause = self._backoffs.setdefault(kind, Backoff(*PAUSES[kind])).next_pause()
        trace = None if isinstance(error, MailfilterError) else error
        level = logging.ERROR if self._failures or trace or isinstance(error, LoginRefused) else logging.WARNING
        logger.log(level, "%s: %s; trying again in %.0f s", self.account.name, describe(error), pause, exc_info=trace)
        self._failures += 1
        self.report_failure(error)
        self._pause(pause)
        self._failed_at = time.monotonic()

    def _report_success(self, box: Mailbox) -> None:
        problem = str(box.complaints)
        with box.transaction():
            self._store.health.report(self.account.name, problem, despite=not box.complaints.stop_work)
        self._store.problems.clear(WORK_ON_ACCOUNTS)
        if self._problem is None:
            logger.info("%s: up to date", self.account.name)
        self._problem = problem
        if time.monotonic() - self._failed_at > min(HEALTHY_SECONDS, 3 * self.account.poll_seconds):
            self._failures, self._backoffs = 0, {}


def describe(error: Exception) -> str:
    return printable(str(error) if isinstance(error, MailfilterError) else f"{type(error).__name__}: {error}")


def _homes(cycle: Cycle) -> list[str]:
    """The folder that each connection idles in."""
    return list(filter(None, [INBOX, cycle.box.layout.junk]))
