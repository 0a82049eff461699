"""The order in which mail is judged and taught."""

import random
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from mailfilter.errors import UsageError
from mailfilter.evaluation.corpus import Corpus, Example
from mailfilter.evaluation.methods import Answer, Method
from mailfilter.lesson import Label, Lesson, Origin

STEP = 500  # Messages held in memory at a time.
FIRST_BATCH = 200  # What the daemon finds at its first start, when a habit is played.
KEPT_DELAY = 100  # Messages that arrive before mail that was left alone counts as kept.


class Habit(NamedTuple):
    """How a user deals with the filter's mistakes."""

    reports_every: int  # Of the spam that was missed: 1 for all, 2 for half, 0 for none.
    opens_spam: bool  # What is not reported then stays, as good mail does.


HABITS = {
    "realistic": Habit(1, opens_spam=False),
    "half": Habit(2, opens_spam=True),
    "silent": Habit(0, opens_spam=True),
    "deleting": Habit(0, opens_spam=False),
}


class Outcome(NamedTuple):
    name: str
    label: str
    answer: Answer

    def line(self, *, sorting: bool) -> str:
        """A results line in the TREC spam track's format."""
        answer = self.answer
        decision = answer.decision if sorting else Label.SPAM if answer.acted else Label.HAM
        line = f"{_field(self.name)} judge={_field(self.label)} class={_field(decision)} score={answer.score!r}"
        return f"{line} filed={'yes' if answer.acted else 'no'}" if sorting else line


def _field(text: str) -> str:
    return re.sub(r"[\s\0-\x1f\udc80-\udcff]", lambda odd: quote(odd[0], errors="surrogateescape"), text)


def replay(corpus: Corpus, method: Method, *, batch: int = 1, habit: Habit | None = None) -> Iterator[Outcome]:
    """Judge each batch, then teach all of it, or what the daemon would learn from a user with that habit."""
    sorting = corpus.is_of_folders
    kept: deque[tuple[int, Example]] = deque()  # Each with the position from which it counts.
    position = missed = 0
    for examples in _slices(corpus.examples, batch):
        due: list[tuple[Example, Origin]] = []
        for example, outcome in zip(examples, _judge(corpus, method, examples), strict=True):
            yield outcome
            position += 1
            missed += outcome.label == Label.SPAM and not outcome.answer.acted
            origin = _origin(habit, outcome, position, missed, sorting=sorting) if habit else Origin.TRAINED
            if origin is Origin.KEPT:
                kept.append((position + KEPT_DELAY, example))
            elif origin is not None:
                due.append((example, origin))
            while kept and kept[0][0] <= position:
                due.append((kept.popleft()[1], Origin.KEPT))
        _teach(corpus, method, due, sorting=sorting)


def _origin(habit: Habit, outcome: Outcome, position: int, missed: int, *, sorting: bool) -> Origin | None:
    """How the daemon would come to learn this message."""
    if position <= FIRST_BATCH:
        return Origin.FOUND
    if outcome.answer.acted and outcome.answer.decision == outcome.label:
        return None  # Its own move.
    if sorting:
        return Origin.FILED
    if outcome.label == Label.SPAM:
        if habit.reports_every and missed % habit.reports_every == 0:
            return Origin.REPORTED
        return Origin.KEPT if habit.opens_spam else None
    if outcome.answer.acted:
        return Origin.RESCUED if habit.reports_every else None
    return Origin.KEPT


def hold_out(corpus: Corpus, method: Method, fraction: float, seed: int) -> Iterator[Outcome]:
    """Set aside a random share of each label, teach the rest, and judge that share."""
    chance = random.Random(seed)
    by_label: defaultdict[str, list[Example]] = defaultdict(list)
    for example in corpus.examples:
        by_label[example.label].append(example)
    held: set[Example] = set()
    for examples in by_label.values():
        count = min(max(round(fraction * len(examples)), 1), len(examples) - 1)
        held.update(chance.sample(examples, count))
    if not held:
        raise UsageError("--holdout needs at least two messages with the same label")
    taught = [(example, Origin.TRAINED) for example in corpus.examples if example not in held]
    chance.shuffle(taught)
    _teach(corpus, method, taught, sorting=corpus.is_of_folders)
    yield from _judge(corpus, method, [example for example in corpus.examples if example in held])


def _judge(corpus: Corpus, method: Method, examples: Sequence[Example]) -> Iterator[Outcome]:
    for some in _slices(examples, STEP):
        answers = method.judge([corpus.extract(example) for example in some])
        yield from (Outcome(example.name, example.label, answer) for example, answer in zip(some, answers, strict=True))


def _teach(corpus: Corpus, method: Method, due: Sequence[tuple[Example, Origin]], *, sorting: bool) -> None:
    def lesson(example: Example, origin: Origin) -> Lesson:
        if sorting:
            return Lesson(corpus.extract(example), Label.HAM, origin, example.label)
        return Lesson(corpus.extract(example), Label.HAM if origin is Origin.KEPT else Label(example.label), origin)

    for start in range(0, len(due), STEP):
        method.teach([lesson(*taught) for taught in due[start : start + STEP]])


def _slices(examples: Sequence[Example], size: int) -> Iterator[Sequence[Example]]:
    return (examples[start : start + size] for start in range(0, len(examples), size))
