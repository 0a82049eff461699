"""The models in memory: they judge, and follow their logs. Safe to share between threads.

Lessons reach a log through `teach/door.py`. The models follow it when `refresh` is called, whoever wrote to it.
Judging with a model that is in memory touches no database.
Where a method takes a `model`, the name of a user's layer over one serves too.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mailfilter.engine.replicas import Replicas
from mailfilter.engine.stored_lists import StoredLists
from mailfilter.judge import Judgement, Policy, Reason, Verdict, is_trained
from mailfilter.judge.model import Model
from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract, extract
from mailfilter.spam.clues import Clue, spam_clues, telling_words
from mailfilter.spam.holdout import SelfTest
from mailfilter.spam.scoring import Score
from mailfilter.store import Store
from mailfilter.store.layer_names import is_layer, model_in
from mailfilter.store.sender_lists import SenderLists
from mailfilter.tuning import on_judging_thread, on_learning_thread

DEFAULT_MODEL = "default"
VOCABULARY_LESSONS = 400
SNAPSHOT_AFTER = 100  # Changes. Replaying this many costs about as much as loading a snapshot.
FEW_CHANGES = 20  # More than this are learned on a thread of their own, so that no verdict waits for them.

logger = logging.getLogger(__name__)


class Engine:
    def __init__(self, store: Store, policy: Policy) -> None:
        self.store = store
        self.policy = policy
        self._replicas = Replicas(store)
        self.lists = StoredLists(SenderLists(store.database))

    def judge(
        self,
        message: bytes | Extract,
        model: str = DEFAULT_MODEL,
        policy: Policy | None = None,
        size: int = 0,
        *,
        raising: tuple[type[Exception], ...] = (),
    ) -> Judgement:
        """Mail is unsure after any error that is not in `raising`. Give `size` if `message` is only a part."""
        fallback = DEFAULT_MODEL if is_layer(model) else None
        return self.judge_for(message, [model], policy, size, raising=raising, fallback=fallback)[0]

    def judge_for(
        self,
        message: bytes | Extract,
        layers: Sequence[str],
        policy: Policy | None = None,
        size: int = 0,
        *,
        raising: tuple[type[Exception], ...] = (),
        fallback: str | None = DEFAULT_MODEL,
        score: Score | None = None,  # The default model's, if `scores` has given it.
    ) -> list[Judgement]:
        """A judgement for each recipient's layer, from one reading. `fallback` scores for a model that is untrained."""
        policy = policy or self.policy
        if max(size, 0 if isinstance(message, Extract) else len(message)) > policy.settings.scan_limit_mb << 20:
            return [Judgement(Verdict.UNSURE, Reason.TOO_LARGE)] * len(layers)
        mail, judgements, work = None, [], ""
        scores = {DEFAULT_MODEL: score} if score else {}
        try:
            mail = message if isinstance(message, Extract) else extract(message)
            for name in layers:
                model = model_in(name)
                work = f"judging with the model {model}"
                scorer = self.scorer_for(model, fallback)
                with self._view(name, scorer) as view:
                    if scorer not in scores:
                        [scores[scorer]] = view.spam.scores([mail])
                    judgements.append(self.policy_of(name, policy).decide(view, mail, scores[scorer]))
                self.store.problems.clear(work)
        except raising:
            raise
        except Exception as error:
            if mail is None:
                logger.error("cannot judge a message: %s: %s", type(error).__name__, error)
            else:
                self.store.problems.report(work, error, is_passing=True)
            return [Judgement(Verdict.UNSURE, Reason.ERROR)] * len(layers)
        return judgements

    def scores(self, extracts: Sequence[Extract]) -> list[Score]:
        """By the default model. Several cost less together than one by one."""
        with self._replicas.model(DEFAULT_MODEL) as current:
            return current.spam.scores(extracts)

    def policy_of(self, model: str, policy: Policy | None = None) -> Policy:
        """With the stored lists that apply."""
        return self.lists.applied(policy or self.policy, model)

    def scorer_for(self, model: str, fallback: str | None = DEFAULT_MODEL) -> str:
        """The model that scores for its users."""
        if fallback in (None, model):
            return model
        with self._replicas.model(model) as current:
            return model if is_trained(current) else str(fallback)

    def judge_extracts(
        self, extracts: Sequence[Extract], model: str = DEFAULT_MODEL, policy: Policy | None = None
    ) -> list[Judgement]:
        """Raises StoreError if the model has to be loaded and cannot be."""
        with self._view(model) as current:
            return self.policy_of(model, policy).judge(current, extracts)

    def knows(self, sender: str, model: str = DEFAULT_MODEL) -> bool:
        """Whether the user keeps mail from this address, or writes to it."""
        with self._view(model) as current:
            return any(layer.experience.knows(sender) for layer in current.layers)

    def clues(self, extract: Extract, model: str = DEFAULT_MODEL, folder: str | None = None) -> list[Clue]:
        """Words and their weights, strongest first: towards spam, or towards `folder` if one is given."""
        with self._view(model) as current:
            if not folder:
                return spam_clues(current.spam, extract)
            return next(filter(None, (layer.sorter.clues(extract, folder) for layer in current.layers)), [])

    def telling_words(self, model: str = DEFAULT_MODEL, count: int = 20) -> tuple[list[Clue], list[Clue]]:
        """The words that speak most for spam, and most for ham. The model keeps no words, so lessons supply them."""
        extracts = [lesson.unpack().extract for lesson in self.store.lessons.latest(model, VOCABULARY_LESSONS)]
        with self._view(model) as current:
            return telling_words(current.spam, extracts, count)

    def self_test(self, model: str = DEFAULT_MODEL) -> SelfTest | None:
        """None while the model is too young to act."""
        with self._view(model) as current:
            return current.spam.self_test if is_trained(current) else None

    def lesson_counts(self, model: str) -> dict[Label, int]:
        """For a layer, those of its model, which does the scoring."""
        return self.store.lessons.counts(model_in(model))

    @contextmanager
    def changing(self, model: str) -> Iterator[None]:
        """A transaction in which the log changes. After it, the changes count for the next verdict."""
        before = self.store.lessons.extent(model).head
        with self.store.transaction():
            yield
        if not is_layer(model) and self.store.lessons.extent(model).head - before > FEW_CHANGES:
            on_learning_thread(self.save, model, SNAPSHOT_AFTER)
        elif self._replicas.follows(model):
            on_judging_thread(self._replicas.catch_up, model)

    def refresh(self) -> None:
        """Bring the models in memory up to date with the log. Not for use inside a transaction."""
        self.lists.refresh()
        self._replicas.refresh()

    def save(self, model: str, after: int) -> None:
        """Follow the log, and if that many changes are unsaved, save a snapshot. That erases taken-back lessons."""
        replica = self._replicas.of(model)
        replica.catch_up()
        if replica.unsaved >= after:
            replica.save()

    def load(self, model: str = DEFAULT_MODEL) -> Model:
        """Load a model now and keep it in memory, so that judging with it never waits for the store."""
        self.lists.refresh()
        self._replicas.pin(model_in(model))
        with self._view(model) as current:
            return current

    def load_layers(self, model: str) -> None:
        """The same for every user's layer over it, now and as new ones appear."""
        self._replicas.layers(model).load_all()

    @contextmanager
    def current(self, model: str) -> Iterator[Model]:
        """The model at the end of its log, which no lesson changes until the block ends. For a layer, its model."""
        replica = self._replicas.model(model_in(model))
        replica.catch_up()
        with replica as current:
            yield current

    @contextmanager
    def _view(self, name: str, scorer: str = "") -> Iterator[Model]:
        scorer = scorer or (self.scorer_for(model_in(name)) if is_layer(name) else name)
        with self._replicas.layer(name) as layer, self._replicas.model(scorer) as shared:
            yield shared.under(layer) if layer else shared
