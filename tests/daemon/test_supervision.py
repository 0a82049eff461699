import asyncio
import logging
import threading
import time

import pytest

from mailfilter.config import Config
from mailfilter.config.sections import StoreSettings
from mailfilter.daemon import supervision
from mailfilter.daemon.journal import LineFormatter
from mailfilter.daemon.lifecycle import Daemon
from mailfilter.daemon.supervision import Supervisor
from mailfilter.daemon.systemd import Notifier
from mailfilter.daemon.upkeep import DAY, Chore, Upkeep
from mailfilter.errors import ConfigError, StoreError
from mailfilter.judge import Verdict
from mailfilter.service import Context
from mailfilter.teach.door import record
from tests.mailbag import first_lessons, spam
from tests.records import decision
from tests.waiting import wait_for


class Scripted:
    name = "scripted"

    def __init__(self, crashes=0, good_starts=99):
        self.crashes, self.good_starts = crashes, good_starts
        self.starts = 0
        self.serving = asyncio.Event()
        self.has_finished = self.stuck = False

    async def start(self):
        self.starts += 1
        if self.starts > self.good_starts:
            raise ConfigError("the port is taken")

    async def serve(self, stopping):
        if self.starts <= self.crashes:
            raise RuntimeError("a bug")
        self.serving.set()
        await stopping.wait()
        self.has_finished = True

    def is_stuck(self):
        return self.stuck


@pytest.fixture
def problems(engine):
    return engine.store.problems


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(supervision, "FIRST_PAUSE", 0.001)


async def test_a_service_that_crashes_is_restarted_alone(problems):
    crashing, steady = Scripted(crashes=3), Scripted()
    supervisor = Supervisor([crashing, steady], problems)
    await supervisor.start()
    await crashing.serving.wait()
    await supervisor.stop()
    assert (crashing.starts, steady.starts) == (4, 1)
    assert crashing.has_finished and steady.has_finished
    assert not problems.all()


async def test_a_service_that_cannot_restart_counts_as_stuck(problems):
    supervisor = Supervisor([Scripted(crashes=1, good_starts=1)], problems)
    await supervisor.start()
    assert await asyncio.to_thread(wait_for, supervisor.stuck) == ["scripted"]
    assert problems.all() == ["scripted has stopped: the port is taken"]
    await supervisor.stop()


async def test_a_failed_start_stops_what_had_started(problems):
    first = Scripted()
    with pytest.raises(ConfigError):
        await Supervisor([first, Scripted(good_starts=0)], problems).start()
    assert first.has_finished


async def test_the_watchdog_is_fed_only_while_services_make_progress(engine, state_dir, notices, monkeypatch):
    async def three_beats_from(is_wanted):
        while not is_wanted(await asyncio.to_thread(notices)):
            pass
        return ["WATCHDOG" in await asyncio.to_thread(notices) for _ in range(3)]

    monkeypatch.setenv("WATCHDOG_USEC", "80000")
    service, context = Scripted(), Context(Config(), state_dir, state_dir, engine)
    running = asyncio.create_task(Daemon(context, Notifier(), lambda _: [service]).run())
    assert all(await three_beats_from(lambda notice: "READY" in notice))
    service.stuck = True
    assert not any(await three_beats_from(lambda notice: "no progress in scripted" in notice["STATUS"]))
    service.stuck = False
    assert all(await three_beats_from(lambda notice: "no progress" not in notice["STATUS"]))
    running.cancel()
    await asyncio.wait([running])


def test_a_chore_outlives_a_failing_store_and_says_so_once(problems, caplog):
    caplog.set_level(logging.INFO)
    stopping, turns = threading.Event(), iter(range(5, -1, -1))

    def work():
        if next(turns):
            raise StoreError("disk full")
        stopping.set()

    chore = Chore("saving", work, 0, stopping, problems)
    chore.thread.start()
    chore.thread.join()
    assert caplog.messages == ["saving has stopped: disk full", "saving works again"]


def test_models_follow_the_log(engine):
    engine.load()
    with Upkeep(engine):
        record(engine, first_lessons())
        wait_for(lambda: engine.judge(spam(1000)).verdict is Verdict.SPAM)


def test_tidying_expires_history_but_not_its_totals(engine):
    engine.store.settings, history = StoreSettings(history_days=10), engine.store.history
    history.record([decision(number, at=time.time() - days * DAY) for number, days in enumerate([100, 50, 11, 9])])
    Upkeep(engine).tidy()
    assert engine.store.database.query("SELECT count(*) FROM history") == [(1,)]
    assert history.totals() == {"home": {"junked": 4}}


def test_tidying_maintains_only_the_models_that_changed(engine, monkeypatch):
    maintained, upkeep = [], Upkeep(engine)
    monkeypatch.setattr("mailfilter.daemon.upkeep.maintain", lambda _, model: maintained.append(model))
    for model in ("a", "b"):
        record(engine, first_lessons(1), model)
        upkeep.tidy()
    assert maintained == ["a", "b"]


@pytest.mark.parametrize("separator", ["\n", "\r", "\x85", "\u2028", "\x1b[1G", "\0", "x" * 50_000 + "\n"], ids=len)
def test_mail_cannot_forge_a_log_line(separator):
    subject = f"Hi{separator}<2>forged"
    record = logging.makeLogRecord({"msg": "junked %s", "args": (subject,), "levelno": logging.INFO})
    record.exc_info = ValueError, ValueError(subject), None
    lines = LineFormatter(for_journal=True).format(record).splitlines()
    assert [line[:12] for line in lines] == ["<6>junked Hi", "<6>  ValueEr"]
    assert all(line.isprintable() and len(line.encode()) < 48_000 for line in lines)
