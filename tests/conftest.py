import io
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress

import pexpect
import pytest

from mailfilter.cli import main
from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.judge import Policy
from mailfilter.lesson import Lesson, Origin
from mailfilter.mail.extract import extract
from mailfilter.store import open_store
from mailfilter.teach.door import record
from tests.accounts.site import Site
from tests.mailbag import first_lessons
from tests.servers.daemon import Daemon, run_command
from tests.servers.dovecot import dovecot
from tests.servers.internet import loopback_internet
from tests.servers.tokens import token_server

IN_MEMORY, ROOM_NEEDED = "/dev/shm", 2 << 30


def pytest_configure():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # For the workers, as the command does for itself.
    # Scratch stores and queues lie in memory where there is room, since they would spend their time in fsync.
    with suppress(FileNotFoundError):
        memory = os.statvfs(IN_MEMORY)
        if memory.f_bavail * memory.f_frsize >= ROOM_NEEDED and not memory.f_flag & (os.ST_NOEXEC | os.ST_RDONLY):
            tempfile.tempdir = os.environ.setdefault("TMPDIR", IN_MEMORY)


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test sees the real user's config or state."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))


@pytest.fixture(scope="session")
def server():
    with dovecot(tls=True) as running:
        yield running


@pytest.fixture
def state_dir(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def engine(state_dir):
    store = open_store(state_dir, StoreSettings())
    yield Engine(store, Policy())
    store.close()


@pytest.fixture
def trained(engine):
    record(engine, first_lessons())
    engine.refresh()
    return engine


@pytest.fixture
def cli(state_dir):
    """Run the real command on the test's state folder. Fails unless it exits with `status`."""

    def run(*arguments, stdin=b"", status=0):
        command = [sys.executable, "-m", "mailfilter", "--state-dir", state_dir, *arguments]
        done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, check=False)
        assert done.returncode == status, done.stderr.decode()
        return done

    return run


@pytest.fixture
def closes():
    """closes(thing) returns the thing, and closes it when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def config_file(tmp_path):
    return tmp_path / "config.toml"


@pytest.fixture
def command(config_file, state_dir, capsys):
    """Run a command in this process, and return what it printed. Fails unless it exits with `status`."""
    config_file.touch()

    def run(*arguments, status=0):
        found = main(list(map(str, ["--config", config_file, "--state-dir", state_dir, *arguments])))
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


@pytest.fixture
def start_daemon(config_file, state_dir, tmp_path):
    with ExitStack() as running:

        def start(launcher=(), **environment):
            log_path, command = tmp_path / "daemon.log", [*launcher, *run_command(config_file, state_dir)]
            with log_path.open("wb") as log:
                daemon = Daemon(subprocess.Popen(command, stderr=log, env={**os.environ, **environment}), log_path)
            running.callback(daemon.stop)
            return daemon

        yield start


@pytest.fixture
def notices(tmp_path, monkeypatch):
    """Stands where systemd would. Calling it returns the fields of the next notification."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        name = f"mailfilter-test-{os.getpid()}-{tmp_path.name}"
        channel.bind(f"\0{name}")
        channel.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
        yield lambda: dict(line.split("=", 1) for line in channel.recv(65536).decode().split("\n"))


@pytest.fixture(params=["google", "microsoft"])
def authority(request, tmp_path, monkeypatch):
    ca_file = tmp_path / "authority.pem"
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with token_server(request.param, ca_file) as running:
        yield running


@pytest.fixture
def internet(tmp_path, monkeypatch):
    """Any test that lets `init` look for a server needs this."""
    with loopback_internet(tmp_path, monkeypatch) as running:
        yield running


@pytest.fixture
def user(server):
    return server.user()


@pytest.fixture
def config(tmp_path):
    return tmp_path / "settings" / "config.toml"


@pytest.fixture
def terminal(config, state_dir):
    """Start the real command on a terminal of its own."""
    started = []

    def start(*arguments):
        command = ["-m", "mailfilter", "--config", config, "--state-dir", state_dir, *arguments]
        started.append(pexpect.spawn(sys.executable, list(map(str, command)), encoding="utf-8", timeout=90))
        started[-1].logfile_read = io.StringIO()
        return started[-1]

    yield start
    for each in started:
        each.close(force=True)


@pytest.fixture
def site_on(tmp_path):
    with ExitStack() as stack:
        yield lambda server: Site(server.user(), tmp_path, stack)


@pytest.fixture
def site(server, site_on):
    return site_on(server)


@pytest.fixture
def teach(engine):
    def teach_one(message, label, origin=Origin.TRAINED, folder=None):
        news = record(engine, [Lesson(extract(message), label, origin, folder)])
        engine.refresh()
        return news

    return teach_one
