"""The one door for teaching. A transport says who did what; this makes lessons of it, checks them and logs them."""

import logging
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from mailfilter.engine import DEFAULT_MODEL, SNAPSHOT_AFTER, Engine
from mailfilter.judge import Judgement, Verdict
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.store.clock import DAY
from mailfilter.store.layer_names import is_layer
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.lessons.queries import Taught, Teaching, doubted_lessons
from mailfilter.store.lessons.self_tests import note_test
from mailfilter.teach.audit import contradicted, slipped
from mailfilter.teach.sharing.pooling import share
from mailfilter.teach.silence import confirms
from mailfilter.teach.user_actions import Act, Deed, origin_of
from mailfilter.tuning import on_judging_thread, on_learning_thread

LAYER_SNAPSHOT_AFTER = 5
RETRIED_DOUBTS = 100
TELLING_TEST = 20  # Messages of each label.
BORNE_OUT = 2.0  # In log-odds, towards a doubted lesson's label.

_SIGN = {Label.SPAM: 1, Label.HAM: -1}
_DOUBTED: dict[str, Origin] = {Label.SPAM: Origin.DOUBTED_REPORT, Label.HAM: Origin.DOUBTED_RESCUE}

logger = logging.getLogger(__name__)


class Learned(NamedTuple):
    origins: dict[str, Origin]  # By key, for the deeds that are lessons.
    news: int  # How many lessons said something new.

    @property
    def doubted(self) -> set[str]:
        return {key for key, origin in self.origins.items() if origin.is_doubted}


@contextmanager
def teaching(
    engine: Engine, deeds: Sequence[Deed], teacher: str, model: str, *, is_considered: bool = False
) -> Iterator[Learned]:
    """A transaction, in which the caller notes what it has seen. After it, the lessons count for the next verdict.

    What `is_considered`, such as a press on one message's own button, is never taken for a slip.
    """
    if not deeds:  # As for all new mail, which must not wait for a layer's votes to be counted again.
        with engine.store.transaction():
            yield Learned({}, 0)
        return
    lessons = _lessons_from(engine, deeds, teacher, model)
    if found := [each for each in lessons.values() if each.origin is Origin.FOUND and each.label is not Label.SENT]:
        unread = {deed.extract.key for deed in deeds if deed.act is Act.FOUND_UNREAD}
        for key in on_learning_thread(contradicted, engine, model, found, unread):
            del lessons[key]
    rethought: list[Taught] = []
    for label in () if is_considered else Label:
        if batch := [each for each in lessons.values() if each.origin.is_correction and each.label is label]:
            doubted, logged = on_judging_thread(slipped, engine, model, batch)
            rethought += logged
            for key in doubted:
                lessons[key].origin = _DOUBTED[label]
    log, keys = engine.store.lessons, [each.key for each in rethought]
    with changing(engine, model, [*lessons, *keys]):
        if rethought:
            again = [each._replace(origin=_DOUBTED[each.label].value) for each in log.find(model, keys).values()]
            _restore_earlier(engine, model, rethought, math.inf)
            log.add(model, again)
        learned = Learned({key: each.origin for key, each in lessons.items()}, record(engine, lessons.values(), model))
        yield learned
    if count := len(learned.doubted) + len(rethought):
        logger.warning("%s: %d of these moves may be a slip: see `mailfilter questions`", teacher, count)


def _lessons_from(engine: Engine, deeds: Sequence[Deed], teacher: str, model: str) -> dict[str, Lesson]:
    """By key, before the audit."""
    standing = engine.store.lessons.find(model, [deed.extract.key for deed in deeds])
    taught_as = {key: each.label for key, each in standing.items() if each.origin != Origin.DOUBTED_FOUND}
    if is_layer(model):  # It learns no words, so an example tells only as a correction.
        deeds = as_judged(engine, deeds, model)
    silent = [deed for deed in deeds if deed.is_silence and taught_as.get(deed.extract.key) != deed.label]
    unconfirmed = {
        deed.extract.key
        for deed, judgement in zip(silent, _judged(engine, silent, model), strict=True)
        if not confirms(deed, judgement)
    }
    return {
        deed.extract.key: Lesson(deed.extract, deed.label, origin, deed.folder, teacher=teacher)
        for deed in deeds
        if not (deed.is_silence and deed.extract.key in unconfirmed)
        and (origin := origin_of(deed, taught_as.get(deed.extract.key)))
    }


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
    """Settle doubts, age out old lessons, save a snapshot and note the self-test. Not inside a transaction."""
    store = engine.store
    if agreed := _agreed(engine, model):
        believe(engine, model, agreed)
    aged = store.lessons.age_out(model, store.clock.observe() - store.settings.lesson_days * DAY)
    if is_layer(model):
        share(engine, model)
    engine.save(model, after=1 if aged else LAYER_SNAPSHOT_AFTER if is_layer(model) else SNAPSHOT_AFTER)
    if not is_layer(model) and (test := engine.self_test(model)) and min(test.ham, test.spam) >= TELLING_TEST:
        note_test(store.database, model, 100 * test.caught // test.spam, 100 * test.junked // test.ham)


def as_judged(engine: Engine, deeds: Sequence[Deed], model: str) -> list[Deed]:
    """Examples learn what the filter takes them for, which makes corrections of those that it has wrong."""
    examples = [deed for deed in deeds if deed.act is Act.SORTED and deed.was_spam is None]
    was_spam = {
        deed.extract.key: judgement.verdict is Verdict.SPAM
        for deed, judgement in zip(examples, _judged(engine, examples, model), strict=True)
        if not judgement.reason.is_unscored
    }
    return [deed._replace(was_spam=was_spam.get(deed.extract.key, deed.was_spam)) for deed in deeds]


def _judged(engine: Engine, deeds: Sequence[Deed], model: str) -> list[Judgement]:
    return on_judging_thread(engine.judge_extracts, [deed.extract for deed in deeds], model) if deeds else []


def believe(engine: Engine, model: str, keys: Sequence[str]) -> None:
    """Let doubted lessons count for all mail."""
    with changing(engine, model, keys):
        doubted = engine.store.lessons.find(model, keys).values()
        record(engine, [each._replace(origin=Origin.TRAINED.value) for each in doubted], model)


def _agreed(engine: Engine, model: str) -> list[str]:
    """The keys of the latest doubted corrections that other lessons have since borne out."""
    doubted = [each.key for each in doubted_lessons(engine.store.database, 0, model)[:RETRIED_DOUBTS]]
    lessons = [each.unpack() for each in engine.store.lessons.find(model, doubted).values()]
    if not (corrections := [each for each in lessons if each.origin.is_correction]):
        return []
    with engine.current(model) as current:
        scored = zip(corrections, current.spam.scores([each.extract for each in corrections]), strict=True)
        return [each.extract.key for each, score in scored if score.log_odds * _SIGN[each.label] > BORNE_OUT]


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
