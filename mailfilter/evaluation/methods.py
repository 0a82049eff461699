"""The filters that can be measured. Each starts empty and keeps nothing."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from mailfilter.config.sections import StoreSettings
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.judge import Judgement, Policy, Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract
from mailfilter.store import open_store
from mailfilter.store.clock import DAY
from mailfilter.store.lessons import IS_DOUBTED
from mailfilter.teach.door import maintain, settle_doubts, teach
from mailfilter.teach.user_actions import Act, UserAction
from mailfilter.textbook import Classifier, Fisher, NaiveBayes

METHODS = ("default", "classic", "fisher")
NO_GUESS = "-"
MAINTAIN_AFTER = 10_000  # Lessons. The daemon ages lessons out on a timer.

# The settings of the classic worked example.
CLASSIC_THRESHOLD = 3.0
FISHER_MINIMUM = 0.75


class Answer(NamedTuple):
    decision: str  # A verdict, or the best guess of a folder.
    score: float  # The log-odds of spam, or the confidence in the folder.
    acted: bool  # Junked, or filed.
    is_trained: bool = True


class Method(Protocol):
    def judge(self, extracts: Sequence[Extract]) -> list[Answer]: ...
    def teach(self, actions: Sequence[UserAction]) -> None: ...


@contextmanager
def scratch_method(name: str, policy: Policy, *, sorting: bool) -> Iterator[Method]:
    if name == "classic":
        yield Textbook(NaiveBayes(thresholds={Label.SPAM: CLASSIC_THRESHOLD}), policy, sorting=sorting)
    elif name == "fisher":
        yield Textbook(Fisher(minimums={Label.SPAM: FISHER_MINIMUM}), policy, sorting=sorting)
    else:
        with (
            tempfile.TemporaryDirectory(prefix="mailfilter-") as folder,
            closing(open_store(Path(folder), StoreSettings())) as store,
        ):
            for pragma in ("journal_mode=MEMORY", "synchronous=OFF", "locking_mode=EXCLUSIVE"):
                store.database.query(f"PRAGMA {pragma}")  # Nothing here need outlive a crash.
            yield Daemonlike(Engine(store, policy), sorting=sorting)


class Daemonlike:
    """The engine, driven as the daemon drives it."""

    def __init__(self, engine: Engine, *, sorting: bool) -> None:
        self._engine = engine
        self._answer = _folder_answer if sorting else _spam_answer
        self._unmaintained = 0

    def judge(self, extracts: Sequence[Extract]) -> list[Answer]:
        return [self._answer(judgement) for judgement in self._engine.judge_extracts(extracts)]

    def teach(self, actions: Sequence[UserAction]) -> None:
        learned = teach(self._engine, actions, "evaluate", DEFAULT_MODEL)
        if any(origin.is_doubted for origin in learned.origins.values()):
            # In life mistakes lie hours apart, and the audit would take a replay's for one slip.
            self._engine.store.database.query(f"UPDATE lessons SET taught_at = taught_at - {DAY} WHERE {IS_DOUBTED}")
            settle_doubts(self._engine, DEFAULT_MODEL)
        self._unmaintained += learned.news
        if self._unmaintained >= MAINTAIN_AFTER:
            maintain(self._engine)
            self._unmaintained = 0


def _spam_answer(judgement: Judgement) -> Answer:
    verdict = judgement.verdict
    return Answer(verdict.value, float(judgement.log_odds), verdict is Verdict.SPAM, not judgement.reason.is_unscored)


def _folder_answer(judgement: Judgement) -> Answer:
    if guess := judgement.guess:
        return Answer(guess.folder, float(guess.confidence), judgement.folder is not None)
    return Answer(judgement.folder, 1.0, True) if judgement.folder else Answer(NO_GUESS, 0.0, False)


class Textbook:
    """A textbook classifier, given the same decoded headers and text as the engine."""

    def __init__(self, classifier: Classifier, policy: Policy, *, sorting: bool) -> None:
        self._classifier = classifier
        self._precision = policy.settings.sort_precision
        self._sorting = sorting

    def judge(self, extracts: Sequence[Extract]) -> list[Answer]:
        answer = self._folder_answer if self._sorting else self._spam_answer
        return [answer(_text(extract)) for extract in extracts]

    def teach(self, actions: Sequence[UserAction]) -> None:
        """It has no way to weigh mail that was deleted, or that it junked itself."""
        for action in actions:
            if action.act not in (Act.DELETED, Act.JUNKED) and (
                label := action.folder if self._sorting else action.label.value
            ):
                self._classifier.train(_text(action.extract), label)

    def _spam_answer(self, text: str) -> Answer:
        logs = self._classifier.log_scores(text)
        if len(logs) < 2:
            return Answer(Verdict.UNSURE.value, 0.0, acted=False, is_trained=False)
        decision = self._classifier.classify(text) or Verdict.UNSURE.value
        return Answer(decision, logs[Label.SPAM] - logs[Label.HAM], decision == Label.SPAM)

    def _folder_answer(self, text: str) -> Answer:
        logs = self._classifier.log_scores(text)
        if not logs:
            return Answer(NO_GUESS, 0.0, False)
        best = max(logs, key=logs.__getitem__)
        share = 1 / sum(math.exp(log - logs[best]) for log in logs.values())
        return Answer(best, share, share >= self._precision)


def _text(extract: Extract) -> str:
    return "\n".join([*extract.headers.values(), extract.subject, extract.text, extract.links, extract.attachments])
