"""From release 0.2.0 to 0.3.0."""

from collections.abc import Callable

from mailfilter.store.database import Database

STEPS: list[str | Callable[[Database], None]] = [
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
    CREATE INDEX votes_agreed ON votes (run) WHERE run != '';
    CREATE INDEX votes_agreed_by_source ON votes (source) WHERE run != '';
    CREATE INDEX votes_unagreed ON votes (model, label, cast_at) WHERE run = '' AND length(sketch) > 0;
    CREATE INDEX votes_waiting ON votes (model, label, layer, cast_at) WHERE state = 'waiting';
    """,
    "CREATE INDEX lessons_on_mistakes ON lessons (taught_at, model, key, origin, label, teacher) "
    "WHERE taken_back IS NULL AND (origin IN ('reported', 'rescued') OR (origin = 'kept' AND label = 'spam'))",
    "DROP INDEX history_trial; CREATE INDEX history_trial ON history (id DESC, account, key, at, words) "
    "WHERE action = 'trial' AND (verdict = 'spam' OR folder IS NOT NULL)",
    "ALTER TABLE imap_requests ADD COLUMN source TEXT NOT NULL DEFAULT ''",
]
