"""Users' layers over a shared model: what counts for one, what counts for all, and who follows."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest.mock import Mock

import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine, replicas
from mailfilter.judge import Policy, Reason, Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.store import open_store
from mailfilter.teach.erasure import erase, forget
from mailfilter.teach.slips import open_questions
from mailfilter.teach.user_actions import Act
from tests.mailbag import ham, seminar, spam
from tests.store.backups import backup_of, restore
from tests.store.users import junked_for, layer, report_run, shared_lessons, teach


@pytest.fixture
def listener(trained, another_store):
    """Another process, with everything in memory."""
    engine = Engine(another_store(), Policy())
    engine.load()
    engine.load_layers("default")
    return engine


def test_a_report_counts_at_once_and_for_its_reporter_alone(trained):
    before = trained.judge(seminar(2)).log_odds
    teach(trained, "ann", Label.SPAM, seminar(1))
    assert junked_for(trained, seminar(2)) == ["ann"]
    assert trained.judge(seminar(2), layer("bob")).log_odds == before


def test_a_rescue_counts_for_its_rescuer_alone(trained):
    teach(trained, "ann", Label.HAM, spam(1000), was_spam=True)
    assert junked_for(trained, spam(1000)) == ["bob", "cy", "newcomer"]


def test_a_listener_follows_new_layers_and_judges_without_the_store(trained, listener, monkeypatch):
    teach(trained, "ann", Label.SPAM, seminar(1))
    listener.refresh()
    monkeypatch.delattr(listener.store.database, "_lock")
    assert junked_for(listener, seminar(2)) == ["ann"]
    monkeypatch.undo()


def test_an_untrained_model_falls_back_to_the_default(trained):
    [judgement] = trained.judge_for(spam(1000), [layer("ann", "branch")])
    assert (judgement.verdict, judgement.reason) == (Verdict.SPAM, Reason.SCORE)


def test_users_own_mailboxes_train_an_empty_model(engine):
    for place, user in enumerate(["ann", "bob"]):
        numbers = range(place * 20, place * 20 + 20)
        teach(engine, user, Label.HAM, *map(ham, numbers), act=Act.FOUND)
        teach(engine, user, Label.SPAM, *map(spam, numbers), act=Act.FOUND)
    assert len(junked_for(engine, spam(1000))) == 4
    assert not junked_for(engine, ham(1000))


def test_a_run_that_three_report_is_junked_for_all_but_whoever_rescues_it(trained, listener):
    report_run(trained, ["ann", "bob", "bob"])
    assert junked_for(trained, seminar(9)) == ["ann", "bob"]
    report_run(trained)
    teach(trained, "dee", Label.HAM, seminar(8), was_spam=True)
    listener.refresh()
    assert junked_for(listener, seminar(9), ["dee", "newcomer"]) == ["newcomer"]


def test_three_who_junk_a_newsletter_do_not_overrule_more_who_keep_it(trained):
    report_run(trained)
    for user in ("dee", "eve", "fay", "gus"):
        teach(trained, user, Label.HAM, seminar(50), act=Act.FOUND)
    assert junked_for(trained, seminar(9)) == ["ann", "bob", "cy"]


def test_two_reports_junk_an_unproven_sender_unless_the_user_keeps_their_mail(trained):
    nags = [ham(number, sender="nag@example.net") for number in range(100, 104)]
    teach(trained, "bob", Label.HAM, nags[0], act=Act.FOUND)
    for user in ("ann", "bob"):
        teach(trained, user, Label.SPAM, *nags[1:3])
    teach(trained, "cy", Label.SPAM, nags[1])
    assert junked_for(trained, nags[3]) == ["ann"]
    teach(trained, "ann", Label.HAM, nags[3], was_spam=True)
    assert not junked_for(trained, ham(104, sender="nag@example.net"))


def test_the_audit_tests_a_users_batch_on_the_shared_models_good_mail(trained):
    teach(trained, "ann", Label.SPAM, *map(ham, range(100, 140)))
    assert [(each.model, len(each.lessons)) for each in open_questions(trained.store)] == [(layer("ann"), 40)]


def test_a_listener_follows_a_purge_even_if_the_user_is_soon_back(trained, listener):
    report_run(trained)
    listener.refresh()
    erase(trained, layer("ann"))
    erase(trained, layer("bob"))
    teach(trained, "bob", Label.HAM, spam(1000), was_spam=True)
    listener.refresh()
    assert junked_for(listener, seminar(9)) == ["cy"]
    assert junked_for(listener, spam(1000)) == ["ann", "cy", "newcomer"]


def test_layers_that_do_not_fit_in_memory_are_read_when_needed(trained, listener, monkeypatch):
    monkeypatch.setattr(replicas, "MAX_LAYER_BYTES", 1)
    report_run(trained, ["ann", "bob"])
    listener.refresh()
    assert junked_for(listener, seminar(9)) == ["ann", "bob"]


def test_following_many_layers_takes_as_few_queries_as_following_none(trained, listener, monkeypatch):
    def queries():
        listener.refresh()
        with monkeypatch.context() as counting:
            counting.setattr(listener.store.database, "query", query := Mock(wraps=listener.store.database.query))
            listener.refresh()
        return query.call_count

    before = queries()
    report_run(trained)
    assert queries() == before


def test_a_backup_carries_layers_and_their_votes(trained, tmp_path, closes):
    report_run(trained, ["ann", "bob"])
    elsewhere = Engine(closes(open_store(tmp_path / "elsewhere", StoreSettings())), Policy())
    elsewhere.load_layers("default")
    restore(elsewhere.store, backup_of(trained.store))
    restore(trained.store, backup_of(elsewhere.store))
    for engine in (elsewhere, trained):
        engine.refresh()
        assert junked_for(engine, seminar(9)) == ["ann", "bob"]
        teach(engine, "cy", Label.SPAM, seminar(2))
        assert "newcomer" in junked_for(engine, seminar(9))


def test_restoring_a_backup_gives_up_the_layers_that_came_after_it(trained, listener):
    report_run(trained, ["ann"])
    backup = backup_of(trained.store)
    report_run(trained, ["bob"])
    listener.refresh()
    restore(trained.store, backup)
    listener.refresh()
    assert junked_for(listener, seminar(9)) == ["ann"]


@pytest.mark.parametrize("seed", range(2))
def test_once_all_users_have_gone_the_shared_model_is_as_it_was(trained, seed):
    before, chance, users = shared_lessons(trained), random.Random(seed), ["ann", "bob", "cy", "dee"]
    mail = [make(number) for make in (ham, spam, seminar) for number in (1, 1000, 1001)]
    for _ in range(30):
        user, message = chance.choice(users), chance.choice(mail)
        if chance.random() < 0.2:
            forget(trained, [extract(message).key], layer(user))
        else:
            teach(trained, user, chance.choice([Label.HAM, Label.SPAM]), message, act=chance.choice(list(Act)))
        assert before <= shared_lessons(trained), "users have overruled what the model was taught itself"
    for user in users:  # Chance alone seldom makes three users agree.
        teach(trained, user, Label.SPAM, seminar(2000))
    assert shared_lessons(trained) != before
    for user in users:
        erase(trained, layer(user))
    assert shared_lessons(trained) == before


def test_users_who_report_at_one_moment_on_several_machines_agree(trained, another_store):
    engines = {user: Engine(another_store(), Policy()) for user in ("ann", "bob", "cy")}
    ready = Barrier(len(engines))

    def report(number, user):
        ready.wait()
        teach(engines[user], user, Label.SPAM, seminar(number))

    with ThreadPoolExecutor(len(engines)) as threads:
        list(threads.map(report, range(3), engines))
    trained.refresh()
    assert "newcomer" in junked_for(trained, seminar(9))
