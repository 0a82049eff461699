"""TELL: `spamc -L`, by which a user, or a mail server for any user, says what a message is."""

import logging
import os
import socket

from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract, extract
from mailfilter.mail.headers import was_tagged_as_spam
from mailfilter.mta.callers import uid_of_peer, why_refused
from mailfilter.mta.judging import Judge
from mailfilter.mta.spamd import wire
from mailfilter.mta.spamd.wire import Request
from mailfilter.service import Context
from mailfilter.store.searching import SHORT_KEY
from mailfilter.teach.door import as_judged, teach
from mailfilter.teach.erasure import forget
from mailfilter.teach.user_actions import Act, UserAction

logger = logging.getLogger(__name__)


class Feedback:
    def __init__(self, context: Context, judge: Judge) -> None:
        self._engine = context.engine
        self._is_dry_run = context.dry_run
        self._settings = context.config.transit
        self._judge = judge

    def tell(self, request: Request, head: bytes, client: socket.socket) -> bytes:
        """Waits for the store, and raises StoreError."""
        if refusal := why_refused(uid_of_peer(client), request.user, self._settings):
            self._engine.store.problems.report("learning from one account", refusal, is_passing=True)
            return wire.failure("You may teach only for your own address", os.EX_NOPERM)
        user, mail = request.user, extract(head)
        layer = self._judge.log_of(user)
        if self._is_dry_run or not head.strip():
            return wire.told(None)
        if request.is_local("remove"):
            return wire.told("DidRemove" if forget(self._engine, [mail.key], layer) else None)
        if not request.is_local("set"):
            return wire.told(None)
        action = self._action(mail, request.label, user, was_tagged_as_spam(head))
        learned = teach(self._engine, [action], user or "spamd", layer)
        if learned.news:
            logger.info("spamd: learned %s as %s from %s", mail.key[:SHORT_KEY], action.label, user or "the site")
        return wire.told("DidSet" if learned.news else None)

    def _action(self, mail: Extract, label: Label, user: str, is_tagged: bool) -> UserAction:
        if label is Label.SPAM and user:
            return UserAction(mail, label, Act.MOVED)
        # Exim and others write headers of their own, so the lack of our tag proves nothing.
        example = UserAction(mail, label, Act.SORTED, was_spam=is_tagged or None)
        return as_judged(self._engine, [example], self._judge.log_of(user))[0]
