"""TELL: `spamc -L`, as Dovecot runs it when a user drags mail into Junk or out of it."""

import logging

from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract, extract
from mailfilter.mail.headers import was_tagged_as_spam
from mailfilter.mta.judging import Judge
from mailfilter.mta.spamd import wire
from mailfilter.mta.spamd.wire import Request
from mailfilter.service import Context
from mailfilter.store.searching import SHORT_KEY
from mailfilter.teach.door import as_judged, teach
from mailfilter.teach.user_actions import Act, Deed

logger = logging.getLogger(__name__)


class Feedback:
    def __init__(self, context: Context, judge: Judge) -> None:
        self._engine = context.engine
        self._is_dry_run = context.dry_run
        self._judge = judge

    def tell(self, request: Request, head: bytes) -> bytes:
        """Waits for the store, and raises StoreError."""
        user, mail = request.user, extract(head)
        layer = self._judge.log_of(user)
        if self._is_dry_run or not head.strip():
            return wire.told(None)
        if request.is_local("remove"):
            return wire.told("DidRemove" if self._engine.forget([mail.key], layer) else None)
        if not request.is_local("set"):
            return wire.told(None)
        deed = self._deed(mail, request.label, user, was_tagged_as_spam(head))
        learned = teach(self._engine, [deed], user or "spamd", layer)
        if learned.news:
            logger.info("spamd: learned %s as %s from %s", mail.key[:SHORT_KEY], deed.label, user or "the site")
        return wire.told("DidSet" if learned.news else None)

    def _deed(self, mail: Extract, label: Label, user: str, is_tagged: bool) -> Deed:
        if label is Label.SPAM and user:
            return Deed(mail, label, Act.MOVED)
        # Exim and others write headers of their own, so the lack of our tag proves nothing.
        example = Deed(mail, label, Act.SORTED, was_spam=is_tagged or None)
        return as_judged(self._engine, [example], self._judge.log_of(user))[0]
