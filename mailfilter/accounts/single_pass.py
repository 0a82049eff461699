"""Single passes over accounts, for `run --once` and for commands that may find no daemon running."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from mailfilter.accounts.sync.fetching import MAX_STRIKES
from mailfilter.accounts.watcher import Watcher, describe
from mailfilter.config.account import Account
from mailfilter.errors import ConfigError, MailfilterError
from mailfilter.imap.failures import ImapError, LoginRefused, Throttled
from mailfilter.service import Context
from mailfilter.store.mailbox.requests import MoveRequests

AT_ONCE = 8
PATIENCE_SECONDS = 20.0  # For a daemon to make some progress with the requests.

logger = logging.getLogger(__name__)


def run_once(context: Context) -> None:
    """Raises MailfilterError if an account failed, once all have had their pass."""
    accounts = context.config.account
    if not accounts:
        raise ConfigError(f"{context.config_path} has no [[account]] for --once to work on")

    def attempt(account: Account) -> str:
        try:
            if not pass_over(context, account, judges=True):
                logger.info("%s: another process is working on it", account.name)
        except MailfilterError as error:
            if len(accounts) == 1:
                raise
            return f"{account.name}: {describe(error)}"
        return ""

    with ThreadPoolExecutor(AT_ONCE) as pool:
        failures = list(filter(None, pool.map(attempt, accounts)))
    if failures:
        raise ImapError("; ".join(failures))


def pass_over(context: Context, account: Account, *, judges: bool) -> bool:
    """False if another process holds the account."""
    with closing(Watcher(context, account)) as watcher:
        if not watcher.claim():
            return False
        try:
            _catch_up(watcher, judges)
        except MailfilterError as error:
            watcher.report_failure(error)
            raise
        finally:
            context.store.claims.release(account.name)
    return True


def _catch_up(watcher: Watcher, judges: bool) -> None:
    """Tries again only for as long as that closes in on a message which cannot be fetched."""
    fetcher, fruitless = watcher.fetcher, 0
    while True:
        failed, stepped_over = fetcher.failed, fetcher.stepped_over
        try:
            return watcher.catch_up(judges=judges)
        except (LoginRefused, Throttled):
            raise
        except ImapError:
            fruitless = 0 if fetcher.stepped_over > stepped_over else fruitless + 1
            if fetcher.failed == failed or fruitless > MAX_STRIKES:
                raise
            time.sleep(0.5)


def carry_out_requests(context: Context) -> int:
    """See the queued moves made, here or by the daemon that holds their account. Returns how many are left."""
    queue = MoveRequests(context.store.database)
    for account in context.config.account:
        fewest, until = queue.counts().get(account.name, 0), time.monotonic() + PATIENCE_SECONDS
        while fewest and time.monotonic() < until and not pass_over(context, account, judges=False):
            time.sleep(0.1)
            if (left := queue.counts().get(account.name, 0)) < fewest:
                fewest, until = left, time.monotonic() + PATIENCE_SECONDS
    return sum(queue.counts().values())
