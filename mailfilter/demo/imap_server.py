"""A throwaway IMAP server on loopback. The only importer of pymap."""

import asyncio
import socket
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from proxyprotocol.sock import SocketInfoLocal
from pymap.backend.dict import DictBackend
from pymap.imap import IMAPServer


@contextmanager
def imap_server(user: str, password: str) -> Iterator[int]:
    """Yield its port. It serves from a thread."""
    stopping = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or most replies wait 40 ms.
        thread = threading.Thread(target=asyncio.run, args=[_serve(listening, user, password, stopping)])
        thread.start()
        try:
            yield listening.getsockname()[1]
        finally:
            stopping.set()
            thread.join()


async def _serve(listening: socket.socket, user: str, password: str, stopping: threading.Event) -> None:
    unused = dict.fromkeys(["host", "port", "debug", "cert", "key", "tls", "passlib_cfg", "proxy_protocol"])
    backend, config = await DictBackend.init(
        Namespace(demo_user=user, demo_password=password, demo_data=False, **unused)
    )
    config.apply_context()
    server = IMAPServer(backend.login, config)

    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.CancelledError):
            await server(reader, writer, SocketInfoLocal(writer))

    accepting = await asyncio.start_server(attend, sock=listening)
    await asyncio.to_thread(stopping.wait)
    accepting.close()
