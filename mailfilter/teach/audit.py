"""Finds the labels that the other lessons contradict.

Each message is scored as if it had not been taught. Its label is in doubt if it then stands among the mail of the other
label. Mail that was found is tested against itself, and corrections against the model in use.
"""

import time
from collections.abc import Container, Sequence
from statistics import median, quantiles

from mailfilter.engine import Engine
from mailfilter.judge import MIN_HAM, MIN_SPAM
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import Extract
from mailfilter.spam.weights import Weights
from mailfilter.store.layer_names import model_in
from mailfilter.store.lessons.queries import Taught, latest_taught
from mailfilter.store.packing import unpack_extract

FEW = 5  # So many contrary corrections are believed: every true rescue is one.
BATCH_SECONDS, BATCH_LESSONS = 3600, 32  # A slip may reach us in pieces, so each piece tests the latest ones again.
SLIPPED_SHARE = 1 / 3  # Of a batch. Of the spam that is truly missed, far less stands among ordinary good mail.
SAMPLED_HAM = 24  # To find a quartile.
BACKGROUND = 200  # Found mail is tested among so many lessons of each label, if the log has them.
# Half of the wrong labels lie beyond the other label's median, and hardly any right one does. That says how many there
# are. To drop a right one costs little, while a few spam among the ham put the bar above most spam.
WRONG_FOR_EACH_BEYOND = 2.5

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
    if len(opened_spam := _wrong(opened, list(spam.values()))) < len(opened):  # Or it is Junk that is mislabelled.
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
    """Both are margins towards the other label."""
    if len(others) < MIN_SPAM:
        return set()
    middle, plain = median(others), _ordinary(others)
    count = WRONG_FOR_EACH_BEYOND * (sum(margin > middle for margin in suspects.values()) - 1) + 1
    ranked = sorted(suspects, key=suspects.__getitem__, reverse=True)
    return {key for rank, key in enumerate(ranked) if rank < count or suspects[key] > plain}


def _ordinary(others: Sequence[float]) -> float:
    """The margin from which a message leans to the other label, and as far as most of that label's mail does."""
    return max(0, quantiles(others)[0])


def slipped(engine: Engine, model: str, new: Sequence[Lesson]) -> tuple[set[str], list[Taught]]:
    """Of one teacher's corrections with one label: the keys of those to doubt, and logged ones to doubt with them."""
    log, label, keys = engine.store.lessons, new[0].label, {each.extract.key for each in new}
    latest = latest_taught(engine.store.database, model, label, BATCH_LESSONS)
    logged = [each for each in latest if each.key not in keys and _is_of_batch(each, new[0].teacher)]
    if len(keys) + len(logged) <= FEW:
        return set(), []
    standing = log.find(model, [*keys, *(each.key for each in logged)])
    mail = [
        *(each.extract for each in new),
        *(unpack_extract(standing[each.key].extract) for each in logged if each.key in standing),
    ]
    before = {key: standing[key] for key in keys & standing.keys()} | {each.key: each.earlier for each in logged}
    overruling = {key for key, each in before.items() if each and each.label != label and _was_settled(each.origin)}
    leaning, contrary = _contrary(engine, model, mail, label)
    count = len(contrary | overruling)
    if count <= FEW or count < SLIPPED_SHARE * len(mail):
        return set(), []
    doubted = leaning | overruling
    return doubted & keys, [
        each for each in logged if each.key in doubted and not Origin(each.teaching.origin).is_doubted
    ]


def _was_settled(origin: str) -> bool:
    """To take back a correction, or to answer a question, contradicts nothing."""
    return not (Origin(origin).is_correction or Origin(origin).is_doubted)


def _is_of_batch(taught: Taught, teacher: str) -> bool:
    now, earlier = taught.teaching, taught.earlier
    is_answered = earlier and earlier.label == now.label and Origin(earlier.origin).is_doubted
    is_recent = now.teacher == teacher and now.taught_at > time.time() - BATCH_SECONDS
    return is_recent and Origin(now.origin).is_correction and not is_answered


def _contrary(engine: Engine, model: str, mail: Sequence[Extract], label: Label) -> tuple[set[str], set[str]]:
    """The keys of those that lean to the other label, and of those among them that plainly contradict their own."""
    sample = engine.store.lessons.sample(model_in(model), Label.HAM, SAMPLED_HAM)
    if len(sample) < MIN_HAM:
        return set(), set()
    with engine.current(model) as current:
        sign, line = 1 if label is Label.HAM else -1, 0.0
        margins = zip(mail, current.spam.held_out(mail), strict=True)
        leaning = {each.key: sign * margin for each, margin in margins if sign * margin > 0}
        # Missed spam often leans to ham, by a little. Good mail seldom leans to spam at all.
        if label is Label.SPAM and len(leaning) > FEW:
            line = _ordinary([-current.spam.held_out([unpack_extract(each.extract)])[0] for each in sample])
    return set(leaning), {key for key, margin in leaning.items() if margin > line and len(leaning) > FEW}
