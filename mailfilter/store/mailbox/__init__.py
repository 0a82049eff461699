"""What is known of each IMAP account: its folders, its messages, and the moves that are asked for or under way."""

from collections.abc import Mapping
from typing import NamedTuple

from mailfilter.store.database import Database
from mailfilter.store.mailbox.folders import Folders
from mailfilter.store.mailbox.intents import pack_entry, unpack_entry
from mailfilter.store.schema import tables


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
    return sorted(name for name, folder in Folders(database, account).all().items() if folder.is_target)


def message_keys(database: Database, account: str) -> list[str]:
    return [key for (key,) in database.query("SELECT key FROM imap_messages WHERE account = ?", [account])]


def erase_account(database: Database, account: str, keep: str = "") -> None:
    with database.transaction():
        for table in ("accounts", "folders", "messages", "places", "intents", "requests"):
            if table != keep:
                database.query(f"DELETE FROM imap_{table} WHERE account = ?", [account])


def rename_accounts(database: Database, new_names: Mapping[str, str]) -> None:
    """In every table. Names may be swapped. What a former account kept under one of the new names is dropped."""
    naming = [
        (name, each) for name, table in tables().items() for each in table.types if each in ("account", "teacher")
    ]
    detours = {f"\n{new}": (old, new) for old, new in new_names.items()}  # No name has a line break.
    with database.transaction():
        for table, column in naming:
            update = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
            database.execute_many(update, [(detour, old) for detour, (old, _) in detours.items()])
            if column == "account":
                database.execute_many(f"DELETE FROM {table} WHERE account = ?", [(new,) for new in new_names.values()])
            database.execute_many(update, [(new, detour) for detour, (_, new) in detours.items()])
        for table in [name for name, table in tables().items() if "entry" in table.types]:
            for new in new_names.values():
                _rename_entries(database, table, new)


def _rename_entries(database: Database, table: str, account: str) -> None:
    """Those that wait for their move before they go into the history."""
    rows = database.query(f"SELECT key, entry FROM {table} WHERE account = ? AND entry IS NOT NULL", [account])
    database.execute_many(
        f"UPDATE {table} SET entry = ? WHERE account = ? AND key = ? AND entry = ?",
        [(pack_entry(unpack_entry(entry)._replace(account=account)), account, key, entry) for key, entry in rows],
    )
