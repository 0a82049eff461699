"""The one door: whoever teaches, the same rules hold."""

import itertools
import mailbox

import pytest

from mailfilter.engine import Engine
from mailfilter.judge import Policy, Verdict
from mailfilter.judge.model import Model
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.store.packing import pack_state
from mailfilter.teach.door import record, teaching
from mailfilter.teach.training import example, train
from mailfilter.teach.user_actions import Act, UserAction
from tests.mailbag import compose, ham, spam
from tests.records import lesson


def do(engine, messages, label, act=Act.MOVED, was_spam=None):
    with teaching(
        engine, [UserAction(extract(each), label, act, None, was_spam) for each in messages], "home", "default"
    ):
        pass


def test_an_interrupted_train_teaches_nothing(trained):
    def batches():
        yield [example(extract(spam(number)), Label.SPAM, None) for number in range(1000, 2100)]
        raise KeyboardInterrupt

    before = trained.store.lessons.extent("default")
    with pytest.raises(KeyboardInterrupt):
        train(trained, "default", batches())
    assert trained.store.lessons.extent("default") == before


def test_a_deliberate_train_is_obeyed(trained, command, tmp_path):
    box = mailbox.Maildir(tmp_path / "unwanted")
    for number in range(1000, 1040):
        box.add(ham(number))
    command("train", "--spam", tmp_path / "unwanted")
    assert trained.store.lessons.counts("default")[Label.SPAM] == 80


def test_the_later_correction_wins_after_the_log_is_mixed(trained):
    def issue(number):
        story = "Gardening weekly: prune roses, mulch borders, sow beans, and visit our nursery for seasonal offers."
        return compose(f"Gardening weekly {number}", f"{story} Number {number}.", "news@garden.example", number=number)

    do(trained, [issue(1)], Label.SPAM)
    assert trained.judge(issue(2)).verdict is Verdict.SPAM
    do(trained, [issue(2)], Label.HAM, was_spam=True)
    do(trained, map(ham, range(1000, 1040)), Label.HAM, Act.SORTED)
    assert trained.store.lessons.extent("default").horizon, "the log was mixed"
    assert trained.judge(issue(3)).verdict is not Verdict.SPAM


@pytest.mark.parametrize("twist", ["none", "twins", "in both", "relabelled", "taught meanwhile"])
def test_the_model_that_train_saves_is_the_one_that_its_log_gives(trained, monkeypatch, twist):
    def batches():
        for first in range(30, 130, 10):
            kinds = (ham, Label.HAM), (spam, Label.SPAM)
            yield [example(extract(make(n)), label, None) for n in range(first, first + 10) for make, label in kinds]
        if twist == "taught meanwhile":
            do(trained, [spam(900)], Label.SPAM)
        last = {"twins": spam(50), "in both": ham(50), "relabelled": ham(1)}.get(twist)
        yield [example(extract(last), Label.SPAM, None)] if last else []

    for module in ("teach.training", "store.lessons"):
        monkeypatch.setattr(f"mailfilter.{module}.BATCH", 20)
    train(trained, "default", batches())
    replayed, log = Model(), trained.store.lessons
    if twist == "relabelled":  # The snapshot has erased the lesson that was replaced.
        assert Engine(trained.store, Policy()).load().spam.lessons == [129, 131]
        return
    replayed.apply(log.changes("default", 0, log.extent("default").head))
    assert pack_state(Engine(trained.store, Policy()).load().state()) == pack_state(replayed.state())


def test_a_report_takes_the_store_no_more_steps_with_a_long_log(trained):
    def steps_of_reports(first):
        steps = itertools.count()
        trained.store.database._connection.set_progress_handler(lambda: next(steps) < 0, 100)
        for number in range(first, first + 10):
            do(trained, [spam(number)], Label.SPAM)
        return next(steps)

    short = steps_of_reports(1000)
    kinds = lesson(ham(1), "ham"), lesson(spam(1))
    record(trained, (kinds[number % 2]._replace(key=f"{hash((number, 1)):x}") for number in range(2990)))
    trained.refresh()
    assert min(steps_of_reports(2000), steps_of_reports(3000)) < 1.5 * short
