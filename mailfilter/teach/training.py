"""Teaching in bulk, from examples that the user has sorted."""

import pickle
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from mailfilter.engine import Engine
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import Extract
from mailfilter.store.layer_names import is_layer, model_in
from mailfilter.store.lessons import BATCH, PackedLesson, shuffled_batches
from mailfilter.store.lessons.replica import Rehearsal
from mailfilter.teach.audit import contradicted
from mailfilter.teach.door import as_judged, maintain, record
from mailfilter.teach.sharing.pooling import share_all
from mailfilter.teach.user_actions import Act, UserAction, origin_of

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
    """All or nothing, since a part of the mail could have just one label."""
    read: Counter[str] = Counter()
    good: set[str] = set()
    spam: set[str] = set()
    rehearsal = Rehearsal(engine.store.lessons, model)
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        pile_count = 0
        for pile in shuffled_batches(chain.from_iterable(batches)):
            read.update(lesson.label for lesson in pile)
            unseen = {lesson.key: lesson for lesson in pile if lesson.key not in good and lesson.key not in spam}
            for lesson in pile:
                (spam if lesson.label == Label.SPAM else good).add(lesson.key)
            if read.total() <= MAX_CORRECTIONS or is_layer(model):
                pile = _as_corrections(engine, model, pile)
            elif read.total() >= BATCH and good.isdisjoint(spam):
                rehearsal.learn(list(unseen.values()))
            pickle.dump(pile, spool)
            pile_count += 1
        spool.seek(0)
        lessons = (each for _ in range(pile_count) for each in pickle.load(spool))
        with engine.changing(model), rehearsal.logging() if good.isdisjoint(spam) else nullcontext():
            learned = record(
                engine, (each for each in lessons if each.label != Label.SPAM or each.key not in good), model
            )
    maintain(engine, model)
    return Trained(read, learned, len(good & spam))


def train_users(engine: Engine, by_log: dict[str, list[Lesson]]) -> Trained:
    """From mail that was found in many users' folders. It is audited as one, since few have enough of both kinds."""
    for model in {model_in(log) for log in by_log}:
        logs = [log for log in by_log if model_in(log) == model]
        wrong = contradicted(engine, model, [each for log in logs for each in by_log[log]])
        by_log |= {log: [each for each in by_log[log] if each.extract.key not in wrong] for log in logs}
    with engine.store.transaction():
        learned = sum(record(engine, lessons, log) for log, lessons in by_log.items())
    share_all(engine, by_log)
    for log in dict.fromkeys([*by_log, *map(model_in, by_log)]):
        maintain(engine, log)
    return Trained(Counter(each.label.value for some in by_log.values() for each in some), learned, in_both=0)


def _as_corrections(engine: Engine, model: str, pile: list[PackedLesson]) -> list[PackedLesson]:
    examples = [UserAction(lesson.extract, lesson.label, Act.SORTED) for lesson in map(PackedLesson.unpack, pile)]
    judged = zip(pile, as_judged(engine, examples, model), strict=True)
    return [lesson._replace(origin=str(origin_of(action))) for lesson, action in judged]
