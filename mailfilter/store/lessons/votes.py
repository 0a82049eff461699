"""Each user's lessons as votes on what their shared model should learn. They hold no text."""

from collections.abc import Collection, Iterable

from mailfilter.store.database import Database, Row, placeholders
from mailfilter.teach.sharing.agreement import Stance, Voice, Vote

TABLES = """
CREATE TABLE votes (
    model TEXT NOT NULL, layer TEXT NOT NULL, key TEXT NOT NULL, label TEXT NOT NULL, origin TEXT NOT NULL,
    cast_at DOUBLE PRECISION NOT NULL, source TEXT NOT NULL, stance TEXT NOT NULL, run TEXT NOT NULL,
    sketch {blob} NOT NULL, voice TEXT NOT NULL, outcome TEXT, keepers INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (layer, key)
);
CREATE INDEX votes_by_key ON votes (key);
CREATE INDEX votes_by_source ON votes (source, label);
CREATE INDEX votes_by_run ON votes (run) WHERE run != '';
CREATE INDEX votes_unexpected ON votes (model, cast_at) WHERE run != '' AND stance != 'expected';
"""

_COLUMNS = ", ".join(Vote._fields)


class Votes:
    """Those on one shared model."""

    def __init__(self, database: Database, model: str) -> None:
        self._database = database
        self._model = model

    def of(self, layer: str) -> list[Vote]:
        return [Vote(*row) for row in self._database.query(f"SELECT {_COLUMNS} FROM votes WHERE layer = ?", [layer])]

    def on_messages(self, keys: Collection[str]) -> list[Vote]:
        return [Vote(*row) for row in self._select(_COLUMNS, "key", keys)]

    def in_runs(self, runs: Collection[str]) -> list[Vote]:
        return [Vote(*row) for row in self._select(_COLUMNS, "run", runs, "run != ''")]

    def runs_from(self, sources: Collection[str]) -> set[str]:
        return {run for (run,) in self._select("DISTINCT run", "source", sources, "run != ''")}

    def voters(self, sources: Collection[str]) -> dict[tuple[str, str], int]:
        """How many users are heard, by source and label."""
        heard = f"voice != '{Voice.NONE}' GROUP BY 1, 2"
        rows = self._select("source, label, count(DISTINCT layer)", "source", sources, heard)
        return {(source, label): count for source, label, count in rows}

    def latest_unexpected(self, count: int) -> list[Vote]:
        condition = f"model = ? AND run != '' AND stance != '{Stance.EXPECTED}'"
        sql = f"SELECT {_COLUMNS} FROM votes WHERE {condition} ORDER BY cast_at DESC LIMIT ?"
        return [Vote(*row) for row in self._database.query(sql, [self._model, count])]

    def save(self, votes: Iterable[Vote]) -> None:
        self._database.execute_many(
            f"INSERT INTO votes (model, {_COLUMNS}) VALUES (?, {placeholders(Vote._fields)}) "
            "ON CONFLICT (layer, key) DO UPDATE SET voice = excluded.voice, outcome = excluded.outcome",
            [(self._model, *vote) for vote in votes],
        )

    def remove(self, votes: Iterable[Vote]) -> None:
        rows = [(vote.layer, vote.key) for vote in votes]
        self._database.execute_many("DELETE FROM votes WHERE layer = ? AND key = ?", rows)

    def _select(self, columns: str, column: str, values: Collection[str], rest: str = "TRUE") -> list[Row]:
        sql = f"SELECT {columns} FROM votes WHERE model = ? AND {column} IN ({{}}) AND {rest}"
        return self._database.query_among(sql, [self._model], values)
