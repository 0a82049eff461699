"""Tests a heap of new spam lessons: could a model catch them without junking known good mail?

This compares ranks, so it holds for a model of any age, and for one that has met no spam yet.
"""

from collections.abc import Sequence

import numpy as np

from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import Extract
from mailfilter.spam.weights import Weights

CAUGHT = 0.75  # Of the heap.
# On four corpora, real spam costs under 5% of good mail, or 9% if a tenth of that was opened spam. A slice of good
# mail costs 13 to 80%, even if half of the heap is spam.
TOLERATED = 0.11


def would_junk_good_mail(heap: Sequence[Extract], good: Sequence[Extract], spam: Sequence[Extract]) -> bool:
    """Scratch models learn half of the heap and of the good mail, and are tried on the other half."""
    junked = 0
    for taught, tried in (0, 1), (1, 0):
        lessons = [Lesson(each, Label.SPAM) for each in [*spam, *heap[taught::2]]]
        lessons += [Lesson(each, Label.HAM) for each in good[taught::2]]
        lessons.sort(key=lambda lesson: lesson.extract.key)  # Keys are hashes.
        model = Weights()
        model.apply([Change(number, lesson) for number, lesson in enumerate(lessons)])
        heap_scores, good_scores = (
            np.array([reading.margin for reading in model.read(side[tried::2])]) for side in (heap, good)
        )
        junked += int((good_scores >= np.quantile(heap_scores, 1 - CAUGHT)).sum())
    return junked > TOLERATED * len(good)


def ranks_among_good(heap: Sequence[Extract], good: Sequence[Extract], spam: Sequence[Extract]) -> dict[str, float]:
    """By key, the share of the good mail that looks less like spam, to a model that has not seen the heap."""
    model = Weights()
    model.count(good, is_spam=False)
    model.count(spam, is_spam=True)
    margins = np.array([model.read_as_new([mail], is_spam=False)[0].margin for mail in good])
    return {mail.key: float((margins < each.margin).mean()) for mail, each in zip(heap, model.read(heap), strict=True)}
