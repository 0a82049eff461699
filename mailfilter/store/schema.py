"""Creates the tables of a new store, and brings an older store up to date."""

import re
import time

from mailfilter.errors import StoreError
from mailfilter.store import (
    health,
    held,
    history,
    lessons,
    mailbox,
    maildirs,
    migrations,
    review,
    sender_lists,
    transit_history,
    web_tokens,
)
from mailfilter.store.database import Database
from mailfilter.store.layer_names import SEPARATOR
from mailfilter.store.lessons import roster, votes

CLOCK = """
CREATE TABLE clock (believed DOUBLE PRECISION NOT NULL, doubted DOUBLE PRECISION);
INSERT INTO clock SELECT coalesce(max(taught_at), {now}), NULL FROM lessons;
"""
TABLES = [
    lessons.TABLES,
    history.TABLES,
    review.TABLES,
    transit_history.TABLES,
    roster.TABLES,
    votes.TABLES,
    held.TABLES,
    sender_lists.TABLES,
    health.TABLES,
    mailbox.TABLES,
    maildirs.TABLES,
    web_tokens.TABLES,
    CLOCK,
]


def current_format() -> int:
    return len(migrations.FORMATS)


def columns() -> list[tuple[str, str, str]]:
    """The table, name and type of each."""
    tables = re.findall(r"CREATE TABLE (\w+) \(([^;]*)", "".join(TABLES))
    column = re.compile(r"(\w+) (TEXT|INTEGER|BIGINT|DOUBLE PRECISION|\{\w+\})")
    return [(table, name, kind) for table, body in tables for name, kind in column.findall(body)]


def statements_after_loss() -> list[str]:
    """What makes the tables agree again once damage has taken some of their rows."""
    is_forgotten = "(account, key) NOT IN (SELECT account, key FROM imap_messages)"
    return [
        f"INSERT INTO store_format SELECT {current_format()} WHERE NOT EXISTS (SELECT 1 FROM store_format)",
        "INSERT INTO models SELECT model, max(coalesce(taken_back, number)), 0 FROM lessons "
        "WHERE model NOT IN (SELECT name FROM models) GROUP BY model",
        # Their turn is later than any that a running listener has seen.
        f"INSERT OR IGNORE INTO roster SELECT substr(name, 1, cut - 1), substr(name, cut + 1), {time.time_ns()} "
        f"FROM (SELECT name, instr(name, '{SEPARATOR}') AS cut FROM models) WHERE cut",
        "DELETE FROM snapshots WHERE position > coalesce((SELECT head FROM models WHERE name = model), 0)",
        f"DELETE FROM imap_places WHERE {is_forgotten}",
        f"DELETE FROM imap_intents WHERE {is_forgotten}",
    ]


def prepare(database: Database) -> None:
    current = current_format()
    database.query("CREATE TABLE IF NOT EXISTS store_format (version INTEGER NOT NULL)")
    if _format(database) == current:
        return
    with database.transaction():
        found = _format(database)  # Another process may have been first.
        if found > current:
            raise StoreError(f"the store has format {found} and this release reads up to {current}: upgrade mailfilter")
        for steps in migrations.FORMATS[found:] if found else [TABLES]:
            migrations.run(database, steps)
        database.query("DELETE FROM store_format")
        database.query("INSERT INTO store_format VALUES (?)", [current])


def _format(database: Database) -> int:
    return int(database.query("SELECT coalesce(max(version), 0) FROM store_format")[0][0])
