"""Teaching in bulk, from examples that the user has sorted."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from mailfilter.engine import Engine
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import Extract
from mailfilter.store.held import HeldLessons
from mailfilter.store.layer_names import is_layer, model_in
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.lessons.rehearsal import Rehearsal
from mailfilter.teach.door import as_judged
from mailfilter.teach.sharing.pooling import pooled
from mailfilter.teach.user_actions import Act, Deed, origin_of

MIXED_AT_ONCE = 1000
SPOOL_BYTES = 16 << 20  # More than this waits on disk.
MAX_CORRECTIONS = 5  # Someone who teaches no more than this is correcting mistakes.


def example(extract: Extract, label: Label, folder: str | None) -> PackedLesson:
    """Needs no store, so that workers can make them."""
    return PackedLesson.of(Lesson(extract, label, Origin.TRAINED, folder, teacher="train"))


class Trained(NamedTuple):
    read: Counter[str]  # By label.
    learned: int
    in_both: int  # Given as spam and as good mail. Those count as good, the safer mistake.


def train(engine: Engine, model: str, batches: Iterable[list[PackedLesson]]) -> Trained:
    """Nothing is logged until all has been read, and then in one transaction: half of it could be one-sided."""
    read: Counter[str] = Counter()
    good: set[str] = set()
    spam: set[str] = set()
    rehearsal = Rehearsal(engine.store.lessons, model)
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        pile_count = 0
        for pile in _piles(batches):
            read.update(lesson.label for lesson in pile)
            unseen = {lesson.key: lesson for lesson in pile if lesson.key not in good and lesson.key not in spam}
            for lesson in pile:
                (spam if lesson.label == Label.SPAM else good).add(lesson.key)
            if read.total() <= MAX_CORRECTIONS or is_layer(model):
                pile = _as_corrections(engine, model, pile)
            elif read.total() >= MIXED_AT_ONCE and good.isdisjoint(spam):
                rehearsal.learn(list(unseen.values()))
            pickle.dump(pile, spool)
            pile_count += 1
        spool.seek(0)
        learned, held = 0, HeldLessons(engine.store.database)
        held_keys = {lesson.key for lesson in held.of(model)}
        with engine.changing(model), rehearsal.logging() if good.isdisjoint(spam) else nullcontext():
            for _ in range(pile_count):
                lessons = [each for each in pickle.load(spool) if each.label != Label.SPAM or each.key not in good]
                held.remove(model, held_keys.intersection(each.key for each in lessons))
                learned += engine.teach(lessons, model)
    engine.maintain(model)
    return Trained(read, learned, len(good & spam))


def train_users(engine: Engine, by_log: dict[str, list[Lesson]]) -> Trained:
    """Many layers at once. Their model learns from all in one go, which spares it a rebuild for each."""
    learned = 0
    for model in {model_in(log) for log in by_log}:
        logs, unpooled = [log for log in by_log if model_in(log) == model], []
        with engine.changing(model):
            for log in logs:
                lessons = list(map(PackedLesson.of, by_log[log]))
                known = engine.store.lessons.find(log, [each.key for each in lessons])
                unpooled += [each for each in lessons if is_layer(log) and each.key not in known]
                learned += engine.teach(lessons, log)
            engine.teach(sorted(pooled(unpooled), key=lambda each: each.key), model)
        for log in dict.fromkeys([*logs, model]):
            engine.maintain(log)
    return Trained(Counter(each.label.value for some in by_log.values() for each in some), learned, in_both=0)


def _piles(batches: Iterable[list[PackedLesson]]) -> Iterator[list[PackedLesson]]:
    """Each is shuffled, since keys are hashes."""
    lessons = chain.from_iterable(batches)
    while pile := sorted(islice(lessons, MIXED_AT_ONCE), key=lambda lesson: lesson.key):
        yield pile


def _as_corrections(engine: Engine, model: str, pile: list[PackedLesson]) -> list[PackedLesson]:
    examples = [Deed(lesson.extract, lesson.label, Act.SORTED) for lesson in map(PackedLesson.unpack, pile)]
    judged = zip(pile, as_judged(engine, examples, model), strict=True)
    return [lesson._replace(origin=str(origin_of(deed))) for lesson, deed in judged]
