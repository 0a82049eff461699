"""Says when the filter has suddenly grown more timid or bolder, and what it was taught just before."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from mailfilter.lesson import Label, Origin
from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.lessons.queries import search_lessons
from mailfilter.store.lessons.self_tests import Tested, recent_tests
from mailfilter.store.searching import SHORT_KEY, Search

# In points. The test is on a small sample, so less than this is chance.
CAUGHT_FALL, JUNKED_RISE = 30, 10
NAMED = 3


def swing_notices(store: Store, model: str) -> Iterator[str]:
    """Of the latest swing in the past week, unless the model has since recovered."""
    tests = recent_tests(store.database, model)
    for before, after in reversed(list(pairwise(tests))):
        if _swing(before, after) and (swing := _swing(before, tests[-1])):
            label, change = swing
            taught = search_lessons(store.database, model, Search(since=before.at, until=after.at))
            if keys := [each.key for each in taught if each.teaching.label == label and _is_said(each.teaching.origin)]:
                named = (each.unpack().extract for each in store.lessons.find(model, keys[:NAMED]).values())
                examples = "; ".join(f"{mail.key[:SHORT_KEY]} from {mail.sender}" for mail in named)
                since = f"{datetime.fromtimestamp(before.at):%Y-%m-%dT%H:%M:%S}"
                yield (
                    f"Tested on your own mail, the filter {change}, since it learned {counted(len(keys), 'message')} "
                    f"as {'spam' if label is Label.SPAM else 'good mail'} ({examples}). If that was a mistake, "
                    f"see `mailfilter undo --lessons --model {model} --since {since} --dry-run`."
                )
            return


def _swing(before: Tested, after: Tested) -> tuple[Label, str] | None:
    """The label that can have caused it, and its words."""
    if after.junked - before.junked >= JUNKED_RISE:
        return Label.SPAM, f"now junks {after.junked}% of good mail, up from {before.junked}%"
    if before.caught - after.caught >= CAUGHT_FALL:
        return Label.HAM, f"now catches {after.caught}% of spam, down from {before.caught}%"
    return None


def _is_said(origin: str) -> bool:
    return not (Origin(origin).is_inferred or Origin(origin).is_doubted)
