"""One model or layer in memory, kept in step with its log: the latest snapshot, then the changes since."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from mailfilter.judge.model import REVISION, Layer, Model
from mailfilter.lesson import Change
from mailfilter.store.lessons import MAX_PER_LABEL, LessonLog, PackedLesson
from mailfilter.store.packing import pack_state, unpack_state, unpacked_size
from mailfilter.tuning import release_free_memory

STEP = 256  # Changes applied at a time; judging waits for one step at most.
EMPTY_BYTES, CHANGE_BYTES = 10_000, 2000

L = TypeVar("L", bound=Layer)

logger = logging.getLogger(__name__)


class Replica(Generic[L]):
    def __init__(self, lessons: LessonLog, name: str, kind: type[L]) -> None:
        self._kind = kind
        self._lessons = lessons
        self._name = name
        self._model: L | None = None
        self._horizon = 0
        self._reading = threading.Lock()
        self._following = threading.Lock()
        self.position = 0
        self.unsaved = 0
        self._saved_size = 0

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return EMPTY_BYTES + self._saved_size + CHANGE_BYTES * self.unsaved

    def __enter__(self) -> L:
        """The model, which no lesson changes until the block ends."""
        if self._model is None:
            self.catch_up()
        assert self._model is not None
        self._reading.acquire()
        return self._model

    def __exit__(self, *_: object) -> None:
        self._reading.release()

    def catch_up(self) -> None:
        with self._following:
            if self._model is None or not self._follow(self._model):
                # The old model serves until the new one is whole.
                behind = self.position, self._horizon
                try:
                    while not self._follow(model := self._restore()):
                        pass
                except BaseException:
                    self.position, self._horizon = behind
                    raise
                is_replacing, self._model = self._model is not None, model
                if is_replacing:
                    release_free_memory()

    def save(self) -> None:
        with self._following:
            if self._model is not None and self.unsaved:
                with self._reading:
                    state = self._model.state()
                packed = pack_state(state)
                self._lessons.save_snapshot(self._name, REVISION, self.position, packed)
                self.unsaved, self._saved_size = 0, unpacked_size(packed)
                release_free_memory()

    def _restore(self) -> L:
        self._horizon = self._lessons.extent(self._name).horizon
        self.position = self.unsaved = self._saved_size = 0
        if snapshot := self._lessons.snapshot(self._name, REVISION):
            if state := unpack_state(snapshot[1]):
                self.position, self._saved_size = snapshot[0], unpacked_size(snapshot[1])
                return self._kind(state)
            logger.warning("the snapshot of model %r is damaged: rebuilding it from its lessons", self._name)
        return self._kind()

    def _follow(self, model: L) -> bool:
        """Apply the log to its end. False if some of the changes that this model needs are no longer there."""
        head = self._lessons.extent(self._name).head
        while self.position < head:
            until = min(head, self.position + STEP)
            changes = self._lessons.changes(self._name, self.position, until)
            horizon = self._lessons.extent(self._name).horizon
            if horizon != self._horizon and horizon > self.position:
                return False
            with self._reading:
                model.apply(changes)
            self.position = until
            self.unsaved += len(changes)
        return True


class Rehearsal:
    """Learns lessons before they are logged, so that `train` reads and learns at once, yet logs all or nothing."""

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
