"""Gathers the spam that one teacher has lately taught, and puts it to the guard's test as one heap.

Someone who junks much good mail at once has slipped, is restoring a backup, or is clearing out. Such a move may reach
us in pieces, so each piece tests the whole again, and the answer holds for the earlier pieces too.
"""

import time
from collections.abc import Container, Sequence
from itertools import islice
from typing import NamedTuple

from mailfilter.judge import MIN_SPAM
from mailfilter.lesson import Label, Origin
from mailfilter.mail.extract import Extract
from mailfilter.store import Store
from mailfilter.store.held import HeldLessons
from mailfilter.store.layer_names import model_in
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.lessons.queries import Taught, spam_taught_by
from mailfilter.store.packing import unpack_extract
from mailfilter.teach.heap_test import ranks_among_good, would_junk_good_mail
from mailfilter.tuning import on_learning_thread

HEAP_SECONDS = 600
FEW = 10  # So many are believed: the model itself is slow to take a lesson that contradicts all that it knows.
ORDINARY = 0.75  # A rank among good mail. On three corpora, at most one spam in a hundred is below it.
SAMPLED_HEAP, SAMPLED_HAM, SAMPLED_SPAM = 200, 400, 100


class Heap(NamedTuple):
    learned: Sequence[Taught] = ()  # Its earlier pieces, in the log.
    held: Sequence[PackedLesson] = ()  # And those that were held.
    is_harmful: bool = False
    plain_spam: Container[str] = ()  # The keys of those that look more like spam than any good mail does.

    def withholds(self, key: str) -> bool:
        return self.is_harmful and key not in self.plain_spam


def examine(store: Store, model: str, teacher: str, accused: Sequence[PackedLesson]) -> Heap:
    if not accused:
        return Heap()
    log, since = store.lessons, time.time() - HEAP_SECONDS
    learned = [
        each
        for each in spam_taught_by(store.database, model, teacher, since)
        if not Origin(each.teaching.origin).is_inferred
    ]
    held = [each for each in HeldLessons(store.database).of(model, since) if each.teacher == teacher]
    unlearned = {each.key: each for each in [*held, *accused]}
    keys = unlearned.keys() | {each.key for each in learned}
    if len(keys) <= FEW:
        return Heap(learned, held, is_harmful=bool(held))
    sampled = sorted(keys)[:SAMPLED_HEAP]
    standing = log.find(model, sampled)
    heap = [unpack_extract(each.extract) for key in sampled if (each := unlearned.get(key) or standing.get(key))]

    logs = dict.fromkeys([model, model_in(model)])

    def others(label: Label, count: int) -> list[Extract]:
        """A layer's own, filled up from its model's."""
        sampled = (each for name in logs for each in log.sample(name, label, count + len(keys)))
        lessons = {each.key: each for each in sampled if each.key not in keys}
        return [unpack_extract(each.extract) for each in islice(lessons.values(), count)]

    if len(good := others(Label.HAM, SAMPLED_HAM)) < FEW:  # The heap may be all the good mail that there was.
        return Heap(learned, held, sum(each.label == Label.HAM for each in standing.values()) > FEW)
    spam = others(Label.SPAM, SAMPLED_SPAM)
    ranks = on_learning_thread(ranks_among_good, heap, good, spam) if len(spam) >= MIN_SPAM else {}
    # One week's threads can be told from the other good mail, but to learn them as spam still ruins the model.
    is_ordinary = sum(rank < ORDINARY for rank in ranks.values()) > FEW
    is_harmful = is_ordinary or on_learning_thread(would_junk_good_mail, heap, good, spam)
    return Heap(learned, held, is_harmful, {key for key, rank in ranks.items() if rank == 1})
