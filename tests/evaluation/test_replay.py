"""What is taught, and when."""

from contextlib import closing

import pytest

from mailfilter.evaluation.corpus import Corpus
from mailfilter.evaluation.methods import Answer
from mailfilter.evaluation.replay import FIRST_BATCH, HABITS, KEPT_DELAY, hold_out, replay
from mailfilter.lesson import Origin
from mailfilter.teach.user_actions import origin_of


class Recorder:
    """Junks what says "junk". A message's subject is its number."""

    def __init__(self):
        self.judged = {}  # With the number of lessons before it.
        self.taught = {}  # With its origin, and the number of messages judged before it.

    def judge(self, extracts):
        self.judged.update({int(extract.subject): len(self.taught) for extract in extracts})
        return [Answer("spam", 9, True) if each.text == "junk" else Answer("ham", -9, False) for each in extracts]

    def teach(self, actions):
        self.taught.update({int(action.extract.subject): (origin_of(action), len(self.judged)) for action in actions})


@pytest.fixture
def corpus_of(write_index):
    def load(mail):
        labelled = [(label, f"Subject: {number}\n\n{text}".encode()) for number, (label, text) in enumerate(mail)]
        corpus.add_index(write_index(labelled))
        return corpus

    with closing(Corpus()) as corpus:
        yield load


@pytest.mark.parametrize(("batch", "lessons_before"), [(1, [0, 1, 2, 3, 4]), (2, [0, 0, 2, 2, 4])])
def test_mail_is_judged_before_it_is_taught(corpus_of, batch, lessons_before):
    list(replay(corpus_of([("ham", "")] * 5), recorder := Recorder(), batch=batch))
    assert list(recorder.judged.values()) == lessons_before


def test_realistic_feedback_is_a_first_batch_then_corrections_and_kept_ham(corpus_of):
    later = [("spam", "junk"), ("spam", ""), ("ham", "junk"), ("ham", "")]
    corpus = corpus_of([("spam", "junk")] * FIRST_BATCH + later + [("spam", "junk")] * KEPT_DELAY)
    list(replay(corpus, recorder := Recorder(), habit=HABITS["realistic"]))
    assert recorder.taught == {
        **dict.fromkeys(range(FIRST_BATCH), (Origin.FOUND, FIRST_BATCH)),
        FIRST_BATCH: (Origin.KEPT, FIRST_BATCH + 1 + KEPT_DELAY),
        FIRST_BATCH + 1: (Origin.REPORTED, FIRST_BATCH + 2),
        FIRST_BATCH + 2: (Origin.RESCUED, FIRST_BATCH + 3),
        FIRST_BATCH + 3: (Origin.KEPT, FIRST_BATCH + 4 + KEPT_DELAY),
    }


def test_each_holdout_is_another_share_of_each_label_and_is_never_taught(corpus_of):
    corpus, splits = corpus_of([("ham", "")] * 40 + [("spam", "")] * 10), set()
    for seed in range(3):
        outcomes = list(hold_out(corpus, recorder := Recorder(), 0.2, seed))
        assert [outcome.label for outcome in outcomes] == ["ham"] * 8 + ["spam"] * 2
        assert sorted([*recorder.judged, *recorder.taught]) == list(range(50))
        splits.add(tuple(recorder.judged))
    assert len(splits) == 3
