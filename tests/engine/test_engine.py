import random
import sqlite3
import time
from contextlib import closing
from itertools import pairwise

import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.config.verdicts import FilterSettings
from mailfilter.engine import Engine
from mailfilter.judge import Policy, Reason, Verdict
from mailfilter.judge.model import Model
from mailfilter.lesson import Change, Label, Origin
from mailfilter.mail.extract import extract
from mailfilter.store import lessons as lesson_log
from mailfilter.store import open_store
from mailfilter.store.lessons import PackedLesson
from mailfilter.teach.door import maintain, record
from mailfilter.teach.erasure import forget
from tests.mailbag import compose, first_lessons, ham, spam

UNSEEN = [make(number) for number in range(1000, 1010) for make in (ham, spam)]
PLAIN = compose("Boat for sale", "A small wooden dinghy with oars and a trailer, lying at the quay.", "a@b.example")


def scores(engine):
    return [engine.judge(message).log_odds for message in [*UNSEEN, PLAIN]]


def scores_after_restart(state_dir):
    with closing(open_store(state_dir, StoreSettings())) as store:
        return scores(Engine(store, Policy()))


def test_it_tells_spam_from_ham(trained):
    assert [trained.judge(message).verdict for message in UNSEEN] == [Verdict.HAM, Verdict.SPAM] * 10


def test_it_acts_from_twenty_lessons_of_each_kind(engine):
    record(engine, first_lessons(19))
    assert engine.judge(spam(1000)).reason is Reason.UNTRAINED
    record(engine, first_lessons(20))
    engine.refresh()
    assert engine.judge(spam(1000)).verdict is Verdict.SPAM


def test_a_higher_threshold_junks_less(trained):
    doubtful = compose("Offer", "Order now, and let me know.", "someone@shop.example")
    score = trained.judge(doubtful).score
    verdicts = [
        trained.judge(
            doubtful, policy=Policy(FilterSettings(spam_threshold=threshold, ham_threshold=score / 2))
        ).verdict
        for threshold in (score * 0.99, (score + 1) / 2)
    ]
    assert verdicts == [Verdict.SPAM, Verdict.UNSURE]


def test_mail_past_the_scan_limit_is_unscored(trained):
    assert trained.judge(spam(1000), size=31 << 20).reason is Reason.TOO_LARGE


def test_teaching_twice_changes_nothing(trained):
    before = scores(trained)
    assert record(trained, first_lessons()) == 0
    trained.refresh()
    assert scores(trained) == before


def test_an_inferred_lesson_never_overrides_the_user(trained, teach):
    assert teach(PLAIN, Label.SPAM, Origin.REPORTED) == 1
    assert teach(PLAIN, Label.HAM, Origin.KEPT) == 0
    assert teach(PLAIN, Label.HAM, Origin.RESCUED) == 1


def by_words(engine):
    """The bar and the facts are tested again only now and then, so these come back exactly and the scores do not."""
    return [reading.margin for reading in engine.load().spam.weights.read(list(map(extract, [*UNSEEN, PLAIN])))]


def test_junking_and_rescuing_leaves_no_drift(trained, teach):
    teach(PLAIN, Label.HAM, Origin.RESCUED)
    before = by_words(trained)
    for _ in range(100):
        teach(PLAIN, Label.SPAM, Origin.REPORTED)
        teach(PLAIN, Label.HAM, Origin.RESCUED)
    assert by_words(trained) == pytest.approx(before, abs=1e-4)


def test_forgetting_restores_the_scores_and_erases_the_text(trained, teach, state_dir):
    before = by_words(trained)
    teach(PLAIN, Label.SPAM, Origin.REPORTED)
    assert forget(trained, [extract(PLAIN).key]) == 1
    assert by_words(trained) == pytest.approx(before, abs=1e-5)
    assert not any(b"boat for sale" in file.read_bytes() for file in state_dir.glob("mailfilter.db*"))


def test_a_snapshot_and_later_lessons_give_the_same_model(engine, teach, state_dir):
    record(engine, first_lessons(60))
    teach(PLAIN, Label.SPAM, Origin.REPORTED)
    maintain(engine)
    teach(ham(3), Label.SPAM)
    assert scores_after_restart(state_dir) == scores(engine)


def test_a_damaged_snapshot_is_rebuilt_from_the_lessons(engine, state_dir):
    record(engine, first_lessons(60))
    maintain(engine)
    with closing(sqlite3.connect(state_dir / "mailfilter.db")) as database, database:
        assert database.execute("UPDATE snapshots SET state = substr(state, 1, 999)").rowcount == 1
    assert scores_after_restart(state_dir) == scores(engine)


@pytest.mark.parametrize("seed", range(3))
def test_batching_does_not_change_the_model(seed):
    chance = random.Random(seed)
    changes = [Change(number, lesson) for number, lesson in enumerate(first_lessons(50))]
    changes += [change._replace(taken_back=True) for change in chance.sample(changes, 20)]
    whole, pieces = Model(), Model()
    whole.apply(changes)
    cuts = [0, *sorted(chance.sample(range(len(changes)), 15)), len(changes)]
    for start, end in pairwise(cuts):
        pieces.apply(changes[start:end])
    extracts = list(map(extract, UNSEEN))
    assert whole.spam.scores(extracts) == [score for each in extracts for score in pieces.spam.scores([each])]


@pytest.mark.parametrize("first", [Label.HAM, Label.SPAM])
def test_all_of_one_label_and_then_the_other_is_as_good_as_mixed(engine, first, tmp_path):
    lessons = first_lessons(60)
    for is_first in (True, False):
        record(engine, [lesson for lesson in lessons if (lesson.label is first) == is_first])
        maintain(engine)
    labels = [lesson.label for _, lesson in engine.store.lessons.page("default")]
    assert len(labels) == 120
    assert all(set(labels[at : at + 2]) == {"ham", "spam"} for at in range(0, 120, 2))
    head = engine.store.lessons.extent("default")
    maintain(engine)
    assert engine.store.lessons.extent("default") == head
    assert scores_after_restart(tmp_path / "state") == scores(engine)


def test_old_lessons_age_out_but_the_newest_stay(engine, monkeypatch):
    monkeypatch.setattr(lesson_log, "MIN_PER_LABEL", 25)
    long_ago = time.time() - (engine.store.settings.lesson_days + 1) * 86400
    lessons = [PackedLesson.of(lesson)._replace(taught_at=long_ago) for lesson in first_lessons()]
    for lesson in lessons:
        record(engine, [lesson])
    maintain(engine)
    assert [lesson for _, lesson in engine.store.lessons.page("default")] == lessons[-50:]
    assert engine.load().spam.lessons == [25, 25]


def test_the_number_of_lessons_is_bounded_as_they_are_logged(engine, monkeypatch):
    monkeypatch.setattr(lesson_log, "MAX_PER_LABEL", 10)
    monkeypatch.setattr(lesson_log, "TRIM_EVERY", 8)
    for lesson in first_lessons():
        record(engine, [lesson])
        assert max(engine.store.lessons.counts("default").values()) <= 18
