"""Gives all that is kept of an account a new name."""

from collections.abc import Mapping

from mailfilter.store.database import Database
from mailfilter.store.mailbox.intents import pack_entry, unpack_entry
from mailfilter.store.schema import tables


def rename_accounts(database: Database, new_names: Mapping[str, str]) -> None:
    """Names may be swapped. What an account that has left the config kept under one of the new names is dropped."""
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
