"""The one door for teaching. A transport says who did what; this makes lessons of it, checks them and logs them."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from mailfilter.engine import DEFAULT_MODEL, SNAPSHOT_AFTER, Engine
from mailfilter.judge import Judgement, Verdict
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.provenance import is_bulk
from mailfilter.store.clock import DAY
from mailfilter.store.layer_names import is_layer
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.lessons.queries import Taught, Teaching
from mailfilter.store.lessons.self_tests import note_test
from mailfilter.teach.audit import FEW, borne_out, contradicted, doubtful
from mailfilter.teach.sharing.pooling import share
from mailfilter.teach.user_actions import Act, UserAction, origin_of
from mailfilter.tuning import on_judging_thread, on_learning_thread, release_free_memory

LAYER_SNAPSHOT_AFTER = 5
TELLING_TEST = 20  # Messages of each label.

_DOUBTED = {Label.SPAM: Origin.DOUBTED_REPORT, Label.HAM: Origin.DOUBTED_RESCUE}

logger = logging.getLogger(__name__)


class Learned(NamedTuple):
    origins: dict[str, Origin]  # By key, for the actions that are lessons.
    news: int  # How many lessons said something new.

    @property
    def may_be_slip(self) -> bool:
        return sum(origin.is_doubted for origin in self.origins.values()) > FEW


@contextmanager
def teaching(engine: Engine, actions: Sequence[UserAction], teacher: str, model: str) -> Iterator[Learned]:
    """Log the lessons in a transaction, which the caller uses for its own records. They count once it ends."""
    if not actions:  # The usual case for new mail, which must not wait for a recount of a layer's votes.
        with engine.store.transaction():
            yield Learned({}, 0)
        return
    lessons = _lessons_from(engine, actions, teacher, model)
    if found := [each for each in lessons.values() if each.origin is Origin.FOUND and each.label is not Label.SENT]:
        unread = {action.extract.key for action in actions if action.act is Act.FOUND_UNREAD}
        for key in on_learning_thread(contradicted, engine, model, found, unread):
            del lessons[key]
        release_free_memory()  # Of the audit's scratch model.
    for label, origin in _DOUBTED.items():
        if batch := [each for each in lessons.values() if each.origin.is_correction and each.label is label]:
            for key in on_judging_thread(doubtful, engine, model, batch):
                lessons[key].origin = origin
    with changing(engine, model, lessons):
        learned = Learned({key: each.origin for key, each in lessons.items()}, record(engine, lessons.values(), model))
        yield learned
    if learned.may_be_slip:
        logger.warning("%s: these moves may be a slip: see `mailfilter questions`", teacher)


def _lessons_from(engine: Engine, actions: Sequence[UserAction], teacher: str, model: str) -> dict[str, Lesson]:
    """By key, before the audit."""
    standing = engine.store.lessons.find(model, [action.extract.key for action in actions])
    taught_as = {key: each.label for key, each in standing.items() if each.origin != Origin.DOUBTED_FOUND}
    if is_layer(model):  # A layer has no model of words, so an example matters only if it is a correction.
        actions = as_judged(engine, actions, model)
    silent = [action for action in actions if action.is_silence and taught_as.get(action.extract.key) != action.label]
    unconfirmed = {
        action.extract.key
        for action, judgement in zip(silent, _judged(engine, silent, model), strict=True)
        if not _confirms(action, judgement)
    }
    return {
        action.extract.key: Lesson(action.extract, action.label, origin, action.folder, teacher=teacher)
        for action in actions
        if not (action.is_silence and action.extract.key in unconfirmed)
        and (origin := origin_of(action, taught_as.get(action.extract.key)))
    }


def teach(engine: Engine, actions: Sequence[UserAction], teacher: str, model: str) -> Learned:
    """For a caller that has no records of its own to write."""
    with teaching(engine, actions, teacher, model) as learned:
        return learned


def record(engine: Engine, lessons: Iterable[Lesson | PackedLesson], model: str = DEFAULT_MODEL) -> int:
    """Log lessons that need no audit, and return how many were news. Models follow at their next `refresh`."""
    return engine.store.lessons.add(
        model, (PackedLesson.of(each) if isinstance(each, Lesson) else each for each in lessons)
    )


@contextmanager
def changing(engine: Engine, model: str, keys: Collection[str] | None = None) -> Iterator[None]:
    """A transaction that changes the lessons with these `keys`, or any. A layer then passes them on to its model."""
    with engine.changing(model):
        yield
    if is_layer(model):
        share(engine, model, keys)


def maintain(engine: Engine, model: str = DEFAULT_MODEL) -> None:
    """Settle doubts, age out old lessons, save a snapshot and note the self-test. Not inside a transaction."""
    store = engine.store
    settle_doubts(engine, model)
    aged = store.lessons.age_out(model, store.clock.observe() - store.settings.lesson_days * DAY)
    if is_layer(model):
        share(engine, model)
    engine.save(model, after=1 if aged else LAYER_SNAPSHOT_AFTER if is_layer(model) else SNAPSHOT_AFTER)
    if not is_layer(model) and (test := engine.self_test(model)) and min(test.ham, test.spam) >= TELLING_TEST:
        note_test(store.database, model, 100 * test.caught // test.spam, 100 * test.junked // test.ham)


def settle_doubts(engine: Engine, model: str) -> None:
    if agreed := borne_out(engine.store.database, model):
        believe(engine, model, agreed)


def as_judged(engine: Engine, actions: Sequence[UserAction], model: str) -> list[UserAction]:
    """Note on each example whether the filter now takes it for spam. One that it has wrong becomes a correction."""
    examples = [action for action in actions if action.act is Act.SORTED and action.was_spam is None]
    was_spam = {
        action.extract.key: judgement.verdict is Verdict.SPAM
        for action, judgement in zip(examples, _judged(engine, examples, model), strict=True)
        if not judgement.reason.is_unscored
    }
    return [action._replace(was_spam=was_spam.get(action.extract.key, action.was_spam)) for action in actions]


def _judged(engine: Engine, actions: Sequence[UserAction], model: str) -> list[Judgement]:
    return on_judging_thread(engine.judge_extracts, [action.extract for action in actions], model) if actions else []


def believe(engine: Engine, model: str, keys: Sequence[str]) -> None:
    """Let doubted lessons count for all mail."""
    with changing(engine, model, keys):
        doubted = engine.store.lessons.find(model, keys).values()
        record(engine, [each._replace(origin=Origin.TRAINED.value) for each in doubted], model)


def is_covered(teaching: Teaching, since: float) -> bool:
    """Whether `undo --since` reaches it. The first start's lessons are spared, as nothing would teach them again."""
    return teaching.taught_at >= since and teaching.origin != Origin.FOUND


def take_back(engine: Engine, model: str, lessons: Sequence[Taught], since: float) -> int:
    """Take lessons back. Those that they replaced count again unless `since` covers them; returns how many do."""
    log = engine.store.lessons
    earlier = {each.key: [old for old in each.earlier if not is_covered(old, since)] for each in lessons}
    with changing(engine, model, [each.key for each in lessons]):
        replacing = log.find(model, [key for key in earlier if earlier[key]])
        log.take_back(model, [each.key for each in lessons])
        while oldest := [
            each._replace(**earlier[key].pop()._asdict()) for key, each in replacing.items() if earlier[key]
        ]:
            log.add(model, oldest)
    maintain(engine, model)
    return len(replacing)


def _confirms(action: UserAction, judgement: Judgement) -> bool:
    """Whether the filter already leans to this label. People open spam, and delete good mail unread."""
    leans_to_spam = judgement.log_odds > 0 and not judgement.reason.is_unscored
    if action.label is Label.HAM:
        return not leans_to_spam
    if action.act is Act.LEFT:  # Another filter junked it, and we saw nothing good in it when it came.
        return True
    # A good newsletter may lean by one passage alone. Learned whole, it would taint all mail in its language.
    is_by_passage = is_bulk(action.extract) and judgement.extract is not None and judgement.extract.passage
    return judgement.is_stranger and leans_to_spam and not is_by_passage
