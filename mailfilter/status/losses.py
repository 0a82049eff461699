"""Notices of what was lost or could not be read, although filtering goes on."""

from collections.abc import Iterator
from datetime import date, timedelta

from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.history import Action
from mailfilter.store.sender_lists import SenderLists
from mailfilter.store.sqlite.set_aside import repair_notices

UNREADABLE_DAYS = 7
NAMED = 10  # Senders.


def loss_notices(store: Store, account: str = "") -> Iterator[str]:
    """Whoever may see one `account` only is told nothing of the others, nor of the machine's paths."""
    repairs = repair_notices(store.state_dir)
    if lost := SenderLists(store.database).lost():
        senders = "anyone" if "*" in lost else ", ".join(lost[:NAMED]) + " and others" * (len(lost) > NAMED)
        repairs.append(
            f"No mail from {senders} is junked, since damage took entries that may have allowed it. "
            "Allow or block those senders again, then run `mailfilter repair --discard`."
        )
    yield from (
        ["The filter's store was damaged: ask whoever runs it what was lost."] if account and repairs else repairs
    )
    for name, actions in store.history.totals(date.today() - timedelta(UNREADABLE_DAYS)).items():
        if account in ("", name) and (count := actions[Action.UNREADABLE]):
            yield (
                f"{name}: {counted(count, 'message')} could not be read this week, and stayed in place unfiltered. "
                "See `mailfilter history --action unreadable`."
            )
