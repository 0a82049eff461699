"""What a new model can learn from mail that was there before it."""

from collections.abc import Callable, Container, Sequence

from mailfilter.engine import Engine
from mailfilter.judge import MIN_HAM
from mailfilter.lesson import Label, Origin
from mailfilter.store.clock import DAY
from mailfilter.teach.audit import contradicted
from mailfilter.teach.door import record
from mailfilter.teach.user_actions import Act, Deed

RECURRING_SECONDS = 60 * DAY  # Spammers change their addresses sooner.
OUT_OF_DATE_SECONDS = 2 * 365 * DAY
ENOUGH_SPAM, BORROWED_SPAM = 50, 100


def as_evidence(found: Sequence[Deed], is_known: Callable[[str], bool], in_inbox: Container[str]) -> list[Deed]:
    """Oldest first, as the sorter needs. Unread mail is wanted if its sender is known, or has written for months."""
    dates = {deed.extract.key: deed.extract.dated for deed in found}
    by_date = sorted(found, key=lambda deed: dates[deed.extract.key])
    good, spam = (
        [each.extract for each in by_date if each.label is label and dates[each.extract.key]]
        for label in (Label.HAM, Label.SPAM)
    )
    first, last = ({mail.sender: dates[mail.key] for mail in some} for some in (reversed(good), good))
    recurring = {sender for sender in first if sender and last[sender] - first[sender] > RECURRING_SECONDS}
    # Old good mail and new spam would teach no more than to tell old from new, so recent good mail is waited for.
    recent = dates[spam[len(spam) // 2].key] - OUT_OF_DATE_SECONDS if spam else 0
    if sum(dates[mail.key] > recent or mail.key in in_inbox for mail in good) < min(MIN_HAM, len(good) / 20):
        by_date = [each for each in by_date if each.label is Label.SPAM or not 0 < dates[each.extract.key] <= recent]

    def is_wanted(deed: Deed) -> bool:
        return deed.act is Act.FOUND_UNREAD and (deed.extract.sender in recurring or is_known(deed.extract.sender))

    return [deed._replace(act=Act.FOUND) if is_wanted(deed) else deed for deed in by_date]


def borrow_spam(engine: Engine, lender: str, teacher: str, model: str) -> None:
    """Give a model that has little spam some of another's, less any that is like its own good mail."""
    counts = engine.lesson_counts(model)
    if counts[Label.SPAM] >= ENOUGH_SPAM or counts[Label.HAM] < MIN_HAM:
        return
    lent = [
        each._replace(origin=Origin.BORROWED.value, teacher=teacher)
        for each in engine.store.lessons.sample(lender, Label.SPAM, BORROWED_SPAM)
    ]
    known = engine.store.lessons.find(model, [each.key for each in lent])
    if new := [each.unpack() for each in lent if each.key not in known]:
        wrong = contradicted(engine, model, new)
        with engine.changing(model):
            record(engine, [each for each in new if each.extract.key not in wrong], model)
