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
from mailfilter.lesson import Label
from mailfilter.teach.user_actions import Act, UserAction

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


class _Doing(NamedTuple):
    """An action whose message is still on disk."""

    example: Example
    label: Label
    act: Act
    was_spam: bool | None = None


def replay(corpus: Corpus, method: Method, *, batch: int = 1, habit: Habit | None = None) -> Iterator[Outcome]:
    """Judge each batch, then teach all of it, or tell the door what a user with that habit did with it."""
    first = corpus.examples[:FIRST_BATCH] if habit else []
    yield from _judge(corpus, method, first)
    _teach(corpus, method, [_given(corpus, example, Act.FOUND) for example in first])
    settling: deque[tuple[int, _Doing]] = deque()  # Each with the position from which it counts.
    position = missed = 0
    for examples in _slices(corpus.examples[len(first) :], batch):
        due = []
        for example, outcome in zip(examples, _judge(corpus, method, examples), strict=True):
            yield outcome
            position += 1
            missed += outcome.label == Label.SPAM and not outcome.answer.acted
            if habit is None:
                due.append(_given(corpus, example, Act.SORTED))
            elif corpus.is_of_folders:
                if not (outcome.answer.acted and outcome.answer.decision == outcome.label):
                    due.append(_given(corpus, example, Act.MOVED))
            elif (doing := _by_habit(habit, example, outcome.answer.acted, missed)).act in (Act.LEFT, Act.JUNKED):
                settling.append((position + KEPT_DELAY, doing))
            else:
                due.append(doing)
            while settling and settling[0][0] <= position:
                due.append(settling.popleft()[1])
        _teach(corpus, method, due)


def _given(corpus: Corpus, example: Example, act: Act) -> _Doing:
    return _Doing(example, Label.HAM if corpus.is_of_folders else Label(example.label), act)


def _by_habit(habit: Habit, example: Example, was_junked: bool, missed: int) -> _Doing:
    if was_junked:
        is_rescued = example.label == Label.HAM and habit.reports_every
        return _Doing(example, Label.HAM, Act.MOVED, True) if is_rescued else _Doing(example, Label.SPAM, Act.JUNKED)
    if example.label == Label.SPAM and habit.reports_every and missed % habit.reports_every == 0:
        return _Doing(example, Label.SPAM, Act.MOVED, False)
    if example.label == Label.SPAM and not habit.opens_spam:
        return _Doing(example, Label.SPAM, Act.DELETED)
    return _Doing(example, Label.HAM, Act.LEFT)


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
    taught = [_given(corpus, example, Act.SORTED) for example in corpus.examples if example not in held]
    chance.shuffle(taught)
    _teach(corpus, method, taught)
    yield from _judge(corpus, method, [example for example in corpus.examples if example in held])


def _judge(corpus: Corpus, method: Method, examples: Sequence[Example]) -> Iterator[Outcome]:
    for some in _slices(examples, STEP):
        answers = method.judge([corpus.extract(example) for example in some])
        yield from (Outcome(example.name, example.label, answer) for example, answer in zip(some, answers, strict=True))


def _teach(corpus: Corpus, method: Method, due: Sequence[_Doing]) -> None:
    def action(example: Example, label: Label, act: Act, was_spam: bool | None) -> UserAction:
        return UserAction(
            corpus.extract(example), label, act, example.label if corpus.is_of_folders else None, was_spam
        )

    for start in range(0, len(due), STEP):
        method.teach([action(*doing) for doing in due[start : start + STEP]])


def _slices(examples: Sequence[Example], size: int) -> Iterator[Sequence[Example]]:
    return (examples[start : start + size] for start in range(0, len(examples), size))
