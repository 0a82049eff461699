"""From release 0.2.0 to 0.3.0."""

import json
from collections.abc import Callable

from mailfilter.store.database import Database, placeholders
from mailfilter.store.searching import MAX_LINE_BYTES, folded

# Format 1 noted neither an account's model nor who taught a lesson. Its rows passed through format 2 as they were.
MODELS_AND_TEACHERS = """
UPDATE imap_accounts SET model = coalesce(
    (SELECT model FROM history WHERE history.account = imap_accounts.account ORDER BY at DESC LIMIT 1),
    (SELECT name FROM models WHERE name = imap_accounts.account),
    (SELECT name FROM models WHERE name = 'default' AND (SELECT count(*) FROM imap_accounts) = 1),
    ''
) WHERE model = '';
UPDATE lessons SET teacher = coalesce((
    SELECT min(account) FROM imap_accounts AS each_one WHERE each_one.model = lessons.model AND (
        lessons.label = 'sent'
        OR EXISTS (SELECT 1 FROM imap_messages WHERE account = each_one.account AND key = lessons.key)
    ) GROUP BY each_one.model HAVING count(*) = 1
), '') WHERE teacher = '' AND origin IN ('reported', 'rescued', 'filed', 'found', 'kept')
    AND model IN (SELECT model FROM imap_accounts);
UPDATE lessons SET teacher = coalesce((
    SELECT min(account) FROM imap_accounts AS each_one WHERE each_one.model = lessons.model
    AND substr(lessons.words, 14, length(login) + 1) = lower(login) || ' '
), '') WHERE teacher = '' AND label = 'sent' AND origin != 'trained';
"""


def fold_words(database: Database) -> None:
    """Format 1 left accents and all kinds of quote in the lines that are searched."""
    for table, key, last in (("history", "id", [0]), ("lessons", "model, number", ["", 0])):
        given = placeholders(last)
        select = f"SELECT words, {key} FROM {table} WHERE ({key}) > ({given}) ORDER BY {key} LIMIT 5000"
        while rows := database.query(select, last):
            lines = ((folded(old).encode()[:MAX_LINE_BYTES].decode(errors="ignore"), old, at) for old, *at in rows)
            changed = [(new, *at) for new, old, at in lines if new != old]
            database.execute_many(f"UPDATE {table} SET words = ? WHERE ({key}) = ({given})", changed)
            last = list(rows[-1][1:])


def _doubt_held_lessons(database: Database) -> None:
    """Each becomes a doubted report, which takes the place of its message's lesson and keeps a note of it."""
    standing = "FROM lessons WHERE model = ? AND key = ? AND taken_back IS NULL"
    for model, key, *held in database.query("SELECT model, key, taught_at, teacher, words, extract FROM held_lessons"):
        earlier = database.query(f"DELETE {standing} RETURNING label, origin, folder, taught_at, teacher", [model, key])
        [(head,)] = database.query(
            "INSERT INTO models VALUES (?, 1, 1) ON CONFLICT (name) DO UPDATE "
            "SET head = models.head + 1, horizon = models.head + 1 RETURNING head",
            [model],
        )
        database.query(
            "INSERT INTO lessons (model, number, key, label, origin, earlier, taught_at, teacher, words, extract) "
            "VALUES (?, ?, ?, 'spam', 'doubted-reported', ?, ?, ?, ?, ?)",
            [model, head, key, json.dumps(list(earlier[0])) if earlier else None, *held],
        )
        database.query("DELETE FROM snapshots WHERE model = ?", [model])


def _study_disputed_inboxes(database: Database) -> None:
    """An account that was holding off makes its first start again, which now learns from its unread mail."""
    for account, test in database.query("SELECT account, test FROM imap_hold_offs"):
        if json.loads(test).get("disputed"):
            database.query("UPDATE imap_folders SET studied = 0 WHERE account = ?", [account])


STEPS: list[str | Callable[[Database], None]] = [
    MODELS_AND_TEACHERS,
    fold_words,
    """
    ALTER TABLE history ADD COLUMN earlier TEXT NOT NULL DEFAULT '';
    CREATE INDEX history_by_earlier ON history (earlier, at) WHERE earlier != '';
    CREATE INDEX history_disputed ON history (at, earlier, key)
        WHERE earlier != '' AND (earlier = 'spam') != (verdict = 'spam' AND reason != 'upstream');
    CREATE INDEX history_sent_spam ON history (at, recipients) WHERE action = 'sent-spam';
    """,
    """
    DROP INDEX votes_by_source;
    DROP INDEX votes_by_run;
    DROP INDEX votes_unexpected;
    ALTER TABLE votes ADD COLUMN state TEXT NOT NULL DEFAULT 'left';
    UPDATE votes SET state = 'taken' WHERE outcome != 'agreed';
    UPDATE votes SET run = '' WHERE outcome IS NULL OR outcome != 'agreed';
    ALTER TABLE votes DROP COLUMN stance;
    ALTER TABLE votes DROP COLUMN voice;
    ALTER TABLE votes DROP COLUMN outcome;
    ALTER TABLE votes DROP COLUMN keepers;
    CREATE INDEX votes_by_source ON votes (source, label, model, layer);
    CREATE INDEX votes_by_time ON votes (layer, cast_at);
    CREATE INDEX votes_agreed ON votes (run) WHERE run != '';
    CREATE INDEX votes_agreed_by_source ON votes (source) WHERE run != '';
    CREATE INDEX votes_unagreed ON votes (model, label, cast_at) WHERE run = '' AND length(sketch) > 0;
    CREATE INDEX votes_waiting ON votes (model, label, layer, cast_at) WHERE state = 'waiting';
    """,
    "CREATE INDEX lessons_on_mistakes ON lessons (taught_at, model, key, origin, label, teacher) "
    "WHERE taken_back IS NULL AND (origin IN ('reported', 'rescued', 'doubted-reported', 'doubted-rescued') "
    "OR (origin = 'kept' AND label = 'spam'))",
    "DROP INDEX history_trial; CREATE INDEX history_trial ON history (id DESC, account, key, at, words) "
    "WHERE action = 'trial' AND (verdict = 'spam' OR folder IS NOT NULL)",
    "ALTER TABLE imap_requests ADD COLUMN source TEXT NOT NULL DEFAULT ''",
    _doubt_held_lessons,
    _study_disputed_inboxes,
    """
    DROP TABLE held_lessons;
    DROP TABLE imap_hold_offs;
    ALTER TABLE imap_accounts ADD COLUMN studied_at DOUBLE PRECISION NOT NULL DEFAULT 0;
    CREATE TABLE self_tests (
        model TEXT NOT NULL, at DOUBLE PRECISION NOT NULL, caught INTEGER NOT NULL, junked INTEGER NOT NULL,
        PRIMARY KEY (model, at)
    );
    CREATE INDEX lessons_doubted ON lessons (model, taught_at)
        WHERE taken_back IS NULL AND substr(origin, 1, 7) = 'doubted';
    """,
]
