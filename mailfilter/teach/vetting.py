"""Weeds out wrong labels from mail that nobody sorted with teaching in mind."""

from collections import Counter
from collections.abc import Container, Sequence
from statistics import quantiles

from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import Extract
from mailfilter.spam.bar import slope
from mailfilter.spam.weights import Weights

FOLDS = 4
MIN_OF_EACH = 20
MAX_TAUGHT = 1500  # For each fold. More would take longer and find the same.
# In log-odds. Ham gets more benefit of the doubt: the good mail that looks most like spam is what must be learned.
HAM_CONTRADICTED, SPAM_CONTRADICTED = 4.2, -2.7
MIN_SPAM, SAMPLED_SPAM = 5, 200  # To find their quartiles.
MAX_OVERLAP = 1 / 3  # If more suspects outrank a quarter of Junk, it may be Junk that is mislabelled.


def without_opened_spam(lessons: Sequence[Lesson], put_away: Container[str]) -> list[Lesson]:
    """People open spam and leave it in the inbox. As ham, even a little of it would set the bar above most spam.

    Hardly any good mail outranks the median spam, and half of such spam does. That says how much of it there is.
    Only a sender's sole message is suspected, and none that the user has `put_away`, by key.
    """
    ham, spam = ([each.extract for each in lessons if each.label is label] for label in (Label.HAM, Label.SPAM))
    if len(spam) < MIN_SPAM:
        return list(lessons)
    weights = Weights()
    weights.count(ham, is_spam=False)
    weights.count(spam, is_spam=True)

    def margin(mail: Extract, is_spam: bool) -> float:
        return weights.read_as_new([mail], is_spam)[0].margin

    sent_by = Counter(mail.sender for mail in ham if mail.sender)
    suspects = {mail.key: margin(mail, False) for mail in ham if sent_by[mail.sender] < 2 and mail.key not in put_away}
    weak, middle, _ = quantiles(margin(mail, True) for mail in spam[:SAMPLED_SPAM])
    if sum(each > weak for each in suspects.values()) > MAX_OVERLAP * len(suspects):
        return list(lessons)
    estimate = 2 * sum(each > middle for each in suspects.values())
    opened = set(sorted(suspects, key=suspects.__getitem__, reverse=True)[:estimate])
    return [lesson for lesson in lessons if lesson.extract.key not in opened]


def without_contradictions(lessons: Sequence[Lesson], put_away: Container[str] = ()) -> list[Lesson]:
    """The lessons in their order, less those that a model taught by the others clearly disagrees with.

    Ham that the user has `put_away`, by key, may be a new kind of good mail. It goes only if it scores as spam does.
    """
    labelled = {lesson.extract.key: lesson for lesson in lessons if lesson.label is not Label.SENT}
    mixed = [labelled[key] for key in sorted(labelled)]  # Keys are hashes.
    sides = [[lesson for lesson in mixed if lesson.label is label] for label in (Label.HAM, Label.SPAM)]
    if min(map(len, sides)) < MIN_OF_EACH:
        return list(lessons)
    ham, spam = _held_out_log_odds(sides)
    as_spam_does = max(HAM_CONTRADICTED, quantiles(spam.values(), n=4)[0])
    doubted = {key for key in ham if ham[key] > (as_spam_does if key in put_away else HAM_CONTRADICTED)}
    doubted |= {key for key in spam if spam[key] < SPAM_CONTRADICTED}
    return [lesson for lesson in lessons if lesson.extract.key not in doubted]


def _held_out_log_odds(sides: Sequence[Sequence[Lesson]]) -> list[dict[str, float]]:
    """For each side, by key."""
    found: list[dict[str, float]] = [{} for _ in sides]
    for fold in range(FOLDS):
        others = [[each for index, each in enumerate(side) if index % FOLDS != fold] for side in sides]
        taught = sorted(
            (each for side in others for each in side[: MAX_TAUGHT // 2]), key=lambda each: each.extract.key
        )
        weights = Weights()
        weights.apply([Change(number, lesson) for number, lesson in enumerate(taught)])
        for side, log_odds in zip(sides, found, strict=True):
            held_out = [lesson.extract for lesson in side[fold::FOLDS]]
            for extract, reading in zip(held_out, weights.read(held_out), strict=True):
                log_odds[extract.key] = slope(*weights.lessons) * reading.margin
        del weights, reading  # Or two tables would be in memory at once.
    return found
