"""One client's SMTP or LMTP session.

aiosmtpd reads and dispatches commands and does STARTTLS. Its MAIL, RCPT and DATA are replaced, because they rewrite
addresses, refuse DSN parameters and long lines, and give LMTP one reply for all recipients. Of its private
names we need two: `_reader` for DATA, and `_handler_coroutine` to stop it between commands.
"""

import asyncio
import logging
import ssl
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from typing import cast

from aiosmtpd.lmtp import LMTP
from aiosmtpd.smtp import SMTP, TLSSetupException

from mailfilter.config.listeners import RelaySettings
from mailfilter.mta.connections import IdleTimer, Session
from mailfilter.mta.smtp.arguments import XFORWARD_ATTRIBUTES, Path, parse_xforward
from mailfilter.mta.smtp.content import Unstuffer
from mailfilter.mta.smtp.next_hop import Reply
from mailfilter.mta.smtp.relay import TOO_LARGE, Relay
from mailfilter.mta.sockets import acknowledge
from mailfilter.mta.spool import BLOCK_BYTES, Spool

MAX_COMMAND_BYTES = 4096
NEVER = 1e8  # Seconds. aiosmtpd's own timer would hang up during a long upload, or while the next hop answers.

logger = logging.getLogger(__name__)
logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd's log, which quotes what clients send.


class SmtpSession(SMTP, Session):
    greeting = "EHLO"
    extensions: tuple[str, ...] = ("PIPELINING", "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES", "DSN")
    command_size_limit = MAX_COMMAND_BYTES
    command_size_limits = defaultdict(lambda: MAX_COMMAND_BYTES)  # noqa: RUF012
    line_length_limit = BLOCK_BYTES // 4  # Here only the size at which aiosmtpd's reader stops buffering.

    def __init__(
        self, settings: RelaySettings, hostname: str, tls: ssl.SSLContext | None, new_relay: Callable[[], Relay]
    ) -> None:
        self.ended = asyncio.Event()
        self._new_relay = new_relay
        self._size_limit = settings.max_message_mb << 20
        self._relay: Relay | None = None  # From MAIL to the end of the transaction.
        self._client: dict[str, str] = {}  # From XFORWARD.
        self._idle_seconds = settings.idle_seconds
        self._is_finishing = False
        self._is_clients_turn = True
        super().__init__(
            None,
            hostname=hostname,
            ident="mailfilter",
            enable_SMTPUTF8=True,
            tls_context=tls,
            timeout=NEVER,
            loop=asyncio.get_running_loop(),
        )

    def __dir__(self) -> list[str]:
        """aiosmtpd finds its commands by listing us, for each connection. Listing only these halves that cost."""
        commands = self.greeting, "HELO", "STARTTLS", "XFORWARD", "MAIL", "RCPT", "DATA", "RSET", "NOOP", "VRFY", "QUIT"
        return [f"smtp_{command}" for command in commands]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        is_new = self._handler_coroutine is None  # STARTTLS calls this a second time.
        super().connection_made(transport)
        self._wire = cast(asyncio.Transport, transport)
        self._end_transaction()
        if is_new and self._handler_coroutine:
            self._idle_timer = IdleTimer(self._idle_seconds, self._on_idle)
            self._handler_coroutine.add_done_callback(self._end)

    def data_received(self, data: bytes) -> None:
        self._idle_timer.restart()
        super().data_received(data)

    def finish(self) -> None:
        self._is_finishing = True
        if not self._relay:
            self._hang_up(b"421 4.3.2 Shutting down, try again later")

    async def smtp_EHLO(self, hostname: str) -> None:
        if not hostname:
            await self.push(f"501 5.5.4 Syntax: {self.greeting} hostname")
            return
        self._end_transaction()
        assert self.session
        self.session.host_name, self.session.extended_smtp = hostname, True
        lines = [self.hostname, *self.extensions, f"SIZE {self._size_limit}"]
        if self._needs_tls:
            lines.append("STARTTLS")
        xforward = " ".join(XFORWARD_ATTRIBUTES)
        await self.push("".join(f"250-{line}\r\n" for line in lines) + f"250 XFORWARD {xforward}")

    async def smtp_HELO(self, hostname: str) -> None:
        self._end_transaction()
        await super().smtp_HELO(hostname)

    async def smtp_RSET(self, argument: str) -> None:
        self._end_transaction()
        await super().smtp_RSET(argument)

    async def smtp_STARTTLS(self, argument: str) -> None:
        if self.tls_context and not self._needs_tls:
            await self.push("503 5.5.1 TLS is already active")
        else:
            await super().smtp_STARTTLS(argument)

    async def smtp_XFORWARD(self, argument: str | None) -> None:
        if self._relay:
            await self.push("503 5.5.1 A mail transaction is in progress")
        elif attributes := parse_xforward(argument):
            self._client |= attributes
            await self.push("250 2.0.0 Ok")
        else:
            await self.push("501 5.5.4 Syntax: XFORWARD attribute=value...")

    async def smtp_MAIL(self, argument: str | None) -> None:
        if await self.check_helo_needed(self.greeting):
            return
        if self._needs_tls:
            await self.push("451 4.7.0 Must issue STARTTLS first")  # The usual 530 would bounce our own MTA's mail.
        elif self._relay:
            await self.push("503 5.5.1 Nested MAIL command")
        elif not (sender := Path.parse("FROM", argument)):
            await self.push("501 5.5.4 Syntax: MAIL FROM:<address>")
        elif sender.declared_size > self._size_limit:
            await self.push(TOO_LARGE.text)
        else:
            self._relay = self._new_relay()
            self._is_clients_turn = False
            reply = await self._relay.mail(sender, self._client)
            await self._answer(reply.text, is_last=reply.is_refusal)

    async def smtp_RCPT(self, argument: str | None) -> None:
        if not self._relay:
            await self.push("503 5.5.1 Need MAIL command")
        elif not (recipient := Path.parse("TO", argument)):
            await self.push("501 5.5.4 Syntax: RCPT TO:<address>")
        else:
            self._is_clients_turn = False
            await self._answer((await self._relay.rcpt(recipient)).text)

    async def smtp_DATA(self, argument: str | None) -> None:
        if not self._relay or not self._relay.recipients:
            await self.push("503 5.5.1 No valid recipients")
            return
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        with closing(Spool(self._size_limit)) as message:
            await self._receive(message)
            self._is_clients_turn = False
            replies = await self._deliver(self._relay, message)
        await self._answer(b"\r\n".join(reply.text for reply in replies), is_last=True)

    async def handle_exception(self, error: Exception) -> str:
        """aiosmtpd would answer 500, which bounces the message. After a 421 the client tries again."""
        if isinstance(error, TLSSetupException):  # aiosmtpd hangs up by itself.
            logger.warning("a client's STARTTLS failed: %r", error.__cause__)
        else:
            logger.warning(
                "dropped a client: %r", error, exc_info=None if isinstance(error, ConnectionError) else error
            )
            self.transport = None  # Or the rest of a message would be read as commands.
        return "421 4.3.0 Internal error, try again later"

    @property
    def _needs_tls(self) -> bool:
        return self.tls_context is not None and self._wire.get_extra_info("ssl_object") is None

    def _end(self, commands: asyncio.Task[None]) -> None:
        if not commands.cancelled():
            commands.exception()  # Only a lost connection gets past handle_exception.
        self._end_transaction()
        self._idle_timer.cancel()
        self._wire.close()
        self.ended.set()

    async def _deliver(self, relay: Relay, message: Spool) -> list[Reply]:
        return await relay.deliver_to_all(message)

    async def _receive(self, message: Spool) -> None:
        unstuffer = Unstuffer()
        while unstuffer.excess is None:
            if not (block := await self._reader.read(1 << 30)):
                raise ConnectionResetError
            message.write(unstuffer.feed(block))
            if unstuffer.excess is None:
                acknowledge(self._wire)
        if unstuffer.excess:
            self._reader.feed_data(unstuffer.excess)  # Pipelined commands. We emptied the reader, so order is kept.

    async def _answer(self, reply: bytes, is_last: bool = False) -> None:
        self._is_clients_turn = True
        self._idle_timer.restart()
        await self.push(reply)
        if is_last:
            self._end_transaction()
            if self._is_finishing:
                self.finish()

    def _end_transaction(self) -> None:
        if self._relay:
            self._relay.close()
        self._relay, self._client = None, {}

    def _on_idle(self) -> None:
        if self._is_clients_turn:
            self._hang_up(b"421 4.4.2 Idle for too long")

    def _hang_up(self, reply: bytes) -> None:
        if self.transport and self._handler_coroutine:
            self._wire.write(reply + b"\r\n")
            self.transport = None  # aiosmtpd's loop ends on this, whatever commands are waiting.
            self._handler_coroutine.cancel()


class LmtpSession(SmtpSession, LMTP):
    greeting = "LHLO"
    # Delivery ends at the next hop, so notices of it are left to the client.
    extensions = tuple(name for name in SmtpSession.extensions if name != "DSN")
    smtp_LHLO = SmtpSession.smtp_EHLO

    async def _deliver(self, relay: Relay, message: Spool) -> list[Reply]:
        return await relay.deliver_to_each(message)
