"""Each model's log of lessons, and the snapshot that saves replaying it.

A lesson gets a number when it is taught and a second one when it is taken back. Both come from the model's `head`,
whose row lock makes number order and commit order the same. A snapshot deletes the taken-back lessons that it
covers and raises `horizon`; a reader who is behind the horizon must start again from the snapshot.
"""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from mailfilter.lesson import Change, Label, Lesson, Origin
from mailfilter.store.database import Database, Row, placeholders
from mailfilter.store.layer_names import is_layer, model_in, split_name
from mailfilter.store.lessons.order import MIN_RUN, MIN_SHARE, evenly_mixed, has_long_run
from mailfilter.store.lessons.roster import Roster
from mailfilter.store.packing import DAMAGED, pack_extract, unpack_extract
from mailfilter.store.searching import searchable

MAX_PER_LABEL = 50_000
MIN_PER_LABEL = 1000  # Age never takes these, so that a quiet account is not left untrained.
TRIM_EVERY = 10_000  # Changes. With a batch on top, a label stays under the 65,535 that the model can count.
BATCH = 1000
NOTED_FIELDS = 5  # Of a replaced lesson: label, origin, folder, time and teacher.

_LIVE = "FROM lessons WHERE model = ? AND taken_back IS NULL"
IS_DOUBTED = "substr(origin, 1, 7) = 'doubted'"
_LABELS, _ORIGINS = frozenset(Label), frozenset(Origin)

logger = logging.getLogger(__name__)


class PackedLesson(NamedTuple):
    """A lesson as it is stored."""

    key: str
    label: str
    origin: str
    folder: str | None
    taught_at: float
    teacher: str
    words: str  # For searching.
    extract: bytes

    @classmethod
    def of(cls, lesson: Lesson) -> "PackedLesson":
        extract = lesson.extract
        words = searchable(extract.key, extract.sender, extract.subject, extract.sender_name)
        teaching = lesson.label.value, lesson.origin.value, lesson.folder, lesson.taught_at, lesson.teacher
        return cls(extract.key, *teaching, words, pack_extract(extract))

    def unpack(self, earlier: str | None = None) -> Lesson:
        """If any of it is damaged, its extract is DAMAGED. `earlier` is the log's note of what it replaced."""
        if not _is_intact(self.label, self.origin):
            return Lesson(DAMAGED, Label.HAM, Origin.FOUND)
        extract, origin = unpack_extract(self.extract), Origin(self.origin)
        overruled = _overruled(earlier) if earlier and origin.is_doubted else None
        return Lesson(extract, Label(self.label), origin, self.folder, self.taught_at, self.teacher, overruled)


_COLUMNS = ", ".join(PackedLesson._fields)


def shuffled_batches(lessons: Iterable[PackedLesson]) -> Iterator[list[PackedLesson]]:
    """Sorting by key shuffles a batch, since keys are hashes. Lessons for the sorter must keep their order."""
    rest = iter(lessons)
    while batch := list(islice(rest, BATCH)):
        keeps_order = len(batch) <= MIN_RUN or any(lesson.folder for lesson in batch)
        yield batch if keeps_order else sorted(batch, key=lambda lesson: lesson.key)


class Extent(NamedTuple):
    head: int = 0
    horizon: int = 0


class LessonLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def extents(self) -> dict[str, Extent]:
        rows = self._database.query("SELECT name, head, horizon FROM models")
        return {name: Extent(head, horizon) for name, head, horizon in rows}

    def heads(self, models: Sequence[str]) -> dict[str, int]:
        sql = f"SELECT name, head FROM models WHERE name IN ({placeholders(models)})"
        return dict(self._database.query(sql, models)) if models else {}

    def extent(self, model: str) -> Extent:
        rows = self._database.query("SELECT head, horizon FROM models WHERE name = ?", [model])
        return Extent(*rows[0]) if rows else Extent()

    def counts(self, model: str) -> dict[Label, int]:
        """A doubted lesson counts as the one that it replaced."""
        found: Counter[str] = Counter(dict(self._database.query(f"SELECT label, count(*) {_LIVE} GROUP BY 1", [model])))
        for label, earlier in self._database.query(f"SELECT label, earlier {_LIVE} AND {IS_DOUBTED}", [model]):
            found[label] -= 1
            found.update((_overruled(earlier) or ())[:1])
        return {label: found[label] for label in Label}

    def find(self, model: str, keys: Sequence[str]) -> dict[str, PackedLesson]:
        return {row[0]: PackedLesson(*row) for row in self._by_key(_COLUMNS, model, keys)}

    def page(self, model: str, after: int = 0) -> list[tuple[int, PackedLesson]]:
        """The next standing lessons in the log's order, each with its number."""
        sql = f"SELECT number, {_COLUMNS} {_LIVE} AND number > ? ORDER BY number LIMIT {BATCH}"
        return [(row[0], PackedLesson(*row[1:])) for row in self._database.query(sql, [model, after])]

    def latest(self, model: str, count: int) -> list[PackedLesson]:
        rows = self._database.query(f"SELECT {_COLUMNS} {_LIVE} ORDER BY number DESC LIMIT ?", [model, count])
        return [PackedLesson(*row) for row in rows]

    def sample(self, model: str, label: Label, count: int) -> list[PackedLesson]:
        """The lowest keys make a fair sample, since keys are hashes."""
        sql = f"SELECT {_COLUMNS} {_LIVE} AND label || '' = ? AND NOT {IS_DOUBTED} ORDER BY key LIMIT ?"
        return [PackedLesson(*row) for row in self._database.query(sql, [model, label.value, count])]

    def rename_folder(self, model: str, old: str, new: str) -> int:
        rows = self._database.query(f"SELECT {_COLUMNS} {_LIVE} AND folder = ? ORDER BY number", [model, old])
        return self.add(model, (PackedLesson(*row)._replace(folder=new) for row in rows))

    def changes(self, model: str, after: int, until: int) -> list[Change]:
        select = f"number, earlier, {_COLUMNS} FROM lessons WHERE model = ?"
        rows = self._database.query(
            f"SELECT number, {select} AND number > ? AND number <= ? UNION ALL "
            f"SELECT taken_back, {select} AND taken_back > ? AND taken_back <= ?",
            [model, after, until] * 2,
        )
        rows.sort(key=lambda row: row[0])
        changes = [Change(row[1], PackedLesson._make(row[3:]).unpack(row[2]), row[0] != row[1]) for row in rows]
        intact = [change for change in changes if change.lesson.extract is not DAMAGED]
        if len(intact) < len(changes):
            logger.warning("leaving %d damaged lessons out of the model %r", len(changes) - len(intact), model)
        return intact

    def lock(self, model: str) -> None:
        """Until the transaction ends. A layer goes by its model's lock."""
        self._advance(model_in(model), 0)

    def add(self, model: str, lessons: Iterable[PackedLesson]) -> int:
        """Log the lessons that say something new, and return how many did. Of two for one message the last counts."""
        with self._database.transaction():
            news = sum(self._add(model, batch) for batch in shuffled_batches(lessons))
            if news and self._may_have_long_run(model, news):
                self._mix(model)
            return news

    def take_back(self, model: str, keys: Sequence[str]) -> int:
        with self._database.transaction():
            self.lock(model)
            return self._take_back(model, [number for (number,) in self._by_key("number", model, keys)])

    def age_out(self, model: str, taught_before: float) -> int:
        of_label = f"SELECT number {_LIVE} AND label = ?"
        up_to = f"number <= ({of_label} ORDER BY number DESC LIMIT 1 OFFSET ?)"
        sql = f"{of_label} AND ({up_to} OR ({up_to} AND taught_at < ?))"
        taken = 0
        with self._database.transaction():
            self.lock(model)
            for label in Label:
                pile = model, label.value
                old = self._database.query(sql, [*pile, *pile, MAX_PER_LABEL, *pile, MIN_PER_LABEL, taught_before])
                taken += self._take_back(model, [number for (number,) in old])
        return taken

    def _mix(self, model: str) -> None:
        """If the log has a long run of ham or of spam, number its lessons anew. A layer's order is free."""
        if is_layer(model) or not has_long_run(self._numbers(model, Label.HAM), self._numbers(model, Label.SPAM)):
            return
        with self._database.transaction():
            self.start_over(model)
            mixed = evenly_mixed(*(self._numbers(model, label) for label in Label))
            self._database.execute_many(
                "UPDATE lessons SET number = ? WHERE model = ? AND number = ?",
                [(new, model, old) for new, old in enumerate(mixed, self._advance(model, len(mixed)))],
            )

    def erase(self, model: str) -> None:
        with self._database.transaction():
            self.start_over(model)
            for table in ("lessons", "self_tests"):
                self._database.query(f"DELETE FROM {table} WHERE model = ?", [model])
            self._database.query(f"DELETE FROM votes WHERE {'layer' if is_layer(model) else 'model'} = ?", [model])

    def remove_layer(self, layer: str) -> None:
        """Erase it, and its user's address with it."""
        with self._database.transaction():
            self.erase(layer)
            self._database.query("DELETE FROM models WHERE name = ?", [layer])
            Roster(self._database).remove(*split_name(layer))

    def snapshot(self, model: str, revision: int) -> tuple[int, bytes] | None:
        sql = "SELECT position, state FROM snapshots WHERE model = ? AND revision = ?"
        rows = self._database.query(sql, [model, revision])
        return (rows[0][0], rows[0][1]) if rows else None

    def save_snapshot(self, model: str, revision: int, position: int, state: bytes) -> None:
        with self._database.transaction():
            self.lock(model)
            if position < self.extent(model).horizon:
                return
            self._database.query("DELETE FROM snapshots WHERE model = ?", [model])
            self._database.query("INSERT INTO snapshots VALUES (?, ?, ?, ?)", [model, revision, position, state])
            sql = "DELETE FROM lessons WHERE model = ? AND taken_back <= ? RETURNING taken_back"
            if deleted := self._database.query(sql, [model, position]):
                self._database.query("UPDATE models SET horizon = ? WHERE name = ?", [max(deleted)[0], model])

    def start_over(self, model: str) -> None:
        """Make every reader build its model again, from the standing lessons. Inside a transaction."""
        self._advance(model, 1)
        self._database.query("UPDATE models SET horizon = head WHERE name = ?", [model])
        self._database.query("DELETE FROM lessons WHERE model = ? AND taken_back IS NOT NULL", [model])
        self._database.query("DELETE FROM snapshots WHERE model = ?", [model])

    def _may_have_long_run(self, model: str, news: int) -> bool:
        """The search reads the whole log, so it waits until that has grown by the shortest run that matters."""
        head = self.extent(model).head
        [(oldest,)] = self._database.query("SELECT min(number) FROM lessons WHERE model = ?", [model])
        run = max(MIN_RUN, int(MIN_SHARE * (head - oldest)))
        return head // run != (head - news) // run

    def _numbers(self, model: str, label: Label) -> list[int]:
        sql = f"SELECT number {_LIVE} AND label = ? ORDER BY number"
        return [number for (number,) in self._database.query(sql, [model, label.value])]

    def _add(self, model: str, lessons: list[PackedLesson]) -> int:
        self.lock(model)
        news = {lesson.key: lesson for lesson in lessons}
        replaced, earlier = [], {}
        standing = self._by_key("key, number, earlier, label, origin, folder, taught_at, teacher", model, list(news))
        for key, number, its_earlier, label, origin, folder, *taught in standing:
            if not _is_intact(label, origin):
                replaced.append(number)
            elif successor := _successor(news[key], label, Origin(origin), folder):
                replaced.append(number)
                news[key] = successor
                behind = json.loads(its_earlier) if its_earlier and Origin(origin).is_doubted else []
                earlier[key] = json.dumps([label, origin, folder, *taught, *behind])
            else:
                del news[key]
        if not news:
            return 0
        self._take_back(model, replaced)
        first = self._advance(model, len(news))
        rows = [(model, number, earlier.get(each.key), *each) for number, each in enumerate(news.values(), first)]
        values = placeholders(["model", "number", "earlier", *PackedLesson._fields])
        self._database.execute_many(f"INSERT INTO lessons (model, number, earlier, {_COLUMNS}) VALUES ({values})", rows)
        last = first + len(news)
        if last > MAX_PER_LABEL and last // TRIM_EVERY > (first - len(replaced)) // TRIM_EVERY:
            self.age_out(model, 0)
        return len(news)

    def _advance(self, model: str, count: int) -> int:
        """Lock the log, reserve `count` numbers and return the first."""
        shared, address = split_name(model)
        if address:
            self.lock(shared)
            Roster(self._database).note_change(shared, address)
        [(head,)] = self._database.query(
            "INSERT INTO models VALUES (?, ?, 0) ON CONFLICT (name) DO UPDATE SET head = models.head + excluded.head "
            "RETURNING head",
            [model, count],
        )
        return int(head) - count + 1

    def _take_back(self, model: str, numbers: list[int]) -> int:
        if numbers:
            first = self._advance(model, len(numbers))
            self._database.execute_many(
                "UPDATE lessons SET taken_back = ? WHERE model = ? AND number = ?",
                [(position, model, number) for position, number in enumerate(sorted(numbers), first)],
            )
        return len(numbers)

    def _by_key(self, columns: str, model: str, keys: Sequence[str]) -> list[Row]:
        return self._database.query_among(f"SELECT {columns} {_LIVE} AND key IN ({{}})", [model], keys)


def _is_intact(label: str, origin: str) -> bool:
    return label in _LABELS and origin in _ORIGINS


def replaced_lessons(earlier: str | None) -> list[Row]:
    """Newest first, from the log's note. Each doubted lesson is followed by the one that it replaced."""
    fields = json.loads(earlier or "[]")
    return [tuple(fields[start : start + NOTED_FIELDS]) for start in range(0, len(fields), NOTED_FIELDS)]


def _overruled(earlier: str | None) -> tuple[Label, Origin] | None:
    label, origin, *_ = replaced_lessons(earlier)[-1] if earlier else ("", "")
    return (Label(label), Origin(origin)) if _is_intact(label, origin) and not Origin(origin).is_doubted else None


def _successor(new: PackedLesson, label: str, origin: Origin, folder: str | None) -> PackedLesson | None:
    """What replaces a message's standing lesson, if the new one says anything new."""
    new_origin = Origin(new.origin)
    may_overrule = origin.is_inferred or not new_origin.is_inferred
    if new.label != label or origin is Origin.DOUBTED_FOUND:
        return new if may_overrule else None
    is_answer = origin.is_doubted and new_origin in (Origin.TRAINED, origin.believed)
    if new.folder not in (None, folder):
        is_news = folder is None or may_overrule
    else:  # A repeated correction is a later one.
        is_news = is_answer or new_origin.is_correction or (origin.is_inferred and not new_origin.is_inferred)
    # A rescued message stays rescued when it is filed, and keeps its folder when it is rescued again.
    kept = origin.believed if is_answer else origin if origin.is_correction else new_origin
    return new._replace(origin=kept.value, folder=new.folder or folder) if is_news else None
