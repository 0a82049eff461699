"""Several engines on one store."""

import random
from concurrent.futures import ThreadPoolExecutor

from mailfilter.engine import Engine
from mailfilter.judge import Policy
from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.teach.door import maintain, record
from mailfilter.teach.erasure import forget
from tests.mailbag import first_lessons, ham, spam

UNSEEN = [extract(make(number)) for number in range(1000, 1010) for make in (ham, spam)]


def scores(engine):
    engine.refresh()
    return [judgement.log_odds for judgement in engine.judge_extracts(UNSEEN)]


def test_nodes_that_teach_at_once_end_with_the_same_scores(another_store):
    nodes = [Engine(another_store(), Policy()) for _ in range(3)]
    lessons = first_lessons(60)

    def work(seed):
        chance, node = random.Random(seed), nodes[seed]
        for _ in range(25):
            record(node, chance.sample(lessons, 4))
            record(node, [Lesson(chance.choice(lessons).extract, chance.choice([Label.HAM, Label.SPAM]))])
            if chance.random() < 0.2:
                forget(node, [chance.choice(lessons).extract.key])
            scores(node)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    expected = scores(Engine(another_store(), Policy()))
    assert len(set(expected)) > 1
    assert [scores(node) for node in nodes] == [expected] * 3


def test_a_new_node_starts_from_the_snapshot(engine, another_store):
    record(engine, first_lessons(60))
    maintain(engine)
    expected = scores(engine)
    engine.store.database.query("UPDATE lessons SET extract = ?", [b"replaying this would fail"])
    assert scores(Engine(another_store(), Policy())) == expected


def test_judging_needs_no_database(trained):
    expected = scores(trained)
    trained.store.database.query("DROP TABLE lessons")
    trained.store.database.query("DROP TABLE models")
    assert [judgement.log_odds for judgement in trained.judge_extracts(UNSEEN)] == expected
