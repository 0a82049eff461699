"""Which mailbox each account's state is of, and which model has learned from it."""

from typing import NamedTuple

from mailfilter.store.database import Database
from mailfilter.store.mailbox import erase_account


class Enrolment(NamedTuple):
    account: str
    login: str
    host: str  # Empty until the account has run under a release that notes it.
    model: str


def enrolments(database: Database) -> list[Enrolment]:
    return [Enrolment(*row) for row in database.query("SELECT account, login, host, model FROM imap_accounts")]


def enrol(database: Database, now: Enrolment) -> None:
    """Another login or another model calls for a first start, which still knows the filter's own moves."""
    with database.transaction():
        sql = "SELECT login, model FROM imap_accounts WHERE account = ?"
        for login, model in database.query(sql, [now.account]):
            if login.lower() != now.login.lower():  # Its UIDs may be those of another mailbox.
                erase_account(database, now.account, keep="messages")
            elif model not in ("", now.model):
                database.query("UPDATE imap_folders SET studied = 0 WHERE account = ?", [now.account])
        database.query(
            "INSERT INTO imap_accounts (account, login, host, model, digest_at, pruned_at) VALUES (?, ?, ?, ?, 0, 0) "
            "ON CONFLICT (account) DO UPDATE SET host = excluded.host, model = excluded.model",
            now,
        )
