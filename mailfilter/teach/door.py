"""The one door for teaching. A transport says who did what; this makes lessons of it, checks them and logs them."""

import logging
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from mailfilter.engine import DEFAULT_MODEL, SNAPSHOT_AFTER, Engine
from mailfilter.judge import Verdict
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import Extract
from mailfilter.store.clock import DAY
from mailfilter.store.held import HeldLessons
from mailfilter.store.layer_names import is_layer
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.lessons.queries import Taught, Teaching
from mailfilter.teach.guard import examine
from mailfilter.teach.sharing.pooling import share
from mailfilter.teach.silence import confirms
from mailfilter.teach.user_actions import Act, Deed, origin_of
from mailfilter.tuning import on_judging_thread

LAYER_SNAPSHOT_AFTER = 5

logger = logging.getLogger(__name__)


class Learned(NamedTuple):
    origins: dict[str, Origin]  # By key, for the deeds that are lessons.
    held: set[str]  # The keys of those that the guard has held back.
    news: int  # How many lessons said something new.


@contextmanager
def teaching(engine: Engine, deeds: Sequence[Deed], teacher: str, model: str) -> Iterator[Learned]:
    """A transaction, in which the caller notes what it has seen. After it, the lessons count for the next verdict."""
    if not deeds:  # As for all new mail, which must not wait for a layer's votes to be counted again.
        with engine.store.transaction():
            yield Learned({}, set(), 0)
        return
    store, held = engine.store, HeldLessons(engine.store.database)
    standing = store.lessons.find(model, [deed.extract.key for deed in deeds])
    lessons = {}
    if is_layer(model):  # It learns no words, so an example tells only as a correction.
        deeds = as_judged(engine, deeds, model)
    unconfirmed = _unconfirmed(engine, [deed for deed in deeds if deed.is_silence], model)
    for deed in deeds:
        earlier = standing.get(deed.extract.key)
        if deed.is_silence and deed.extract.key in unconfirmed and not (earlier and earlier.label == deed.label):
            continue
        if origin := origin_of(deed, earlier.label if earlier else None):
            lessons[deed.extract.key] = PackedLesson.of(
                Lesson(deed.extract, deed.label, origin, deed.folder, teacher=teacher)
            )
    origins = {key: Origin(lesson.origin) for key, lesson in lessons.items()}
    accused = {key: each for key, each in lessons.items() if each.label == Label.SPAM and not origins[key].is_inferred}
    heap = examine(store, model, teacher, list(accused.values()))
    withheld = {key: each for key, each in accused.items() if heap.withholds(key)}
    withdrawn = [each for each in heap.learned if heap.withholds(each.key)]
    released = [each for each in heap.held if not heap.is_harmful]
    taught = [*released, *(each for key, each in lessons.items() if key not in withheld)]
    with changing(engine, model, [*lessons, *(each.key for each in withdrawn)]):
        if heap.is_harmful:
            held.add(model, [*store.lessons.find(model, [each.key for each in withdrawn]).values(), *withheld.values()])
            _restore_earlier(engine, model, withdrawn, math.inf)
        held.remove(model, [lesson.key for lesson in taught])
        yield Learned(origins, set(withheld), store.lessons.add(model, taught))
    if withheld:
        logger.warning(
            "%s: holding back %d spam lessons that look like good mail: see `mailfilter held`", teacher, len(withheld)
        )


def teach(engine: Engine, deeds: Sequence[Deed], teacher: str, model: str) -> Learned:
    """For a transport that has nothing to note with them."""
    with teaching(engine, deeds, teacher, model) as learned:
        return learned


def record(engine: Engine, lessons: Iterable[Lesson | PackedLesson], model: str = DEFAULT_MODEL) -> int:
    """Log lessons that need no audit, and return how many were news. Models follow at their next `refresh`."""
    return engine.store.lessons.add(
        model, (PackedLesson.of(each) if isinstance(each, Lesson) else each for each in lessons)
    )


@contextmanager
def changing(engine: Engine, model: str, keys: Collection[str] | None = None) -> Iterator[None]:
    """A transaction that changes lessons: with `keys`, only those. A layer's model then hears of it."""
    with engine.changing(model):
        yield
    if is_layer(model):
        share(engine, model, keys)


def maintain(engine: Engine, model: str = DEFAULT_MODEL) -> None:
    """Age out old lessons, mix one-sided ones, and save a snapshot if due. Not for use inside a transaction."""
    store = engine.store
    aged = store.lessons.age_out(model, store.clock.observe() - store.settings.lesson_days * DAY)
    store.lessons.mix(model)
    if is_layer(model):
        share(engine, model)
    engine.save(model, after=1 if aged else LAYER_SNAPSHOT_AFTER if is_layer(model) else SNAPSHOT_AFTER)


def as_judged(engine: Engine, deeds: Sequence[Deed], model: str) -> list[Deed]:
    """Examples learn what the filter takes them for, which makes corrections of those that it has wrong."""
    examples = [deed.extract for deed in deeds if deed.act is Act.SORTED and deed.was_spam is None]
    judged = zip(examples, on_judging_thread(engine.judge_extracts, examples, model) if examples else (), strict=True)
    was_spam = {mail.key: each.verdict is Verdict.SPAM for mail, each in judged if not each.reason.is_unscored}
    return [deed._replace(was_spam=was_spam.get(deed.extract.key, deed.was_spam)) for deed in deeds]


def _unconfirmed(engine: Engine, silent: Sequence[Deed], model: str) -> set[str]:
    """The keys of those that teach nothing."""
    judgements = on_judging_thread(engine.judge_extracts, [deed.extract for deed in silent], model) if silent else ()
    return {
        deed.extract.key
        for deed, judgement in zip(silent, judgements, strict=True)
        if not confirms(deed, judgement, is_stranger=not engine.knows(deed.extract.sender, model))
    }


def doubtful(engine: Engine, extracts: Sequence[Extract], model: str) -> set[str]:
    """The keys of those that the model does not take for good mail. One that cannot score yet has no doubts."""
    judged = zip(extracts, on_judging_thread(engine.judge_extracts, extracts, model) if extracts else (), strict=True)
    return {mail.key for mail, each in judged if each.log_odds > 0 and not each.reason.is_unscored}


def release_held(engine: Engine, model: str, lessons: Sequence[PackedLesson], *, accept: bool) -> None:
    with changing(engine, model):
        HeldLessons(engine.store.database).remove(model, [lesson.key for lesson in lessons])
        if accept:  # Under a name of its own, or the teacher's next report would put them to the test again.
            engine.store.lessons.add(model, [lesson._replace(teacher="held") for lesson in lessons])


def is_covered(teaching: Teaching, since: float) -> bool:
    """Undoing a span of time spares the first start's lessons: nothing would teach them again."""
    return teaching.taught_at >= since and teaching.origin != Origin.FOUND


def take_back(engine: Engine, model: str, lessons: Sequence[Taught], since: float) -> int:
    """Take lessons back. Those that they replaced count again unless `since` covers them; returns how many do."""
    with changing(engine, model):
        restored = _restore_earlier(engine, model, lessons, since)
    maintain(engine, model)
    return restored


def _restore_earlier(engine: Engine, model: str, lessons: Sequence[Taught], since: float) -> int:
    earlier = {each.key: each.earlier for each in lessons if each.earlier and not is_covered(each.earlier, since)}
    replacing = engine.store.lessons.find(model, list(earlier))
    engine.store.lessons.take_back(model, [each.key for each in lessons])
    return engine.store.lessons.add(
        model, [lesson._replace(**earlier[key]._asdict()) for key, lesson in replacing.items()]
    )
