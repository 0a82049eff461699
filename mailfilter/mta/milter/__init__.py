"""[milter]: tags mail while the MTA receives it. On any fault we hang up, and the MTA takes its default action."""

import asyncio
import logging
from typing import cast

from mailfilter.mta.connections import GRACE_SECONDS, IdleTimer, Server, Session
from mailfilter.mta.listener import Listener
from mailfilter.mta.milter.dialogue import Dialogue
from mailfilter.mta.milter.packets import ProtocolError
from mailfilter.mta.sockets import acknowledge
from mailfilter.mta.spool import Content
from mailfilter.service import Context, Service

logger = logging.getLogger(__name__)


class MilterSession(Session):
    def __init__(self, server: "MilterServer") -> None:
        self.ended = asyncio.Event()
        self.dialogue = Dialogue(server.checkpoint, server.settings.reject_threshold)
        self._server = server
        self._is_finishing = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = IdleTimer(self._server.settings.idle_seconds, self._give_up)

    def data_received(self, data: bytes) -> None:
        self._timer.restart()
        try:
            if replies := self.dialogue.feed(data):
                self._transport.write(replies)
            if self.dialogue.ended:
                self._server.answer_soon(self)
            elif not replies:
                acknowledge(self._transport)
        except ProtocolError as error:
            logger.warning("milter: hanging up on a client: %s", error)
            self._transport.close()
        if self.dialogue.is_over:
            self._transport.close()
        elif self._is_finishing:
            self._close_if_idle()

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def answer(self, content: Content) -> None:
        try:
            self._transport.write(self.dialogue.answer(content))
        except Exception:
            logger.exception("milter: hanging up on a client")
            self._transport.abort()
        if self._is_finishing:
            self._close_if_idle()

    def pause_writing(self) -> None:
        self._transport.pause_reading()  # Replies must not pile up for a client that does not read them.

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self.ended.set()

    def finish(self) -> None:
        self._is_finishing = True
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.dialogue.is_idle:
            self._transport.close()

    def _give_up(self) -> None:
        logger.warning("milter: hanging up on a client that was silent for `idle_seconds`")
        self._transport.abort()


class MilterServer(Server):
    name = "milter"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._waiting: list[MilterSession] = []

    def new_session(self) -> MilterSession:
        return MilterSession(self)

    def answer_soon(self, session: MilterSession) -> None:
        """Together with the other messages that end in this turn of the event loop. None waits for company."""
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._answer)
        self._waiting.append(session)

    def _answer(self) -> None:
        ended = {each: each.dialogue.ended for each in self._waiting if each.dialogue.ended and each.is_open}
        self._waiting = []
        for session, content in zip(ended, self.checkpoint.judge.read_together([*ended.values()]), strict=True):
            session.answer(content)


def services(context: Context) -> list[Service]:
    return [Listener(context, MilterServer)]
