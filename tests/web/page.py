"""The status page on a store that a test has filled, with no watcher at work."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

from mailfilter.config import load_config
from mailfilter.daemon.ports import Ports
from mailfilter.service import Context
from mailfilter.web.server import services
from tests.records import account
from tests.servers.ports import free_port


@contextmanager
def serving_page(engine, state_dir, config_file, accounts, web="", dry_run=False):
    """Yields its port."""
    port = free_port()
    config_file.write_text(f'[web]\nlisten = "127.0.0.1:{port}"\n{web}\n' + "".join(map(account, accounts)))
    config, ports = load_config(config_file), Ports({})
    [server] = services(Context(config, config_file, state_dir, engine, dry_run, ports.open(config)))
    stopping = asyncio.Event()
    loop = asyncio.new_event_loop()
    with closing(ports), closing(loop), ThreadPoolExecutor(1) as thread:
        thread.submit(loop.run_until_complete, server.start()).result()
        serving = thread.submit(loop.run_until_complete, server.serve(stopping))
        try:
            yield port
        finally:
            loop.call_soon_threadsafe(stopping.set)
            serving.result()


def fetch(port, path, form=None, **headers):
    """The reply, with its body as `text`. Follows no redirect."""
    if form is not None:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET" if form is None else "POST", path, form and urlencode(form), headers)
        reply = connection.getresponse()
        reply.text = reply.read().decode()
    return reply
