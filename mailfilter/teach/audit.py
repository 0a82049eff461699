"""Finds the labels that the other lessons contradict.

Each message is scored as if it had not been taught. Its label is in doubt if it then scores like the mail of the other
label. A first start's messages are tested against each other, and corrections against the model in use.
"""

import time
from collections.abc import Container, Sequence
from statistics import median, quantiles

from mailfilter.engine import Engine
from mailfilter.judge import MIN_HAM, MIN_SPAM
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import Extract
from mailfilter.spam.scoring import SpamModel
from mailfilter.spam.weights import Weights
from mailfilter.store.database import Database
from mailfilter.store.layer_names import model_in
from mailfilter.store.lessons.queries import Taught, doubted_lessons
from mailfilter.store.packing import unpack_extract

FEW = 5  # More doubted corrections than this, on one occasion, raise a question. Even a true rescue is doubted.
OCCASION_SECONDS = 3600
SLIPPED_SHARE = 1 / 3  # A batch is a slip if this much of it scores like the other label. Missed spam seldom does.
AGREEING = 2  # A doubted correction is believed once the user has made others like it on so many later occasions.
SAMPLED_HAM = 24  # To find where ordinary good mail ends.
BACKGROUND = 200  # Found mail is tested among so many lessons of each label, if the log has them.
# Half of the wrong labels score beyond the other label's median, and hardly any right one does. So twice that count
# are wrong. We drop a few more: to lose a right label costs little, while a few wrong ones let most spam through.
WRONG_FOR_EACH_BEYOND = 2.5

_SIGN = {Label.HAM: -1, Label.SPAM: 1}
_OTHER = {Label.HAM: Label.SPAM, Label.SPAM: Label.HAM}


def contradicted(engine: Engine, model: str, found: Sequence[Lesson], unread: Container[str] = ()) -> set[str]:
    """The keys of the wrong labels in mail that nobody sorted for teaching. `unread` has the keys of the least sure."""
    piles = {label: {each.extract.key: each.extract for each in found if each.label is label} for label in _OTHER}
    suspects = {label: list(pile) for label, pile in piles.items()}
    unopened = [key for key in suspects[Label.HAM] if key in unread]
    for label, pile in piles.items():
        sample = engine.store.lessons.sample(model_in(model), label, max(0, BACKGROUND - len(pile)))
        pile |= {each.key: unpack_extract(each.extract) for each in sample if each.key not in piles[_OTHER[label]]}
    if min(map(len, piles.values())) < MIN_SPAM:
        return set(unopened)
    ham, spam = _held_out_margins([list(pile.values()) for pile in piles.values()])
    wrong = _wrong({key: ham[key] for key in unopened}, list(spam.values()))
    if len(wrong) > len(unopened) / 2:  # This user leaves spam unread, so the rest are likely spam too.
        wrong = set(unopened)
    opened = {key: ham[key] for key in suspects[Label.HAM] if key not in unread}
    if len(opened_spam := _wrong(opened, list(spam.values()))) < len(opened):  # If all are, Junk is at fault.
        wrong |= opened_spam
    good = [-margin for key, margin in ham.items() if key not in wrong]
    return wrong | _wrong({key: -spam[key] for key in suspects[Label.SPAM]}, good)


def _held_out_margins(sides: Sequence[Sequence[Extract]]) -> list[dict[str, float]]:
    """By plain naive Bayes, which a few wrong labels do not bend."""
    weights = Weights()
    for is_spam, side in enumerate(sides):
        weights.count(side, bool(is_spam))
    return [
        {mail.key: each.margin for mail, each in zip(side, weights.read_as_new(side, bool(is_spam)), strict=True)}
        for is_spam, side in enumerate(sides)
    ]


def _wrong(suspects: dict[str, float], others: Sequence[float]) -> set[str]:
    """`others` is the mail of the other label. All margins are signed so that positive means that label."""
    if len(others) < MIN_SPAM:
        return set()
    middle, plain = median(others), _ordinary(others)
    count = WRONG_FOR_EACH_BEYOND * (sum(margin > middle for margin in suspects.values()) - 1) + 1
    ranked = sorted(suspects, key=suspects.__getitem__, reverse=True)
    return {key for rank, key in enumerate(ranked) if rank < count or suspects[key] > plain}


def _ordinary(others: Sequence[float]) -> float:
    """The margin from which a message leans to the other label, and as far as most of that label's mail does."""
    return max(0, quantiles(others, n=6)[0])


def doubtful(engine: Engine, model: str, corrections: Sequence[Lesson]) -> set[str]:
    """The keys of the corrections to doubt. All of them have the same teacher and label."""
    sample = engine.store.lessons.sample(model_in(model), Label.HAM, SAMPLED_HAM)
    if len(sample) < MIN_HAM:
        return set()
    label, teacher = corrections[0].label, corrections[0].teacher
    lately = doubted_lessons(engine.store.database, time.time() - OCCASION_SECONDS, model)
    is_slipping = sum(each.teaching.label == label and each.teaching.teacher == teacher for each in lately) > 1
    with engine.current(model) as current:
        against = {each.extract.key: -_SIGN[label] * _margin(current.spam, each.extract) for each in corrections}
        line = 0.0
        # Missed spam often leans to ham, by a little. Good mail seldom leans to spam at all.
        if label is Label.SPAM and max(against.values()) > 0 and not is_slipping:
            line = _ordinary([-_margin(current.spam, unpack_extract(each.extract)) for each in sample])
    contrary = {key for key, margin in against.items() if margin > line}
    if len(contrary) < SLIPPED_SHARE * len(against):  # Most of the batch is plausible, so the user meant it.
        return set()
    return set(against) if len(contrary) > FEW else {key for key, margin in against.items() if margin > 0}


def borne_out(database: Database, model: str) -> list[str]:
    """The keys of the doubted corrections that the user has followed with others of that label. A slip never counts."""
    doubted = [each for each in doubted_lessons(database, 0, model) if Origin(each.teaching.origin).is_correction]
    keys = []
    for label in _SIGN:
        of_label = [each for each in doubted if each.teaching.label == label]
        small = [some for some in occasions(of_label) if len(some) <= FEW]
        keys += [each.key for some in small[AGREEING:] for each in some]
    return keys


def occasions(lessons: Sequence[Taught], pause: float = OCCASION_SECONDS) -> list[list[Taught]]:
    """Lessons, newest first, cut wherever there is a long pause."""
    found: list[list[Taught]] = []
    for lesson in lessons:
        if not found or found[-1][-1].teaching.taught_at - lesson.teaching.taught_at > pause:
            found.append([])
        found[-1].append(lesson)
    return found


def _margin(model: SpamModel, mail: Extract) -> float:
    return model.held_out([mail])[0] + model.scores([mail])[0].facts
