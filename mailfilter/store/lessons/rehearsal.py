"""Learns lessons before they are logged, so that `train` can read and learn at once and still log all in one go."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mailfilter.judge.model import REVISION, Model
from mailfilter.lesson import Change
from mailfilter.store.lessons import MAX_PER_LABEL, LessonLog, PackedLesson
from mailfilter.store.lessons.replica import Replica
from mailfilter.store.packing import pack_state


class Rehearsal:
    def __init__(self, lessons: LessonLog, name: str) -> None:
        self._lessons = lessons
        self._name = name
        self._replica = Replica(lessons, name, Model)  # Of its own: nobody judges with it.
        self._count = 0

    def learn(self, pile: Sequence[PackedLesson]) -> None:
        """In the order in which they will be logged."""
        if self._count > MAX_PER_LABEL:  # Some would age out on the way in.
            return
        standing = self._lessons.find(self._name, [lesson.key for lesson in pile])
        new = [lesson.unpack() for lesson in pile if lesson.key not in standing]
        with self._replica as model:
            first = self._replica.position + self._count + 1
            model.apply([Change(number, lesson) for number, lesson in enumerate(new, first)])
        self._count += len(new)

    @contextmanager
    def logging(self) -> Iterator[None]:
        """In a transaction. If the log then gains just what was rehearsed, the rehearsed model is its snapshot."""
        self._lessons.lock(self._name)
        before = self._lessons.extent(self._name).head, sum(self._lessons.counts(self._name).values())
        yield
        after = self._lessons.extent(self._name).head, sum(self._lessons.counts(self._name).values())
        if (
            self._count
            and before[0] == self._replica.position
            and after == tuple(each + self._count for each in before)
        ):
            with self._replica as model:
                self._lessons.save_snapshot(self._name, REVISION, after[0], pack_state(model.state()))
