"""Which users have a layer over each model, and whose changed last: one query then follows any number of layers.

Turns are handed out under the lock on the model's log, so their order is the order of commits.
"""

from mailfilter.store.database import Database

SOMEBODY_LEFT = ""  # Stands for an address that is no longer kept.


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database

    def note_change(self, model: str, address: str) -> None:
        self._database.query(
            "INSERT INTO roster VALUES (?, ?, (SELECT coalesce(max(turn), 0) + 1 FROM roster WHERE model = ?)) "
            "ON CONFLICT (model, address) DO UPDATE SET turn = excluded.turn",
            [model, address, model],
        )

    def remove(self, model: str, address: str) -> None:
        self.note_change(model, SOMEBODY_LEFT)
        self._database.query("DELETE FROM roster WHERE model = ? AND address = ?", [model, address])

    def changed(self, model: str, after: int = 0) -> dict[str, int]:
        """The latest turn of each address that has had one since."""
        return dict(
            self._database.query("SELECT address, turn FROM roster WHERE model = ? AND turn > ?", [model, after])
        )

    def last_turn(self, model: str) -> int:
        return int(self._database.query("SELECT coalesce(max(turn), 0) FROM roster WHERE model = ?", [model])[0][0])

    def sizes(self) -> dict[str, int]:
        """How many layers each model has."""
        sql = "SELECT model, count(*) FROM roster WHERE address != ? GROUP BY model"
        return dict(self._database.query(sql, [SOMEBODY_LEFT]))
