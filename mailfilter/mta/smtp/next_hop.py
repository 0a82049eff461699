"""An SMTP and LMTP client for the one next hop, with connections kept for the next message.

Whatever goes wrong, other than a plain refusal, raises NextHopError and closes the connection.
"""

import asyncio
import re
import socket
import ssl
import textwrap
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

from mailfilter.config.address import Address, parse_address
from mailfilter.config.listeners import LmtpSettings, RelaySettings
from mailfilter.errors import ConfigError, remedy_for
from mailfilter.mta.smtp.arguments import Path
from mailfilter.mta.smtp.content import stuffed

KEEP_SECONDS = 2.0  # An idle connection holds one of the next hop's processes. Postfix keeps its own as long.
MAX_REPLY_BYTES = 64 * 1024
MAX_XFORWARD_CHARS = 500  # A command has at most 512.

_REPLY = re.compile(rb"(?:\d{3}-[^\n]*+\n)*+(\d{3})(?: [^\n]*+|\r?)\n")
# "Closing", "must start TLS or log in": about our connection, so no reason to bounce the message.
_NOT_ABOUT_THE_MESSAGE = (421, 530)


class NextHopError(Exception):
    """The next hop is down, slow, gone or out of step."""


class Reply(NamedTuple):
    code: int
    text: bytes  # Whole, codes included, without the last line end.

    @property
    def is_refusal(self) -> bool:
        return self.code >= 400


class Route(NamedTuple):
    address: Address
    greeting: str  # The EHLO or LHLO command.
    seconds: float
    tls: ssl.SSLContext | None


def route_to_next_hop(section: str, settings: RelaySettings) -> Route:
    authorities = settings.relay_ca_file
    try:
        tls = ssl.create_default_context(cafile=authorities) if settings.relay_starttls else None
    except OSError as error:
        raise ConfigError(
            f"{section}.relay_ca_file: cannot use {authorities}: {error.strerror}; name a readable PEM file"
        ) from None
    verb = "LHLO" if isinstance(settings, LmtpSettings) else "EHLO"
    return Route(parse_address(settings.relay), f"{verb} {socket.gethostname()}", settings.relay_seconds, tls)


class NextHopConnection:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._writer: asyncio.StreamWriter | None = None
        self._unread = b""
        self._extensions: dict[str | None, list[str]] = {}

    async def open(self) -> None:
        address, greeting, _, tls = self._route
        async with self._exchange():
            self._reader, self._writer = await (
                asyncio.open_unix_connection(address.path)
                if address.path
                else asyncio.open_connection(address.host, address.port)
            )
            await self._expect(220)
            if tls:
                await self._expect(250, greeting)
                await self._expect(220, "STARTTLS")
                self._unread = b""  # Anyone could have sent it (RFC 3207, 4.2).
                await self._writer.start_tls(tls, server_hostname=address.host)
            lines = (await self._expect(250, greeting)).text.decode("latin-1").upper().splitlines()[1:]
            self._extensions = {words[0]: words[1:] for line in lines if (words := line[4:].split())}

    async def mail(self, sender: Path, client: Mapping[str, str]) -> Reply:
        """`client` holds the XFORWARD attributes. They serve the next hop's log, so it is free to refuse them."""
        known = [f"{name}={value}" for name, value in client.items() if name in self._extensions.get("XFORWARD", ())]
        async with self._exchange():
            if self._unread:
                raise NextHopError(f"it sent {self._unread[:200]!r} unasked")
            for some in textwrap.wrap(
                " ".join(known), MAX_XFORWARD_CHARS, break_long_words=False, break_on_hyphens=False
            ):
                await self._answer(2, f"XFORWARD {some}")
            return await self._answer(2, f"MAIL FROM:{sender.for_server(self._extensions)}")

    async def rcpt(self, recipient: Path) -> Reply:
        async with self._exchange():
            return await self._answer(2, f"RCPT TO:{recipient.for_server(self._extensions)}")

    async def data(self, blocks: Iterable[bytes]) -> Reply | None:
        """Send the message. Returns the refusal if the next hop would not hear it; else `outcome` is due."""
        async with self._exchange():
            if (reply := await self._answer(3, "DATA")).is_refusal:
                return reply
        assert self._writer
        held = b""  # The last block goes out together with the dot, so a small message is one packet.
        for block in stuffed(blocks):
            if held:
                async with self._exchange():
                    self._writer.write(held)
                    await self._writer.drain()
                await asyncio.sleep(0)  # drain() gives other messages no turn while the next hop keeps up.
            held = block
        async with self._exchange():
            self._writer.write(held + b".\r\n")
        return None

    async def outcome(self) -> Reply:
        """The reply to the final dot. LMTP gives one for each accepted recipient."""
        async with self._exchange():
            return await self._answer(2)

    @property
    def is_open(self) -> bool:
        return self._writer is not None and not self._writer.is_closing()

    def quit(self) -> None:
        if self._writer and self.is_open:
            self._writer.write(b"QUIT\r\n")
            self._writer.close()

    def abort(self) -> None:
        if self._writer:
            self._writer.transport.abort()

    @asynccontextmanager
    async def _exchange(self) -> AsyncIterator[None]:
        try:
            if self._writer and not self.is_open:
                raise NextHopError("it closed the connection")
            async with asyncio.timeout(self._route.seconds):
                yield
        except ssl.SSLCertVerificationError as error:
            self.abort()
            remedy = remedy_for(error.verify_code, "relay", "relay_ca_file")
            raise NextHopError(f"its certificate is not trusted ({error.verify_message}): {remedy}") from error
        except OSError as error:
            self.abort()
            raise NextHopError(str(error) or f"no answer within {self._route.seconds:g} s") from error
        except BaseException:
            self.abort()
            raise

    async def _expect(self, code: int, command: str = "") -> Reply:
        reply = await self._answer(code // 100, command)
        if reply.code != code:
            raise NextHopError(f"it answered {command or 'the connection'} with {reply.text[:200]!r}")
        return reply

    async def _answer(self, success_digit: int, command: str = "") -> Reply:
        assert self._writer
        if command:
            self._writer.write(command.encode(errors="surrogateescape") + b"\r\n")
        while not (found := _REPLY.match(self._unread)):
            if len(self._unread) > MAX_REPLY_BYTES or re.search(rb"(?m)^(?!\d{3}-).*\n", self._unread):
                raise NextHopError(f"it sent no valid reply, but {self._unread[:200]!r}")
            if not (more := await self._reader.read(1 << 30)):
                raise NextHopError("it closed the connection")
            self._unread += more
        self._unread = self._unread[found.end() :]
        reply = Reply(int(found[1]), b"\r\n".join(found[0].splitlines()))
        if reply.code // 100 not in (success_digit, 4, 5) or reply.code in _NOT_ABOUT_THE_MESSAGE:
            raise NextHopError(f"it answered {reply.text[:200]!r}")
        return reply


class NextHop:
    def __init__(self, route: Route) -> None:
        self.route = route
        self._idle: dict[NextHopConnection, asyncio.TimerHandle] = {}

    async def begin(self, sender: Path, client: Mapping[str, str]) -> tuple[NextHopConnection, Reply]:
        """A connection that has been given MAIL, and its reply."""
        if self._idle:
            connection, expiry = self._idle.popitem()
            expiry.cancel()
            try:
                if not (reply := await connection.mail(sender, client)).is_refusal:
                    return connection, reply
                connection.quit()  # It may only limit the messages of one connection.
            except NextHopError as error:
                if isinstance(error.__cause__, TimeoutError):
                    raise  # No time is left. Any other fault may mean just that it closed an idle connection.
        connection = NextHopConnection(self.route)
        await connection.open()
        return connection, await connection.mail(sender, client)

    def keep(self, connection: NextHopConnection) -> None:
        """Only for a connection whose last message has had all its replies."""
        self._idle[connection] = asyncio.get_running_loop().call_later(KEEP_SECONDS, self._expire, connection)

    def _expire(self, connection: NextHopConnection) -> None:
        del self._idle[connection]
        connection.quit()
