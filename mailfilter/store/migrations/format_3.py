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
]
