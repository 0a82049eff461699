"""What the filter decided and why, and what the user then did about it.

Entries expire. Their daily counts stay, and answer every question about totals without reading the entries.
"""

import json
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from enum import StrEnum
from itertools import count
from typing import Any, NamedTuple

from mailfilter.mail.extract import Extract
from mailfilter.store.database import Database, placeholders
from mailfilter.store.layer_names import user_of
from mailfilter.store.packing import DAMAGED, pack_extract, unpack_extract
from mailfilter.store.searching import Search, may_have_recipient, searchable

TALLY_DAYS = 30  # Counts are shown for this long, and kept by the day.
LONG_AGO = date.min  # The day under which expired tallies are added up.
DELETE_BATCH = 5000  # Rows. Other work gets the database between batches.
SIFTED = 500  # Entries at a time, in the search for one recipient's.

_ADD_TO_TALLY = "ON CONFLICT (day, account, action) DO UPDATE SET count = tallies.count + excluded.count"
ON_PAGE = "web"  # The reason of what is done on the status page.
SLIP = "slip-"  # With the action that was a slip, this is the reason of moving its message back.
_SAME_MESSAGE = "{0}.in_mailbox = 1 AND {0}.key = history.key AND {0}.account = history.account"
# What was undone on the status page, or moved back as a slip, counts for nothing.
_IS_UNDONE = (
    f"({{0}}.reason = '{ON_PAGE}' OR {{0}}.action IN ('reported', 'rescued', 'undone')) "
    f"AND EXISTS (SELECT 1 FROM history AS undone WHERE {_SAME_MESSAGE.format('undone')} AND undone.id >= {{0}}.id "
    f"AND undone.action = 'undone' AND undone.reason IN ({{0}}.reason, '{SLIP}' || {{0}}.action))"
)
_IS_LATEST = (
    f"NOT EXISTS (SELECT 1 FROM history AS later WHERE {_SAME_MESSAGE.format('later')} AND later.id > history.id "
    f"AND NOT ({_IS_UNDONE.format('later')})) AND NOT ({_IS_UNDONE.format('history')})"
)


class Action(StrEnum):
    JUNKED = "junked"
    TAGGED = "tagged"  # Marked as spam, and not moved.
    REJECTED = "rejected"
    FILED = "filed"
    LABELLED = "labelled"  # Given its folder's keyword, and not moved.
    KEPT = "kept"
    PASSED = "passed"  # Not spam, in transit.
    SENT_SPAM = "sent-spam"  # A logged-in user sent it, and it went on untagged. Its `recipients` is their login.
    SET_ASIDE = "set-aside"  # Moved to the folder for unsure mail.
    RECOVERED = "recovered"  # Others put it in Junk, and the filter brought it back.
    POSSIBLY_GOOD = "possibly-good"  # Others put it in Junk, where it stays, but it looks good.
    IN_JUNK = "in-junk"  # Others put it there, and the filter has nothing to say against that.
    TRIAL = "trial"  # A dry run's decision. Its verdict and folder tell what would have been done.
    REPORTED = "reported"
    RESCUED = "rescued"
    REFILED = "refiled"
    CONFIRMED = "confirmed"  # The user agreed with the filter.
    UNREADABLE = "unreadable"  # It could not be fetched or parsed. The subject says where it is, and why.
    RESTORED = "restored"  # Put back by `undo`.
    UNDONE = "undone"  # The user took back a press on the status page, or a slip.


AS_SPAM = frozenset({Action.JUNKED, Action.TAGGED, Action.REJECTED})
AS_FOLDER = frozenset({Action.FILED, Action.LABELLED})
DECISIONS = AS_SPAM | AS_FOLDER | {Action.KEPT, Action.PASSED, Action.SET_ASIDE, Action.RECOVERED}


class Entry(NamedTuple):
    at: float
    account: str  # An account's name, or a listener's.
    model: str
    key: str
    action: str
    reason: str
    sender: str
    subject: str
    verdict: str | None = None
    score: float | None = None
    folder: str | None = None
    extract: bytes | None = None  # Packed. Kept for IMAP mail, so that it can be explained and taught later.
    # Of mail in transit:
    queue_id: str = ""
    message_id: str = ""
    recipients: str = ""  # Those whom the verdict was for, in lower case, with spaces between.
    client: str = ""
    clues: str = ""  # JSON pairs of a word and its weight.
    earlier: str = ""  # An earlier filter's verdict: "spam", or else "ham".

    @classmethod
    def on(cls, mail: Extract, account: str, model: str, action: str, reason: str) -> "Entry":
        """Of now, for mail in a mailbox."""
        what = account, model, mail.key, action, reason, mail.sender, mail.subject
        return cls(time.time(), *what, extract=pack_extract(mail))

    @property
    def sender_name(self) -> str:
        return unpack_extract(self.extract).sender_name if self.extract else ""

    @property
    def weighed_clues(self) -> list[tuple[str, float]]:
        return list(json.loads(self.clues or "[]"))

    @property
    def words(self) -> str:
        in_transit = f"{self.queue_id} {self.client} {self.message_id} {self.clues} {self.recipients}"
        return searchable(self.key, self.sender, self.subject, self.sender_name or in_transit.strip())

    @property
    def in_mailbox(self) -> bool:
        """Whether the message is in an IMAP account, where it can be corrected."""
        return self.extract is not None or self.action not in (
            *DECISIONS,
            Action.TRIAL,
            Action.SENT_SPAM,
            Action.UNREADABLE,
        )

    def is_for(self, search: Search) -> bool:
        return self.account == search.account or search.recipient in map(user_of, self.recipients.split())


COLUMNS = ", ".join(Entry._fields)


class History:
    """Where a method takes an `account`, the empty name stands for all of them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, entries: Sequence[Entry]) -> None:
        rows = [(int(each.in_mailbox), each.words, *each) for each in entries]
        counts = Counter((date.fromtimestamp(each.at), each.account, str(each.action)) for each in entries)
        with self._database.transaction():
            self._database.execute_many(
                f"INSERT INTO history (in_mailbox, words, {COLUMNS}) VALUES (?, ?, {placeholders(Entry._fields)})",
                rows,
            )
            # Sorted, so that two machines lock the same rows in the same order.
            self._database.execute_many(
                f"INSERT INTO tallies VALUES (?, ?, ?, ?) {_ADD_TO_TALLY}",
                [(str(day), account, action, total) for (day, account, action), total in sorted(counts.items())],
            )

    def search(
        self, search: Search, account: str = "", actions: Collection[str] = (), limit: int = 50, skip: int = 0
    ) -> list[Entry]:
        """Newest first."""
        condition, parameters = matching(search, account, actions)
        sql = f"{condition} ORDER BY at DESC, id DESC LIMIT ? OFFSET ?"
        if not search.recipient:
            return self._entries(sql, [*parameters, limit, skip])
        found: list[Entry] = []
        for start in count(0, SIFTED):
            batch = self._entries(sql, [*parameters, SIFTED, start])
            found += [each for each in batch if each.is_for(search)]
            if len(batch) < SIFTED or len(found) >= skip + limit:
                break
        return found[skip : skip + limit]

    def standing(self, search: Search, account: str, actions: Collection[str]) -> list[Entry]:
        """Entries on mail in a mailbox that nothing has followed, oldest first, without their extracts."""
        condition, parameters = matching(search._replace(is_latest=True), account, actions)
        columns = COLUMNS.replace(", extract", ", NULL")
        return self._entries(f"{condition} AND in_mailbox = 1 ORDER BY at, id", parameters, columns)

    def of_message(self, account: str, key: str) -> list[Entry]:
        """Oldest first."""
        return self._entries("in_mailbox = 1 AND key = ? AND account = ? ORDER BY id", [key, account])

    def extract_of(self, account: str, key: str) -> Extract | None:
        """None if the message's text is no longer kept."""
        return first_extract(self.of_message(account, key))

    def by_key(self, start: str) -> list[Entry]:
        """The entries that hold the text of a message whose key starts so."""
        condition, parameters = Search(key=start).as_sql("at")
        return self._entries(f"in_mailbox = 1 AND {condition} AND extract IS NOT NULL", parameters)

    def totals(self, since: date = LONG_AGO) -> dict[str, Counter[str]]:
        """How often each action was taken, by account."""
        return self._tallied("account", "", since)

    def daily(self, account: str, since: date) -> dict[str, Counter[str]]:
        """How often each action was taken, by ISO date."""
        return self._tallied("day", account, since)

    def expire(self, before: float) -> int:
        """Delete one batch of older entries, and return how many there were."""
        return self._delete_batch("at < ?", before)

    def merge_tallies(self, before: date) -> None:
        days = [str(LONG_AGO), str(before)]
        with self._database.transaction():
            sql = "DELETE FROM tallies WHERE day > ? AND day < ? RETURNING account, action, count"
            merged = sorted(self._database.query(sql, days))
            self._database.execute_many(f"INSERT INTO tallies VALUES ('{LONG_AGO}', ?, ?, ?) {_ADD_TO_TALLY}", merged)

    def model_users(self) -> set[tuple[str, str]]:
        """Each account with each model that its entries name."""
        return set(self._database.query("SELECT DISTINCT account, model FROM history WHERE model != ''"))

    def keys_of(self, account: str) -> list[str]:
        sql = "SELECT DISTINCT key FROM history WHERE in_mailbox = 1 AND account = ?"
        return [key for (key,) in self._database.query(sql, [account])]

    def drop_extracts(self, model: str, keys: Iterable[str]) -> None:
        """Erase the text kept of these messages. Their entries stay, with sender and subject."""
        sql = "UPDATE history SET extract = NULL WHERE in_mailbox = 1 AND key = ? AND model = ?"
        self._database.execute_many(sql, [(key, model) for key in keys])

    def erase_batch(self, account: str) -> int:
        """Delete the account's totals and one batch of its entries, and return how many those were."""
        self._database.query("DELETE FROM tallies WHERE account = ?", [account])
        return self._delete_batch("account = ?", account)

    def erase_recipient(self, user: str) -> None:
        """Entries on mail that others got too stay theirs."""
        sql = f"SELECT id, {COLUMNS} FROM history WHERE recipients LIKE ? ESCAPE '!'"
        with self._database.transaction():
            for number, *row in self._database.query(sql, [may_have_recipient(user)]):
                entry = Entry(*row)
                if others := " ".join(each for each in entry.recipients.split() if user_of(each) != user):
                    values = [others, entry._replace(recipients=others).words, number]
                    self._database.query("UPDATE history SET recipients = ?, words = ? WHERE id = ?", values)
                else:
                    self._database.query("DELETE FROM history WHERE id = ?", [number])

    def _delete_batch(self, condition: str, value: object) -> int:
        batch = f"SELECT id FROM history WHERE {condition} LIMIT {DELETE_BATCH}"
        return len(self._database.query(f"DELETE FROM history WHERE id IN ({batch}) RETURNING id", [value]))

    def _entries(self, clauses: str, parameters: Sequence[Any], columns: str = COLUMNS) -> list[Entry]:
        return [
            Entry(*row) for row in self._database.query(f"SELECT {columns} FROM history WHERE {clauses}", parameters)
        ]

    def _tallied(self, column: str, account: str, since: date) -> dict[str, Counter[str]]:
        condition, parameters = _of(account)
        sql = f"SELECT {column}, action, sum(count) FROM tallies WHERE day >= ? AND {condition} GROUP BY 1, 2"
        tallied: dict[str, Counter[str]] = {}
        for group, action, total in self._database.query(sql, [str(since), *parameters]):
            tallied.setdefault(group, Counter())[action] = int(total)
        return tallied


def first_extract(entries: Iterable[Entry]) -> Extract | None:
    extracts = (unpack_extract(entry.extract) for entry in entries if entry.extract)
    return next((each for each in extracts if each is not DAMAGED), None)


def _of(account: str) -> tuple[str, list[Any]]:
    return ("account = ?", [account]) if account else ("TRUE", [])


def matching(search: Search, account: str, actions: Collection[str] = ()) -> tuple[str, list[Any]]:
    wanted = list(map(str, actions))
    parts = [_of(account), (f"action IN ({placeholders(wanted)})" if wanted else "TRUE", wanted), search.as_sql("at")]
    parts += [(_IS_LATEST, [])] if search.is_latest else []
    return " AND ".join(sql for sql, _ in parts), [value for _, values in parts for value in values]
