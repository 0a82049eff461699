"""Logins that suddenly send much spam."""

import time
from collections.abc import Iterator

from mailfilter.store import Store
from mailfilter.store.transit_history import TransitHistory

DAY, WEEK = 86400, 7 * 86400
MUCH_SPAM = 10  # Messages in a day. People forward a spam now and then.
SUDDEN = 2  # Times all that it sent in the week before last, so that a theft stays news for a week.


def suspect_logins(store: Store) -> dict[str, int]:
    """With how much each has sent in the last day."""
    history, now = TransitHistory(store.database), time.time()
    usual = history.sent_spam(now - 2 * WEEK, now - WEEK)
    lately = history.sent_spam(now - DAY, now + DAY).most_common()
    return {login: count for login, count in lately if count >= max(MUCH_SPAM, SUDDEN * usual[login])}


def stolen_login_notices(store: Store) -> Iterator[str]:
    for login, count in suspect_logins(store).items():
        yield (
            f"The login {login} may be stolen: in 24 hours it has sent {count:,} messages that look like spam. "
            "They were not stopped. See `mailfilter history --action sent-spam`, and change its password."
        )
