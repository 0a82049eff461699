"""Derives a shared model's lessons from its users' layers, by the rules in `agreement.py`.

It compares a layer's lessons with the votes on record, so it serves whatever changed them, and may be run again.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from xxhash import xxh3_64_hexdigest

from mailfilter.engine import Engine
from mailfilter.judge import is_trained
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.sites import site_of_address
from mailfilter.senders.likeness import wording_of
from mailfilter.store.history.transit import TransitHistory
from mailfilter.store.layer_names import layer_name, model_in, split_name
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.lessons.queries import ham_and_spam
from mailfilter.store.lessons.roster import Roster
from mailfilter.store.lessons.votes import State, Vote, Votes
from mailfilter.teach.sharing import agreement
from mailfilter.tuning import on_judging_thread

TEACHER = "users"
SCORED_AT_ONCE = 256
SECONDED_AT_ONCE, RECENT = 100, 500  # At most so many new corrections are compared, each with so many earlier ones.
KEEPING_SECONDS = 3 * 86400  # We do not see users behind an MTA read mail. Unreported for so long, it counts as kept.


def share(engine: Engine, layer: str, keys: Collection[str] | None = None) -> None:
    """Call this after a layer's lessons have changed, with their keys if those are known. Not in a transaction."""
    Pool(engine, model_in(layer)).update([layer], keys)


def share_all(engine: Engine, layers: Collection[str]) -> None:
    """For layers that were taught together, so that an untrained model starts from them all."""
    for model in set(map(model_in, layers)):
        Pool(engine, model).update([layer for layer in layers if model_in(layer) == model != layer], None)


class Pool:
    def __init__(self, engine: Engine, model: str) -> None:
        self._engine = engine
        self._model = model
        self._log = engine.store.lessons
        self._database = engine.store.database
        self._votes = Votes(self._database, model)
        self._history = TransitHistory(self._database)
        self._users = Roster(self._database).sizes().get(model, 0)

    def update(self, layers: Sequence[str], keys: Collection[str] | None) -> None:
        cast = {layer: list(self._cast(layer, keys)) for layer in layers}
        with self._engine.changing(self._model):
            self._log.lock(self._model)
            new, void = [], []
            for layer in layers:
                unvoted, lapsed = self._compare(layer, keys)  # Another process may have been first.
                new += [vote for vote in cast[layer] if vote.key in unvoted]
                void += lapsed
            self._votes.remove(void)
            self._votes.save(new)
            changed = [*new, *self._dissolve_runs(new, void)]
            for label in Label.HAM, Label.SPAM:
                changed += [*self._form_runs(label, new), *self._end_round(label)]
            self._teach({vote.key for vote in changed}, withdrawn={vote.key for vote in void})

    def adopt(self, layer: str, lessons: Sequence[PackedLesson]) -> None:
        """In a transaction: lessons that were the model's own have moved to a layer, and it keeps their words."""
        votes = [_vote(layer, each.unpack(), State.TAKEN) for each in lessons if each.label != Label.SENT]
        self._votes.save(votes)
        self._teach({vote.key for vote in votes}, withdrawn=set())

    def _compare(self, layer: str, keys: Collection[str] | None) -> tuple[set[str], list[Vote]]:
        """The keys of the lessons that have no vote, and the votes that have no lesson."""
        if keys is None:
            lessons = {key: (label, origin) for key, label, origin in ham_and_spam(self._database, layer)}
        else:
            found = self._log.find(layer, list(keys)).values()
            lessons = {each.key: (each.label, each.origin) for each in found if each.label != Label.SENT}
        lessons = {key: each for key, each in lessons.items() if each[1] != Origin.DOUBTED_FOUND}
        votes = self._votes.of(layer, keys)
        standing = {vote.key for vote in votes if vote.key in lessons and agreement.stands(vote, *lessons[vote.key])}
        return lessons.keys() - standing, [vote for vote in votes if vote.key not in standing]

    def _cast(self, layer: str, keys: Collection[str] | None) -> Iterator[Vote]:
        """For the lessons that have none. This is the slow part, and needs no transaction."""
        unvoted = sorted(self._compare(layer, keys)[0])
        is_alone = bool(unvoted) and self._is_alone(layer)
        for start in range(0, len(unvoted), SCORED_AT_ONCE):
            packed = self._log.find(layer, unvoted[start : start + SCORED_AT_ONCE]).values()
            yield from on_judging_thread(self._weigh, layer, [each.unpack() for each in packed], is_alone)

    def _is_alone(self, layer: str) -> bool:
        """Whether this is the only user that the model has, or has ever learned from."""
        return (
            self._users <= 1
            and self._votes.are_all_from(layer)
            and self._history.latest_users() <= {split_name(layer)[1]}
        )

    def _weigh(self, layer: str, lessons: Sequence[Lesson], is_alone: bool) -> list[Vote]:
        with self._engine.current(self._model) as shared:
            if is_alone or not is_trained(shared):
                return [_vote(layer, lesson, State.TAKEN) for lesson in lessons]
            votes = []
            for lesson, score in zip(lessons, shared.spam.scores([each.extract for each in lessons]), strict=True):
                is_offered = agreement.is_offered(lesson.label, lesson.origin, score.log_odds)
                sketch = agreement.sketch_to_second(lesson.extract, shared.spam) if lesson.origin.is_correction else b""
                votes.append(_vote(layer, lesson, State.WAITING if is_offered else State.CONTRARY, sketch))
            return votes

    def _dissolve_runs(self, new: Sequence[Vote], void: Sequence[Vote]) -> list[Vote]:
        """Those that have lost a user, or gained an opponent, and no longer prevail. Returns their votes."""
        shrunk, said = {vote.run for vote in void}, {(vote.source, vote.label) for vote in new}
        runs = defaultdict(list)
        for vote in self._votes.agreed(shrunk, {source for source, _ in said}):
            runs[vote.run].append(vote)
        opposed = {name for name, run in runs.items() if any((each.source, _other(each)) in said for each in run)}
        shaken = [run for name, run in runs.items() if name in shrunk | opposed]
        return self._votes.save(vote._replace(run="") for run in shaken if not self._prevails(run) for vote in run)

    def _form_runs(self, label: Label, new: Sequence[Vote]) -> list[Vote]:
        claims = [vote for vote in new if vote.sketch and vote.label == label][-SECONDED_AT_ONCE:]
        others = set(self._votes.unagreed(label, RECENT)) if claims else set()
        agreed: list[Vote] = []
        for claim in claims:
            wording = wording_of(self._log.find(claim.layer, [claim.key])[claim.key].unpack().extract)
            run = agreement.seconding(claim, wording, sorted(others, key=lambda vote: vote.cast_at))
            if all((vote.layer, vote.key) != (claim.layer, claim.key) for vote in agreed) and self._prevails(run):
                others -= set(run)
                agreed += [vote._replace(run=_digest(claim.layer + claim.key)) for vote in run]
        return self._votes.save(agreed)

    def _prevails(self, run: Sequence[Vote]) -> bool:
        """Whether enough users are for it, and on each of its senders more than are against."""
        if len(run) < agreement.QUORUM:
            return False
        voters = self._votes.voters({vote.source for vote in run})
        keepers = self._keepers(run, only_if_good=True)
        for vote in run:
            allies = {each.layer for each in run} | voters[vote.source, vote.label]
            if len(allies) <= len((voters[vote.source, _other(vote)] | keepers[vote.source]) - allies):
                return False
        return True

    def _end_round(self, label: Label) -> list[Vote]:
        """If it is due. No report passes in it while another user keeps that sender's mail."""
        if not (least := agreement.least_share(self._votes.waiting_since(label), self._users, time.time())):
            return []
        offers = self._votes.waiting(label)
        users = {vote.layer for vote in offers}
        heard = {layer for layer in users if agreement.is_heard(self._votes.latest(layer, agreement.RECORD))}
        seasoned = {layer for layer in heard if self._votes.has_been_in_rounds(layer, agreement.SEASONED)}
        self._votes.save(vote._replace(state=State.LEFT) for vote in offers)
        offers = [vote for vote in offers if vote.layer in heard]
        if label is Label.SPAM:
            voters = self._votes.voters({vote.source for vote in offers})
            keepers = self._keepers(offers, only_if_good=False)
            against = {each: (voters[each, Label.HAM] | keepers[each]) - voters[each, label] for each, _ in [*voters]}
            offers = [vote for vote in offers if not against[vote.source]]
        taken = agreement.taken_in_round(offers, least, seasoned)
        return self._votes.save(vote._replace(state=State.TAKEN) for vote in taken)

    def _keepers(self, votes: Sequence[Vote], only_if_good: bool) -> dict[str, set[str]]:
        """By source: the layers of those who have long had mail from a sender that these votes call spam."""
        reported = self._lessons_of(vote for vote in votes if vote.label == Label.SPAM)
        senders = {lesson.unpack().extract.sender for lesson in reported} - {""}
        keepers = defaultdict(set)
        for sender, user in self._history.receivers(senders, time.time() - KEEPING_SECONDS, only_if_good):
            keepers[_source(sender)].add(layer_name(self._model, user))
        return keepers

    def _teach(self, keys: set[str], withdrawn: set[str]) -> None:
        """The lesson of a `withdrawn` vote is always replaced, since it may be that user's copy of the message."""
        by_key = defaultdict(list)
        for vote in self._votes.on_messages(keys | withdrawn):
            by_key[vote.key].append(vote)
        wanted = {key: winner for key, votes in by_key.items() if (winner := agreement.prevailing(votes))}
        origins, outdated = {key: str(agreement.shared_origin(vote)) for key, vote in wanted.items()}, []
        for key, lesson in self._log.find(self._model, [*keys | withdrawn]).items():
            is_right = key in wanted and (wanted[key].label, origins[key]) == (lesson.label, lesson.origin)
            if Origin(lesson.origin).is_shared and (key in withdrawn or not is_right):
                outdated.append(key)
            else:  # What was taught to the model itself stays.
                wanted.pop(key, None)
        self._log.take_back(self._model, outdated)
        due = (
            each._replace(label=wanted[each.key].label, origin=origins[each.key], folder=None, teacher=TEACHER)
            for each in sorted(self._lessons_of(wanted.values()), key=lambda lesson: lesson.key)
        )
        self._log.add(self._model, due)

    def _lessons_of(self, votes: Iterable[Vote]) -> list[PackedLesson]:
        by_layer = defaultdict(list)
        for vote in votes:
            by_layer[vote.layer].append(vote.key)
        return [lesson for layer, keys in by_layer.items() for lesson in self._log.find(layer, keys).values()]


def _vote(layer: str, lesson: Lesson, state: State, sketch: bytes = b"") -> Vote:
    mail = lesson.extract
    source = _source(mail.sender) if mail.sender else _digest(mail.key)
    state = State.CONTRARY if lesson.origin.is_doubted else state
    return Vote(layer, mail.key, lesson.label.value, lesson.origin.value, lesson.taught_at, source, state, sketch)


def _source(sender: str) -> str:
    """A subdomain is one sender: newsletters send from one, often under a new address for each issue."""
    domain = sender.rpartition("@")[2]
    return _digest(sender if domain == site_of_address(sender) else domain)


def _digest(text: str) -> str:
    return xxh3_64_hexdigest(text.encode())


def _other(vote: Vote) -> str:
    return Label.HAM if vote.label == Label.SPAM else Label.SPAM
