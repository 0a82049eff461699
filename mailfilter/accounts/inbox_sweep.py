"""Judges the mail that is already in an inbox. This only reads: its moves are requests, like those of `undo`."""

import time
from collections.abc import Callable, Iterator

from mailfilter.accounts.acting.asked_moves import is_sweepable
from mailfilter.accounts.acting.new_mail import Decider, destination_of
from mailfilter.accounts.single_pass import pass_over
from mailfilter.accounts.sync.arrivals import is_vouched_for
from mailfilter.accounts.sync.fetching import MAX_STRIKES, Download, Fetcher, Glance
from mailfilter.accounts.sync.layout import Layout
from mailfilter.accounts.sync.mailbox import BATCH, DELETED
from mailfilter.config.account import Account
from mailfilter.errors import MailfilterError
from mailfilter.imap.connection import Connection
from mailfilter.imap.failures import Refused
from mailfilter.lesson import INBOX
from mailfilter.login.credentials import connect
from mailfilter.service import Context
from mailfilter.store.history import Entry
from mailfilter.store.mailbox.folders import Folders
from mailfilter.store.mailbox.intents import pack_entry
from mailfilter.store.mailbox.messages import Messages
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests

FIRST_START_SECONDS = 120.0


def sweep(context: Context, account: Account, on_progress: Callable[[int, int], object]) -> Iterator[Entry]:
    """Yield a decision for each message that the user has not placed, and queue its move unless this is a dry run."""
    _await_first_lessons(context, account)
    database = context.store.database
    messages, fetcher = Messages(database, account.name), Fetcher(account.name, context.store.history)
    first_names = Folders(database, account.name).first_names()
    with connect(account, context.state_dir, account.timeout_seconds) as connection:
        layout = Layout(connection.list_folders(), account, first_names)
        decider = Decider(context, account, layout)
        uids = connection.search("ALL") if connection.select(INBOX).exists else []
        for start in range(0, len(uids), BATCH):
            fetched = _fetch(connection, fetcher, uids[start : start + BATCH])
            by_stamp = messages.by_stamp([glance.stamp for glance, _ in fetched])
            by_key = messages.by_key([download.extract.key for _, download in fetched])
            entries, requests = [], []
            for glance, (extract, _) in fetched:
                known = by_key.get(extract.key) or by_stamp.get(glance.stamp)
                if known is None or is_sweepable(known):
                    entries.append(entry := decider.decide(extract, glance.size))
                    if destination := destination_of(entry):
                        asked = entry.key, destination, glance.stamp, pack_entry(entry), entry.at
                        requests.append(MoveRequest(account.name, *asked))
            if not context.dry_run:
                MoveRequests(database).ask(requests)
            on_progress(min(start + BATCH, len(uids)), len(uids))
            yield from entries


def _await_first_lessons(context: Context, account: Account) -> None:
    """Bring the account up to date, unless a daemon is seeing to that."""
    folders = Folders(context.store.database, account.name)
    until = time.monotonic() + FIRST_START_SECONDS
    while not pass_over(context, account, judges=False):
        if (inbox := folders.all().get(INBOX)) and inbox.studied:
            break
        if time.monotonic() > until:
            raise MailfilterError(f"the daemon is still learning from {account.name}: see `status`, and sweep later")
        time.sleep(0.5)
    context.engine.refresh()


def _fetch(
    connection: Connection, fetcher: Fetcher, uids: list[int], tries: int = 2 * MAX_STRIKES
) -> list[tuple[Glance, Download]]:
    try:
        glances = fetcher.glance(connection, uids)
        glances = [glance for glance in glances if DELETED not in glance.flags and not is_vouched_for(glance.flags)]
        downloads = fetcher.download(connection, glances)
    except Refused:
        if not tries:
            raise
        return _fetch(connection, fetcher, uids, tries - 1)
    return [(glance, downloads[glance.uid]) for glance in glances if glance.uid in downloads]
