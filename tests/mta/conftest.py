import asyncio
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

import pytest
import uvloop

from mailfilter.config import load_config
from mailfilter.daemon.ports import Ports
from mailfilter.daemon.supervision import Supervisor, configured_services
from mailfilter.judge import Policy
from mailfilter.service import Context
from tests.mta.clients import SmtpClient
from tests.mta.next_hop import NextHop
from tests.servers.ports import free_port


class Services:
    """The daemon's services in a thread, which start far sooner than a process does."""

    def __init__(self, context):
        started = Future()
        self._thread = threading.Thread(target=lambda: uvloop.run(self._run(context, started)))
        self._thread.start()
        self._stop = started.result()

    async def _run(self, context, started):
        try:
            supervisor = Supervisor(configured_services(context), context.engine.store.problems)
            await supervisor.start()
        except Exception as error:
            started.set_exception(error)
            return
        stopping = Future()
        started.set_result(stopping)
        await asyncio.wrap_future(stopping)
        await supervisor.stop()

    def close(self):
        if not self._stop.done():
            self._stop.set_result(None)
        self._thread.join()


@pytest.fixture
def socket_dir():
    """A folder whose name is short enough for a socket."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def serve(trained, config_file, state_dir, closes):
    def start(config_text, dry_run=False):
        config_file.write_text(config_text)
        config = load_config(config_file)
        trained.policy = Policy(config.filter, config.rule)
        sockets = closes(Ports({})).open(config)
        return closes(Services(Context(config, config_file, state_dir, trained, dry_run, sockets)))

    return start


@pytest.fixture
def next_hop(closes):
    return closes(NextHop())


@pytest.fixture
def protocol():
    """Tests of both relays parametrise this."""
    return "smtp"


@pytest.fixture
def connect(address, protocol, closes):
    return lambda: closes(SmtpClient(address, "LHLO" if protocol == "lmtp" else "EHLO"))


@pytest.fixture
def relay(serve, address, next_hop, protocol, connect):
    """Start a relay with further config, and return a client of it."""

    def start(more=""):
        serve(f'[{protocol}]\nlisten = "{address}"\nrelay = "{next_hop.address}"\nworkers = 1\n{more}')
        return connect()

    return start
