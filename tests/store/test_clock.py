"""A clock that is wrong for a while erases nothing."""

import time

import pytest

from mailfilter.daemon.upkeep import Upkeep
from mailfilter.lesson import Label
from mailfilter.store import lessons
from mailfilter.store.clock import DAY
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.searching import Search
from mailfilter.teach.door import record
from tests.mailbag import first_lessons
from tests.records import decision

YEARS = 3 * 365


@pytest.fixture
def tidy_on(engine, monkeypatch):
    """Sets this process's idea of the time to so many days from now, and returns what is left after tidying."""
    monkeypatch.setattr(lessons, "MIN_PER_LABEL", 10)
    start = time.time()
    record(engine, [PackedLesson.of(each)._replace(taught_at=start) for each in first_lessons()])
    engine.store.history.record([decision(1)])

    def tidy(day):
        monkeypatch.setattr(time, "time", lambda: start + day * DAY)
        Upkeep(engine).tidy()
        return engine.store.lessons.counts("default")[Label.HAM], len(engine.store.history.search(Search()))

    return tidy


@pytest.mark.parametrize(
    "days",
    [
        [YEARS, YEARS + 1, 0],
        [-YEARS, -YEARS + 1, 0, 8],
        [YEARS, 0, YEARS + 9, 1],
        [-YEARS, 0, -YEARS, 1, 9],  # A flat battery: wrong at each start, until the network sets it.
    ],
)
def test_a_wrong_clock_erases_nothing(tidy_on, days):
    assert [tidy_on(day) for day in days] == [(40, 1)] * len(days)


def test_time_that_has_really_passed_counts_a_week_later(tidy_on):
    assert [tidy_on(day) for day in (YEARS, YEARS + 6, YEARS + 8)] == [(40, 1), (40, 1), (10, 0)]


def test_a_store_in_weekly_use_expires_on_time(tidy_on):
    assert [tidy_on(day)[1] for day in range(6, 97, 6)][-3:] == [1, 1, 0]


def test_a_clock_that_comes_back_changes_nothing_that_was_stored_meanwhile(tidy_on, engine):
    tidy_on(YEARS)
    engine.store.history.record([decision(1000, score=2e9)])
    before = engine.store.history.search(Search())
    tidy_on(1)
    assert engine.store.history.search(Search()) == before
