"""Questions put to the history of mail in transit: an earlier filter's verdicts, who gets what, who sends spam."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from mailfilter.lesson import Origin
from mailfilter.store.database import Database, placeholders
from mailfilter.store.history import COLUMNS, Entry
from mailfilter.store.layer_names import split_name, user_of

RECALLED = 200_000  # Entries. The look for a sender reads them all.
ENDING = 12  # Characters of an address.

# A verdict of spam that we only kept from the earlier filter is not ours.
_IS_OURS = "(verdict = 'spam' AND reason != 'upstream')"
_DIFFERS = f"earlier != '' AND (earlier = 'spam') != {_IS_OURS}"


_CORRECTIONS = [origin.value for origin in Origin if origin.is_correction]
# By message: "ham" if any recipient rescued it, or else "spam" if one reported it.
_SAID = (
    "SELECT key, min(label) AS said FROM lessons "
    f"WHERE taken_back IS NULL AND taught_at >= ? AND origin IN ({placeholders(_CORRECTIONS)}) GROUP BY key"
)


class Dispute(NamedTuple):
    """A message that just one of the two filters took for spam."""

    entry: Entry
    said: str | None  # The label that a user gave it.


class TransitHistory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self, earlier: str, since: float) -> int:
        """The messages on which the earlier filter gave this verdict."""
        sql = "SELECT count(*) FROM history WHERE earlier != '' AND earlier = ? AND at >= ?"
        return int(self._database.query(sql, [earlier, since])[0][0])

    def disputes(self, since: float, limit: int) -> tuple[Counter[tuple[str, str | None]], list[Dispute]]:
        """How many there are, by the earlier verdict and what users said, and the newest for each earlier verdict."""
        said: dict[str, str] = dict(self._database.query(_SAID, [since, *_CORRECTIONS]))
        sql = f"SELECT id, earlier, key FROM history WHERE {_DIFFERS} AND at >= ? ORDER BY at DESC"
        rows = self._database.query(sql, [since])
        newest = [number for side in ("spam", "ham") for number in [row[0] for row in rows if row[1] == side][:limit]]
        found = self._database.query_among(f"SELECT {COLUMNS} FROM history WHERE id IN ({{}})", [], newest)
        entries = sorted((Entry(*row) for row in found), key=lambda entry: -entry.at)
        counts = Counter((earlier, said.get(key)) for _, earlier, key in rows)
        return counts, [Dispute(entry, said.get(entry.key)) for entry in entries]

    def sent_spam(self, since: float, until: float) -> Counter[str]:
        """By login."""
        sql = "SELECT recipients, count(*) FROM history WHERE action = 'sent-spam' AND at >= ? AND at < ? GROUP BY 1"
        return Counter(dict(self._database.query(sql, [since, until])))

    def receivers(self, senders: Collection[str], before: float, only_if_good: bool) -> set[tuple[str, str]]:
        """Senders that end as these do, each with each user who got their mail as good, or else as unsure too."""
        recalled = f"id > (SELECT max(id) FROM history) - {RECALLED} AND at + 0 < ? AND verdict IN ('ham', ?)"
        ending = f"substr('{' ' * ENDING}' || sender, length(sender) + 1)"
        sql = f"SELECT DISTINCT sender, model, recipients FROM history WHERE {recalled} AND {ending} IN ({{}})"
        endings = [sender.rjust(ENDING)[-ENDING:] for sender in senders]
        rows = self._database.query_among(sql, [before, "ham" if only_if_good else "unsure"], endings)
        return {(sender, user) for sender, *whose in rows for user in _users(*whose)}

    def latest_users(self, entries: int = 200) -> set[str]:
        rows = self._database.query("SELECT model, recipients FROM history ORDER BY id DESC LIMIT ?", [entries])
        return {user for whose in rows for user in _users(*whose)}


def _users(log: str, recipients: str) -> set[str]:
    return set(map(user_of, f"{split_name(log)[1]} {recipients}".split()))
