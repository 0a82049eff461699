"""Behind an MTA, users who keep a newsletter say nothing. Their history speaks for them."""

import pytest

from mailfilter.lesson import Label
from mailfilter.teach.sharing import agreement
from tests.mailbag import seminar
from tests.records import days_ago, decision
from tests.store.users import junked_for, report_run, shared_lessons, teach


def deliver(engine, users, days):
    recipients = " ".join(f"{user}@example.org" for user in users)
    entry = decision(seminar(50), "passed", at=days_ago(days), account="lmtp", extract=None, recipients=recipients)
    engine.store.history.record([entry])


@pytest.mark.parametrize(("reader", "is_learned"), [("bob", False), ("ann+news", True)])
def test_a_lone_report_teaches_nobody_else_if_another_user_gets_that_sender(trained, monkeypatch, reader, is_learned):
    monkeypatch.setattr(agreement, "WAIT_SECONDS", -1)
    monkeypatch.setitem(agreement.DOUBTS, Label.SPAM, (-1000, 1000))
    before = shared_lessons(trained)
    deliver(trained, ["ann", reader], days=7)
    teach(trained, "ann", Label.SPAM, seminar(1))
    assert (shared_lessons(trained) != before) == is_learned
    assert "ann" in junked_for(trained, seminar(2))


@pytest.mark.parametrize(("days", "is_junked_for_all"), [(7, False), (1, True)])
def test_three_reports_stop_a_new_run_and_not_what_more_have_long_received(trained, days, is_junked_for_all):
    deliver(trained, ["ann", "bob", "cy", "dee", "eve", "fay", "gus"], days)
    report_run(trained)
    assert junked_for(trained, seminar(9)) == ["ann", "bob", "cy", *["newcomer"] * is_junked_for_all]
