"""Each user's lessons as votes on what their shared model should learn. They hold no text."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import NamedTuple

from mailfilter.store.database import Database, Row, placeholders


class State(StrEnum):
    WAITING = "waiting"  # For the end of a round.
    TAKEN = "taken"
    LEFT = "left"  # Over from a round.
    CONTRARY = "contrary"  # To what the model leaned to.


class Vote(NamedTuple):
    layer: str
    key: str
    label: str
    origin: str
    cast_at: float
    source: str  # A hash of the sender.
    state: str
    sketch: bytes = b""  # A sample of a correction's wording.
    run: str = ""  # Corrections on which their users agree share one.


_COLUMNS = ", ".join(Vote._fields)
_WAITING = "FROM votes WHERE state = 'waiting' AND model = ? AND label = ?"


class Votes:
    """Those on one shared model."""

    def __init__(self, database: Database, model: str) -> None:
        self._database = database
        self._model = model

    def of(self, layer: str, keys: Collection[str] | None) -> list[Vote]:
        """On these messages, or on all."""
        sql, query = f"SELECT {_COLUMNS} FROM votes WHERE layer = ?", self._database
        rows = query.query(sql, [layer]) if keys is None else query.query_among(sql + " AND key IN ({})", [layer], keys)
        return list(map(Vote._make, rows))

    def latest(self, layer: str, count: int) -> list[Vote]:
        sql = f"SELECT {_COLUMNS} FROM votes WHERE layer = ? ORDER BY cast_at DESC LIMIT ?"
        return list(map(Vote._make, self._database.query(sql, [layer, count])))

    def has_been_in_rounds(self, layer: str, votes: int) -> bool:
        sql = "SELECT 1 FROM votes WHERE layer = ? AND state IN ('taken', 'left') LIMIT ?"
        return len(self._database.query(sql, [layer, votes])) == votes

    def on_messages(self, keys: Collection[str]) -> list[Vote]:
        return list(map(Vote._make, self._select(_COLUMNS, "key", keys)))

    def agreed(self, runs: Collection[str], sources: Collection[str]) -> list[Vote]:
        """Those in these runs, and in any that has a vote on one of these sources."""
        runs = {*runs, *(run for (run,) in self._select("run", "source", sources, "run != ''"))}
        return list(map(Vote._make, self._select(_COLUMNS, "run", runs, "run != ''")))

    def unagreed(self, label: str, count: int) -> list[Vote]:
        """The latest corrections that are in no run."""
        condition = "run = '' AND length(sketch) > 0 AND model = ? AND label = ?"
        sql = f"SELECT {_COLUMNS} FROM votes WHERE {condition} ORDER BY cast_at DESC LIMIT ?"
        return list(map(Vote._make, self._database.query(sql, [self._model, str(label), count])))

    def voters(self, sources: Collection[str]) -> dict[tuple[str, str], set[str]]:
        """Their layers, by source and label."""
        voters = defaultdict(set)
        for source, label, layer in self._select("DISTINCT source, label, layer", "source", sources):
            voters[source, label].add(layer)
        return voters

    def waiting_since(self, label: str) -> list[float]:
        """For each user who has a vote waiting."""
        rows = self._database.query(f"SELECT min(cast_at) {_WAITING} GROUP BY layer", [self._model, str(label)])
        return [since for (since,) in rows]

    def waiting(self, label: str) -> list[Vote]:
        return list(map(Vote._make, self._database.query(f"SELECT {_COLUMNS} {_WAITING}", [self._model, str(label)])))

    def are_all_from(self, layer: str, sample: int = 50) -> bool:
        """Whether the model has all its lessons from this layer, by a sample of them."""
        keys = "SELECT key FROM lessons WHERE model = ? AND taken_back IS NULL ORDER BY key LIMIT ?"
        has_vote = "EXISTS (SELECT 1 FROM votes WHERE layer = ? AND key = some_lessons.key AND state = 'taken')"
        sql = f"SELECT 1 FROM ({keys}) AS some_lessons WHERE NOT {has_vote}"
        return not self._database.query(sql, [self._model, sample, layer])

    def save(self, votes: Iterable[Vote]) -> list[Vote]:
        saved = list(votes)
        self._database.execute_many(
            f"INSERT INTO votes (model, {_COLUMNS}) VALUES (?, {placeholders(Vote._fields)}) "
            "ON CONFLICT (layer, key) DO UPDATE SET state = excluded.state, run = excluded.run",
            [(self._model, *vote._replace(state=str(vote.state))) for vote in saved],
        )
        return saved

    def remove(self, votes: Iterable[Vote]) -> None:
        rows = [(vote.layer, vote.key) for vote in votes]
        self._database.execute_many("DELETE FROM votes WHERE layer = ? AND key = ?", rows)

    def _select(self, columns: str, column: str, values: Collection[str], rest: str = "TRUE") -> list[Row]:
        # The `|| ''` keeps the planner from reading all the model's votes by an index that starts with it.
        sql = f"SELECT {columns} FROM votes WHERE model || '' = ? AND {column} IN ({{}}) AND {rest}"
        return self._database.query_among(sql, [self._model], values)
