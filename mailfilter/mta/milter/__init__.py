"""[milter]: tags mail while the MTA receives it. On any fault we hang up, and the MTA takes its default action."""

import asyncio
import logging
from typing import cast

from mailfilter.mta.connections import GRACE_SECONDS, IdleTimer, Server, Session
from mailfilter.mta.listener import Listener
from mailfilter.mta.milter.dialogue import Dialogue
from mailfilter.mta.milter.packets import ProtocolError
from mailfilter.mta.sockets import acknowledge
from mailfilter.service import Context, Service

logger = logging.getLogger(__name__)


class MilterSession(Session):
    def __init__(self, dialogue: Dialogue, idle_seconds: float) -> None:
        self.ended = asyncio.Event()
        self._dialogue = dialogue
        self._idle_seconds = idle_seconds
        self._is_finishing = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = IdleTimer(self._idle_seconds, self._give_up)

    def data_received(self, data: bytes) -> None:
        self._timer.restart()
        try:
            if replies := self._dialogue.feed(data):
                self._transport.write(replies)
            else:
                acknowledge(self._transport)
        except ProtocolError as error:
            logger.warning("milter: hanging up on a client: %s", error)
            self._transport.close()
        if self._dialogue.is_over:
            self._transport.close()
        elif self._is_finishing:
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
        if self._dialogue.is_idle:
            self._transport.close()

    def _give_up(self) -> None:
        logger.warning("milter: hanging up on a client that was silent for `idle_seconds`")
        self._transport.abort()


class MilterServer(Server):
    name = "milter"

    def new_session(self) -> MilterSession:
        return MilterSession(Dialogue(self.checkpoint, self.settings.reject_threshold), self.settings.idle_seconds)


def services(context: Context) -> list[Service]:
    return [Listener(context, MilterServer)]
