"""What takes real processes: workers, signals, and a store that fails."""

import os
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.judge import Policy
from mailfilter.store import open_store
from mailfilter.store.sqlite.plain_database import PAGE_BYTES
from mailfilter.teach.door import record
from tests.mailbag import first_lessons, ham, spam
from tests.mta.clients import MilterClient, SmtpClient, milter_steps
from tests.mta.tags import untagged
from tests.servers.daemon import daemon
from tests.servers.postgresql import postgresql
from tests.waiting import wait_for


@pytest.fixture
def start(config_file, state_dir):
    with ExitStack() as running:

        def started(config_text):
            config_file.write_text(config_text)
            process = running.enter_context(daemon(config_file, state_dir))
            process.wait_for_log("ready:")
            return process

        yield started


@pytest.fixture
def milter_config(address):
    return f'[milter]\nlisten = "{address}"\nworkers = 2\n'


@pytest.fixture
def one_client_a_process(address, closes):
    return lambda: [closes(MilterClient(address)) for _ in range(2)]


def workers_of(running):
    tasks = Path(f"/proc/{running.process.pid}/task")
    return [int(pid) for children in tasks.glob("*/children") for pid in children.read_text().split()]


def recorded(store):
    return store.database.query("SELECT count(*) FROM history")[0][0]


def test_every_process_follows_lessons_and_a_dead_worker_is_replaced(
    start, engine, milter_config, one_client_a_process
):
    running = start(milter_config)
    clients = one_client_a_process()
    assert all(client.status(spam(1000)).endswith("reason=untrained") for client in clients)
    record(engine, first_lessons())
    wait_for(lambda: all(client.status(spam(1000)).startswith("Yes") for client in clients))

    (worker,) = workers_of(running)
    os.kill(worker, signal.SIGKILL)
    assert clients[1].is_hung_up()
    running.wait_for_log("starting another")
    assert all(client.status(spam(1000)).startswith("Yes") for client in one_client_a_process())
    wait_for(lambda: workers_of(running))


def test_sigterm_finishes_what_is_in_flight(start, trained, milter_config, one_client_a_process, next_hop, socket_dir):
    relay = f"unix:{socket_dir}/smtp"
    running = start(f'{milter_config}[smtp]\nlisten = "{relay}"\nrelay = "{next_hop.address}"\nworkers = 2')
    milters = one_client_a_process()
    with SmtpClient(relay) as first, SmtpClient(relay) as second, SmtpClient(relay) as idle:
        for milter in milters:
            milter.take(milter_steps(spam(1000)))
        for client in first, second:
            client.begin()
            client.socket.sendall(ham(1000))
        for pid in [running.process.pid, *workers_of(running)]:  # As systemd does.
            os.kill(pid, signal.SIGTERM)
        assert idle.reply().startswith("421 4.3.2")
        for client in first, second:
            assert client.say(".").startswith("250")
            assert client.reply().startswith("421 4.3.2")
    assert all(milter.end()[-2].endswith(b"YES\0") for milter in milters)
    assert running.process.wait(60) == 0
    assert [untagged(message) for _, message in next_hop.deliveries] == [ham(1000)] * 2
    assert recorded(trained.store) == 4


def test_a_locked_store_delays_no_mail(relay, trained, state_dir):
    client = relay()
    with closing(sqlite3.connect(state_dir / "mailfilter.db")) as hog:
        hog.execute("BEGIN EXCLUSIVE")
        assert [client.send(ham(number))[0][:3] for number in range(1000, 1020)] == ["250"] * 20
    wait_for(lambda: recorded(trained.store) == 20)


def test_mail_is_tagged_from_the_last_model_while_postgresql_is_down(
    start, state_dir, milter_config, one_client_a_process, closes
):
    with postgresql() as database:
        settings = StoreSettings(url=database.new_database())
        with closing(open_store(state_dir, settings)) as store:
            record(Engine(store, Policy()), first_lessons())
        running = start(f'{milter_config}[store]\nurl = "{settings.url}"')
        clients = one_client_a_process()
        before = clients[0].status(spam(1000))
        database.stop("immediate")
        running.wait_for_log("following the lessons has stopped")
        assert before.startswith("Yes")
        assert [client.status(spam(1000)) for client in clients] == [before] * 2
        running.wait_for_log("recording history for", times=2)
        database.start()
        store = closes(open_store(state_dir, settings))
        wait_for(lambda: recorded(store) == 3)
        assert running.stop() == 0


def test_a_reload_gives_every_process_the_new_config(start, trained, config_file, milter_config, one_client_a_process):
    running = start(milter_config)
    old_workers = workers_of(running)
    config_file.write_text(f'{milter_config}[filter]\nblock = ["example.org"]')
    running.process.send_signal(signal.SIGHUP)
    running.wait_for_log("reloaded:")
    assert all(client.status(ham(1000)).endswith("reason=blocked") for client in one_client_a_process())
    wait_for(lambda: len(workers_of(running)) == 1)
    assert workers_of(running) != old_workers


def test_a_reload_refuses_nobody_and_waits_for_nobody(start, trained, address, milter_config, one_client_a_process):
    running = start(milter_config)
    idle, slow = one_client_a_process()
    slow.take(milter_steps(spam(1000)))
    running.process.send_signal(signal.SIGHUP)
    while "reloaded:" not in running.log():
        with MilterClient(address) as client:
            assert client.status(spam(1000)).startswith("Yes")
    assert slow.end()[-2].endswith(b"YES\0")
    assert all(client.status(spam(1000)).startswith("Yes") for client in (idle, slow))
    assert running.stop() == 0
    assert "cutting off" not in running.log()


def test_a_reload_can_give_an_address_to_another_listener(start, config_file, address, next_hop, socket_dir):
    def config(milter, smtp):
        return f'[milter]\nlisten = "{milter}"\nworkers = 1\n[smtp]\nlisten = "{smtp}"\nrelay = "{next_hop.address}"'

    running = start(config(address, f"unix:{socket_dir}/old"))
    config_file.write_text(config(f"unix:{socket_dir}/new", address))
    running.process.send_signal(signal.SIGHUP)
    running.wait_for_log("reloaded:")
    with SmtpClient(address) as client:
        assert client.banner.startswith("220")
    assert [path.name for path in socket_dir.iterdir()] == ["new"]
    assert running.stop() == 0
    assert not list(socket_dir.iterdir())


def test_every_worker_tags_through_a_repair_and_then_writes_to_the_new_store(
    start, trained, state_dir, milter_config, one_client_a_process
):
    running, database = start(milter_config), trained.store.database
    clients = one_client_a_process()
    before = [client.status(spam(1000)) for client in clients]
    wait_for(lambda: recorded(trained.store) == 2)
    database.scrub()
    [(page,)] = database.query("SELECT rootpage FROM sqlite_master WHERE name = 'history_by_time'")
    where = [f"of={database.path}", f"bs={PAGE_BYTES}", f"seek={page - 1}", "count=1", "conv=notrunc"]
    subprocess.run(["dd", "if=/dev/zero", *where], check=True, capture_output=True)
    database.query("UPDATE clock SET believed = believed + 1")  # Each process then drops the pages that it has cached.
    assert [client.status(spam(1000)) for client in clients] == before
    running.wait_for_log("Nothing was lost")
    assert [client.status(spam(1000)) for client in clients] == before
    wait_for(lambda: recorded(trained.store) == 6)
