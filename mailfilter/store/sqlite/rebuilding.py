"""Builds a sound store from what a damaged one still holds, fills its gaps from backups, and counts what is lost."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from mailfilter.store import schema
from mailfilter.store.database import Row, placeholders
from mailfilter.store.layer_names import SEPARATOR
from mailfilter.store.schema import Table
from mailfilter.store.sender_lists import EVERYONE, LOST
from mailfilter.store.sqlite.plain_database import DamageError, Sqlite
from mailfilter.store.sqlite.salvage import DamagedCopy
from mailfilter.store.sqlite.soundness import has_columns, has_sound_rows, is_sound, row_test

DERIVED = {"snapshots", "models", "roster", "health", "clock", "self_tests"}  # Made anew, so never a loss.
# Yesterday's rows would repeat moves, read old mail as new, or open a link that has been revoked.
NEVER_RESTORED = {"imap_intents", "imap_requests", "imap_folders", "web_tokens"}
HEAD_START = 1000  # Changes. A running process may have seen later numbers in a log than any that are left.


class Gap(NamedTuple):
    restored: int  # Rows, from backups.
    lost: int | None  # At most so many. None if nothing tells.


class Rebuilding:
    def __init__(self, copy: DamagedCopy, draft: Sqlite) -> None:
        self._copy = copy
        self._draft = draft
        self._format = schema.current_format()
        self._roots: dict[int, str] = {}
        self._damaged: dict[str, Table] = {}
        self._indexed: set[str] = set()  # Of those, the ones whose index still lists their rows, in temp.keys_NAME.
        self._torn: set[str] = set()  # The ones with a page or row that could not be read.

    def run(self, backups: list[Path]) -> dict[str, Gap]:
        self._copy_sound_tables()
        self._salvage()
        has_backup = bool(self._indexed | self._torn) and any(map(self._has_attached, filter(is_sound, backups)))
        gaps = {name: self._fill(table, has_backup) for name, table in self._damaged.items() if name not in DERIVED}
        if "listed_senders" in gaps:
            self._note_lost_senders(gaps["listed_senders"])
        if has_backup:
            self._draft.query("DETACH backup")
        schema.prepare(self._draft)
        self._reconcile(gaps)
        return {name: gap for name, gap in gaps.items() if gap != Gap(0, 0)}

    def _copy_sound_tables(self) -> None:
        with closing(Sqlite(self._copy.path)) as source:
            with suppress(DamageError):
                self._roots = dict(source.query("SELECT rootpage, name FROM sqlite_master WHERE type = 'table'"))
                for number in range(1, self._format + 1):  # Its columns tell, should its own record be lost.
                    if all(has_columns(source, table) for table in schema.tables(number).values()):
                        self._format = number
                self._format = schema.format_of(source) or self._format
            schema.create(self._draft, self._format)
            for name, table in schema.tables(self._format).items():
                self._draft.query(f"DELETE FROM {name}")
                if name not in self._roots.values() or not self._has_copied(source, table):
                    self._damaged[name] = table
                    self._list_keys(source, table)

    def _has_copied(self, source: Sqlite, table: Table) -> bool:
        with suppress(DamageError):
            if source.query(f"PRAGMA integrity_check({table.name})") == [("ok",)] and has_sound_rows(source, table):
                self._insert(table, source.stream(table.select))
                return True
        return False

    def _list_keys(self, source: Sqlite, table: Table) -> None:
        name, (key, standing) = table.name, _identity(table)
        with suppress(DamageError):
            condition = "name = 'lessons_by_key'" if name == "lessons" else "NOT partial ORDER BY origin = 'pk' DESC"
            for (index,) in source.query(f"SELECT name FROM pragma_index_list(?) WHERE {condition} LIMIT 1", [name]):
                rows = source.stream(f'SELECT {key} FROM {table.name} INDEXED BY "{index}" WHERE {standing}')
                self._draft.query(f"CREATE TEMP TABLE keys_{table.name} ({key})")
                self._draft.execute_many(f"INSERT INTO keys_{table.name} VALUES ({placeholders(key.split())})", rows)
                self._indexed.add(table.name)

    def _salvage(self) -> None:
        """A page that no root leads to goes to the one damaged table that its rows fit."""
        trees = self._copy.trees()
        rootless = self._damaged.keys() - self._roots.values()
        if len(trees) != len(schema.tables(self._format)) + 1:  # With store_format.
            self._torn |= rootless
        for top, leaves in ({root: [root] for root in self._roots} | trees).items():
            owners = [table for name, table in self._damaged.items() if self._roots.get(top, name) == name]
            for leaf in leaves if owners else ():
                records = list(self._copy.records(leaf))
                readings = {table.name: list(_rows(table, records)) for table in owners}
                most = max(map(len, readings.values()))
                fitting = [table for table in owners if len(readings[table.name]) == most]
                if len(fitting) == 1:
                    self._insert(fitting[0], readings[fitting[0].name])
                is_store_format = [len(each or ()) for each in records] == [2]  # One row: its number and a version.
                if records and not is_store_format and (len(fitting) > 1 or most < len(records)):
                    self._torn |= {table.name for table in fitting}

    def _has_attached(self, backup: Path) -> bool:
        """Only one is used: what an older one has besides was deleted since."""
        path = self._copy.path.with_stem("backup")
        with closing(Sqlite(backup, "mode=ro")) as source, closing(Sqlite(path)) as copy:
            if schema.format_of(source) > self._format:
                return False
            source.copy_to(copy)
            schema.prepare(copy, self._format)
        self._draft.query("ATTACH ? AS backup", [str(path)])
        return True

    def _fill(self, table: Table, has_backup: bool) -> Gap:
        name, (key, standing) = table.name, _identity(table)
        if name not in self._indexed | self._torn:
            return Gap(0, 0)
        present = f"SELECT {key} FROM main.{name} WHERE {standing}"
        missing = f"SELECT * FROM keys_{name} EXCEPT {present}"
        wanted = f"IN ({missing})" if name in self._indexed else f"NOT IN ({present})"
        count = f"SELECT count(*) FROM ({missing})" if name in self._indexed else "SELECT NULL"
        restored, [(lost,)] = 0, self._draft.query(count)
        if has_backup and lost != 0 and name not in NEVER_RESTORED:
            self._draft.query(
                f"INSERT OR REPLACE INTO main.{name} ({table.columns}) "
                f"SELECT {table.columns} FROM backup.{name} WHERE {standing} AND ({key}) {wanted}"
            )
            [(restored,)], [(lost,)] = self._draft.query("SELECT changes()"), self._draft.query(count)
        return Gap(restored, lost)

    def _note_lost_senders(self, gap: Gap) -> None:
        keys = "keys_listed_senders" if gap.lost is not None else f"(SELECT '{EVERYONE}' AS owner, '*' AS pattern)"
        if gap.lost != 0:
            table = self._damaged["listed_senders"]
            self._insert(table, filter(row_test(table), self._draft.query(f"SELECT *, '{LOST}', 0 FROM {keys}")))

    def _reconcile(self, gaps: dict[str, Gap]) -> None:
        """Make the tables agree again, in a way that running processes follow."""
        is_forgotten = "(account, key) NOT IN (SELECT account, key FROM imap_messages)"
        statements = [
            f"DELETE FROM imap_places WHERE {is_forgotten}",
            f"DELETE FROM imap_intents WHERE {is_forgotten}",
            f"INSERT INTO clock SELECT {time.time()}, NULL WHERE NOT EXISTS (SELECT 1 FROM clock)",
        ]
        if self._damaged.keys() & {"lessons", "models", "roster"}:
            statements += [
                "INSERT INTO models SELECT model, max(coalesce(taken_back, number)), 0 FROM lessons GROUP BY model "
                "ON CONFLICT (name) DO UPDATE SET head = max(head, excluded.head)",
                f"UPDATE models SET head = head + {HEAD_START}, horizon = head + {HEAD_START}",
                "DELETE FROM lessons WHERE taken_back IS NOT NULL",
                "DELETE FROM snapshots",
                f"INSERT OR REPLACE INTO roster SELECT substr(name, 1, cut - 1), substr(name, cut + 1), "
                f"{time.time_ns()} FROM (SELECT name, instr(name, '{SEPARATOR}') AS cut FROM models) WHERE cut",
            ]
        if "lessons" in gaps and gaps["lessons"].lost != 0:
            statements.append("UPDATE imap_folders SET studied = 0")  # The mailbox can teach them again.
        for statement in statements:
            self._draft.query(statement)

    def _insert(self, table: Table, rows: Iterable[Row]) -> None:
        self._draft.execute_many(table.insert.replace("INSERT", "INSERT OR IGNORE"), rows)


def _identity(table: Table) -> tuple[str, str]:
    """The columns that tell its rows apart, and which rows count. A lesson's number changes when its log is mixed."""
    return ("model, key", "taken_back IS NULL") if table.name == "lessons" else (", ".join(table.key), "TRUE")


def _rows(table: Table, records: list[Row | None]) -> Iterator[Row]:
    """Those that fit it. SQLite leaves out a serial key and columns added since, and stores 1.0 as 1."""
    fits = row_test(table)
    times_and_scores = [column for column, kind in table.types.items() if isinstance(0.0, kind)]
    for number, *values in filter(None, records):
        row = dict(zip(table.types, [*values, *table.defaults[len(values) :]], strict=False))
        row |= {column: float(row[column]) for column in times_and_scores if isinstance(row[column], int)}
        row |= {table.serial: number} if table.serial else {}
        if len(values) <= len(row) and fits(whole := tuple(row.values())):
            yield whole
