"""Derives a shared model's lessons from its users' layers, by the rules in `teach/sharing/agreement.py`.

It compares a layer's lessons with the votes on record, so it serves whatever changed them, and may be run again.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from xxhash import xxh3_64_hexdigest

from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import Extract
from mailfilter.store import Store
from mailfilter.store.layer_names import model_in, split_name
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.lessons.queries import ham_and_spam
from mailfilter.store.lessons.votes import Votes
from mailfilter.teach.sharing.agreement import (
    KEEPING_SECONDS,
    Impression,
    Runs,
    Stance,
    Voice,
    Vote,
    is_claim,
    outcome_of,
    prevailing,
    stance_of,
    voices,
)

TEACHER = "users"
RECENT_VOTES = 1000  # A run is looked for among so many that the model did not expect.
SCORED_AT_ONCE = 256


class Pool:
    def __init__(self, store: Store, layer: str) -> None:
        self._store = store
        self._layer = layer
        self._model = model_in(layer)
        self._votes = Votes(store.database, self._model)

    def new_votes(self, look_at: Callable[[Sequence[Extract]], list[Impression]]) -> list[Vote]:
        """For the layer's lessons that have none. This is the slow part, and needs no transaction."""
        standing = ham_and_spam(self._store.database, self._layer)
        keys = sorted(key for key, *_ in standing - set(map(_lesson_of, self._votes.of(self._layer))))
        votes: list[Vote] = []
        for start in range(0, len(keys), SCORED_AT_ONCE):
            packed = self._store.lessons.find(self._layer, keys[start : start + SCORED_AT_ONCE])
            lessons = [each.unpack() for each in packed.values()]
            votes += map(self._vote, lessons, look_at([lesson.extract for lesson in lessons]))
        return votes

    def count(self, new: Sequence[Vote]) -> list[PackedLesson]:
        """In a transaction: record the votes, take back shared lessons that have lost theirs, and return those due."""
        self._store.lessons.lock(self._layer)
        standing, recorded = ham_and_spam(self._store.database, self._layer), self._votes.of(self._layer)
        void = [vote for vote in recorded if _lesson_of(vote) not in standing]
        kept = [vote for vote in recorded if _lesson_of(vote) in standing]
        unrecorded = standing - set(map(_lesson_of, kept))  # Another process may have been first.
        own = [*kept, *self._in_runs([vote for vote in new if _lesson_of(vote) in unrecorded])]
        own.sort(key=lambda vote: vote.cast_at, reverse=True)
        voiced = [
            vote._replace(voice=voice.value)
            for vote, voice in zip(own, voices(own, time.time()), strict=True)
            if voice != vote.voice or _lesson_of(vote) in unrecorded
        ]
        self._votes.remove(void)
        self._votes.save(voiced)
        sources = {vote.source for vote in (*void, *voiced)}
        runs = self._votes.runs_from(sources) | {vote.run for vote in void if vote.run}
        decided = list(self._decided([*self._votes.in_runs(runs), *(vote for vote in voiced if not vote.run)]))
        self._votes.save(decided)
        withdrawn = {vote.key for vote in void if vote.outcome}
        return self._lessons_due({vote.key for vote in (*voiced, *decided)} | withdrawn, withdrawn)

    def _vote(self, lesson: Lesson, impression: Impression) -> Vote:
        mail = lesson.extract
        stance = stance_of(lesson.label, lesson.origin, impression.log_odds)
        source = xxh3_64_hexdigest((mail.sender or mail.key).encode())
        taught = lesson.label.value, lesson.origin.value, lesson.taught_at
        vote = Vote(self._layer, mail.key, *taught, source, stance.value)
        if lesson.origin is Origin.REPORTED and stance is not Stance.EXPECTED and mail.sender:
            receivers = self._store.history.receivers(mail.sender, lesson.taught_at - KEEPING_SECONDS)
            vote = vote._replace(keepers=len(receivers - {split_name(self._layer)[1]}))
        if is_claim(lesson.label, lesson.origin, stance):
            return vote._replace(run=mail.key, sketch=impression.sketch)
        return vote

    def _in_runs(self, new: Sequence[Vote]) -> Iterator[Vote]:
        runs = Runs(self._votes.latest_unexpected(RECENT_VOTES) if any(vote.run for vote in new) else ())
        for vote in new:
            placed = vote._replace(run=runs.run_of(vote.key, vote.sketch)) if vote.run else vote
            if placed.run and placed.stance != Stance.EXPECTED:
                runs.add(placed)
            yield placed

    def _decided(self, votes: Sequence[Vote]) -> Iterator[Vote]:
        """Those whose outcome changes. With a vote in a run come all the others in it."""
        allies = defaultdict(set)
        for vote in votes:
            if vote.run and vote.voice != Voice.NONE:
                allies[vote.run, vote.label].add(vote.layer)
        voters = self._votes.voters({vote.source for vote in votes if vote.run})
        for vote in votes:
            opponents = voters.get((vote.source, Label.HAM if vote.label == Label.SPAM else Label.SPAM), 0)
            outcome = outcome_of(vote, len(allies[vote.run, vote.label]), opponents)
            if outcome != vote.outcome:
                yield vote._replace(outcome=outcome.value if outcome else None)

    def _lessons_due(self, keys: Collection[str], withdrawn: Collection[str]) -> list[PackedLesson]:
        """The lesson of a `withdrawn` vote is always replaced, since it may be that user's copy of the message."""
        log, by_key = self._store.lessons, defaultdict(list)
        for vote in self._votes.on_messages(keys):
            by_key[vote.key].append(vote)
        wanted = {key: winner for key, votes in by_key.items() if (winner := prevailing(votes))}
        outdated = []
        for key, lesson in log.find(self._model, list(keys)).items():
            is_right = key in wanted and (wanted[key].label, wanted[key].outcome) == (lesson.label, lesson.origin)
            if Origin(lesson.origin).is_shared and (key in withdrawn or not is_right):
                outdated.append(key)
            else:  # What was taught to the model itself stays.
                wanted.pop(key, None)
        log.take_back(self._model, outdated)
        by_layer = defaultdict(list)
        for vote in wanted.values():
            by_layer[vote.layer].append(vote.key)
        due = [
            _as_shared(lesson, Origin(str(wanted[key].outcome)))
            for layer, theirs in by_layer.items()
            for key, lesson in log.find(layer, theirs).items()
        ]
        return sorted(due, key=lambda lesson: lesson.key)  # Keys are hashes, so this mixes them.


def pooled(lessons: Iterable[PackedLesson]) -> list[PackedLesson]:
    """What a model may learn at once from a heap of users' lessons. Corrections wait for their votes to be counted."""
    plain = (each for each in lessons if each.label != Label.SENT and not Origin(each.origin).is_correction)
    return [_as_shared(lesson, Origin(lesson.origin).pooled) for lesson in plain]


def _as_shared(lesson: PackedLesson, origin: Origin) -> PackedLesson:
    """Without what is the user's own."""
    return lesson._replace(origin=origin.value, folder=None, teacher=TEACHER)


def _lesson_of(vote: Vote) -> tuple[str, str, str]:
    return vote.key, vote.label, vote.origin
