"""[spamd]: judges and learns for spamc, Exim and SpamAssassin's other clients.

The client keeps its own copy of the message, so no fault of ours can lose it.
"""

import asyncio
import logging
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain

from mailfilter.errors import StoreError
from mailfilter.judge import Verdict
from mailfilter.mail.extract import READ_BYTES
from mailfilter.mail.headers import FieldFinder, header_size, holds_end_of_header
from mailfilter.mta.connections import GRACE_SECONDS, Server, Session
from mailfilter.mta.envelope import Envelope, return_path, split_preamble
from mailfilter.mta.listener import Listener
from mailfilter.mta.spamd import wire
from mailfilter.mta.spamd.tell import Feedback
from mailfilter.mta.spamd.wire import Command, ProtocolError, Request, points, report, symbols
from mailfilter.mta.spool import BLOCK_BYTES, Spool
from mailfilter.mta.tagging import is_shadow
from mailfilter.service import Context, Service
from mailfilter.store.history import Action

MAX_PREAMBLE = 1000


_find_exims_sender = FieldFinder(b"X-Envelope-From")

logger = logging.getLogger(__name__)


class SpamdServer(Server):
    name = "spamd"
    busy_reply = wire.failure("Too many connections, try again later")
    stranger_reply = wire.failure("Your address is not among the allowed clients")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._spam_threshold = context.config.filter.spam_threshold
        self._feedback = Feedback(context, self.checkpoint.judge)

    def new_session(self) -> "SpamdSession":
        return SpamdSession(self)

    async def reply(self, request: Request, preamble: bytes, message: Spool, client: socket.socket) -> Iterable[bytes]:
        if request.command is Command.TELL:
            return [await asyncio.to_thread(self._feedback.tell, request, message.content().whole, client)]
        return self._verdict(request, preamble, message)

    def _verdict(self, request: Request, preamble: bytes, message: Spool) -> Iterable[bytes]:
        # Exim names the sender in a field of its own, which becomes Return-Path on delivery.
        sender = next(_find_exims_sender(message.head()), None) if preamble else None
        envelope = Envelope(
            [request.user] if request.user else [], return_path(sender.value.strip()) if sender else b""
        )
        decision = self.checkpoint.decide(message.content(), envelope, self.settings.reject_threshold)
        # Only the client knows whether it goes on to reject the message.
        self.checkpoint.record(decision._replace(action=Action.TAGGED) if decision.refusal else decision)
        judged = decision.judged
        assert judged
        is_silent = decision.edits is None or is_shadow(decision.edits)
        is_spam = judged.tag.verdict is Verdict.SPAM and not is_silent

        def content() -> Iterable[bytes]:
            match request.command:
                case Command.PROCESS:
                    return chain([preamble], message.blocks(decision.edits))
                case Command.HEADERS:
                    return chain([preamble], _header(message.blocks(decision.edits)))
                case Command.SYMBOLS:
                    return [symbols(judged)]
                case Command.REPORT | Command.REPORT_IFSPAM if is_spam or request.command is Command.REPORT:
                    return [report(judged, self.checkpoint.judge.clues(judged))]
            return []

        score = 0.0 if is_silent else points(judged, self._spam_threshold, bool(decision.refusal))
        return chain([request.verdict(is_spam, score, sum(map(len, content())))], content())


class SpamdSession(asyncio.StreamReaderProtocol, Session):
    def __init__(self, server: SpamdServer) -> None:
        self.ended = asyncio.Event()
        self._server = server
        self._reader = asyncio.StreamReader(wire.MAX_REQUEST_HEADER)
        self._has_begun = False
        super().__init__(self._reader, self._converse)

    def finish(self) -> None:
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._end_if_idle)

    def _end_if_idle(self) -> None:
        if not self._has_begun:
            self.ended.set()

    async def _converse(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        try:
            with suppress(OSError):  # The client has gone, or was silent for `idle_seconds`.
                async with asyncio.timeout(self._server.settings.idle_seconds) as self._patience:
                    await self._serve_request()
                    writer.close()
                    await writer.wait_closed()
        finally:
            self.ended.set()

    async def _serve_request(self) -> None:
        try:
            if not (lines := await self._read_request_lines()):
                return  # A monitor's probe.
            request = Request.parse(lines)
            if request.command in (Command.PING, Command.SKIP):
                await self._send([wire.PONG] if request.command is Command.PING else [])
                return
            is_sent_back = request.command in (Command.PROCESS, Command.HEADERS)
            with closing(Spool(wire.MAX_MESSAGE if is_sent_back else READ_BYTES)) as message:
                preamble = await self._receive(message, request.length)
                if message.fault and is_sent_back:  # Otherwise it is judged by its start.
                    raise StoreError(f"the folder for temporary files failed: {message.fault}")
                client = self._writer.get_extra_info("socket")
                await self._send(await self._server.reply(request, preamble, message, client))
        except ProtocolError as error:
            await self._refuse(error, wire.failure(str(error), os.EX_PROTOCOL))
        except StoreError as error:
            await self._refuse(error, wire.failure("Out of storage, try again later"))

    async def _read_request_lines(self) -> list[bytes]:
        lines: list[bytes] = []
        size = 0
        with suppress(ValueError):  # One line is over the reader's limit.
            while size <= wire.MAX_REQUEST_HEADER:
                if not (line := await self._reader.readline()).strip():
                    return lines
                self._has_begun = True
                lines.append(line)
                size += len(line)
        raise ProtocolError(f"the request's header is over {wire.MAX_REQUEST_HEADER} bytes")

    async def _receive(self, message: Spool, length: int | None) -> bytes:
        """Returns the message's preamble."""
        most = wire.MAX_MESSAGE + 1 if length is None else length
        try:
            start = await self._reader.readexactly(min(most, MAX_PREAMBLE))
        except asyncio.IncompleteReadError as short:
            start = short.partial
        preamble, block = split_preamble(start)
        message.write(block)
        while block := await self._reader.read(min(most - len(preamble) - message.size, BLOCK_BYTES)):
            self._note_progress()
            message.write(block)
        size = len(preamble) + message.size
        if size > wire.MAX_MESSAGE or length not in (None, size):
            raise ProtocolError(f"the message is {'too large' if length is None else 'shorter than Content-length'}")
        return preamble

    async def _send(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self._writer.write(block)
            await self._writer.drain()
            self._note_progress()

    async def _refuse(self, error: Exception, reply: bytes) -> None:
        logger.warning("spamd: refused a request: %s", error)
        await self._send([reply])

    def _note_progress(self) -> None:
        self._patience.reschedule(asyncio.get_running_loop().time() + self._server.settings.idle_seconds)


def _header(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Up to and with the empty line. spamc adds the body from its own copy."""
    for block in blocks:
        if holds_end_of_header(block):
            yield block[: header_size(block) or block.index(b"\n") + 1]
            return
        yield block


def services(context: Context) -> list[Service]:
    return [Listener(context, SpamdServer)]
