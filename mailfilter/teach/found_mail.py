"""What a new model can learn from mail that was there before it."""

from collections.abc import Callable, Container, Sequence
from operator import itemgetter
from statistics import median

from mailfilter.engine import Engine
from mailfilter.judge import MIN_HAM
from mailfilter.lesson import Label, Origin
from mailfilter.store.clock import DAY
from mailfilter.teach.audit import contradicted
from mailfilter.teach.door import record
from mailfilter.teach.user_actions import Act, UserAction

RECURRING_SECONDS = 60 * DAY  # Spammers change their addresses sooner.
OUT_OF_DATE_SECONDS = 2 * 365 * DAY
ENOUGH_SPAM, BORROWED_SPAM = 50, 100


def out_of_date_until(found: Sequence[UserAction], in_inbox: Container[str]) -> float:
    """The date before which good mail is left out, or 0. If nearly all is old, the model would only learn its age."""
    good = [action.extract for action in found if action.label is Label.HAM]
    spam_dates = [action.extract.dated for action in found if action.label is Label.SPAM]
    until = median(spam_dates or [0]) - OUT_OF_DATE_SECONDS
    recent = sum(not 0 < mail.dated <= until or mail.key in in_inbox for mail in good)
    return until if recent < min(MIN_HAM, len(good) / 20) else 0


def as_evidence(found: Sequence[UserAction], is_known: Callable[[str], bool], too_old: float) -> list[UserAction]:
    """Oldest first, as the sorter needs. Unread mail is wanted if its sender is known, or has written for months."""
    dated = sorted(((action.extract.dated, action) for action in found), key=itemgetter(0))
    good = [(action.extract.sender, date) for date, action in dated if date and action.label is Label.HAM]
    first, last = dict(reversed(good)), dict(good)
    recurring = {sender for sender in first if sender and last[sender] - first[sender] > RECURRING_SECONDS}

    def is_wanted(action: UserAction) -> bool:
        return action.act is Act.FOUND_UNREAD and (
            action.extract.sender in recurring or is_known(action.extract.sender)
        )

    kept = (action for date, action in dated if action.label is Label.SPAM or not 0 < date <= too_old)
    return [action._replace(act=Act.FOUND) if is_wanted(action) else action for action in kept]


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
