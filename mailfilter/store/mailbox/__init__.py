"""What is known of each IMAP account: its folders, its messages, and the moves that are asked for or under way."""

from typing import NamedTuple

from mailfilter.store.database import Database
from mailfilter.store.mailbox import folders, intents, messages, requests


class Enrolment(NamedTuple):
    """Which mailbox an account's state is of, and which model has learned from it."""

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


def sort_targets(database: Database, account: str) -> list[str]:
    """The folders that the account sorts into, as of its last scan."""
    return sorted(name for name, folder in folders.Folders(database, account).all().items() if folder.is_target)


def message_keys(database: Database, account: str) -> list[str]:
    return [key for (key,) in database.query("SELECT key FROM imap_messages WHERE account = ?", [account])]


def erase_account(database: Database, account: str, keep: str = "") -> None:
    with database.transaction():
        for table in ("accounts", "folders", "messages", "places", "intents", "requests"):
            if table != keep:
                database.query(f"DELETE FROM imap_{table} WHERE account = ?", [account])
