"""What is known of each IMAP account: its folders, its messages, and the moves that are asked for or under way."""

from mailfilter.store.database import Database
from mailfilter.store.mailbox import folders, intents, messages, requests
from mailfilter.store.mailbox.folders import Folders
from mailfilter.store.mailbox.messages import JUNK
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests

__all__ = [
    "JUNK",
    "TABLES",
    "MoveRequest",
    "MoveRequests",
    "erase_account",
    "message_keys",
    "sort_targets",
]

TABLES = folders.TABLES + messages.TABLES + intents.TABLES + requests.TABLES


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
