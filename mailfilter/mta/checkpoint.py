"""Decides what happens to a message in transit. Works from memory alone, so the store can never delay mail."""

from mailfilter.judge import Verdict
from mailfilter.mta.decision import Decision, sending
from mailfilter.mta.envelope import Envelope
from mailfilter.mta.history_writer import HistoryWriter
from mailfilter.mta.judging import Judge, Judged
from mailfilter.mta.spool import Content
from mailfilter.mta.tagging import renamings
from mailfilter.service import Context
from mailfilter.store.history import Action

SPAM_REFUSED = b"550 5.7.1 Message refused as spam"


class Checkpoint:
    def __init__(self, context: Context, name: str) -> None:
        self._is_dry_run = context.dry_run
        self._is_shadow = context.config.transit.shadow
        self.judge = Judge(context.engine, context.config)
        self.problems = context.engine.store.problems
        self.history = HistoryWriter(context, name, self.judge)

    def decide(self, content: Content, envelope: Envelope, reject_threshold: float | None) -> Decision:
        if envelope.author:
            return self._submission(content, envelope)
        judged = self.judge.for_all(content, envelope)
        judgement = judged.judgement
        is_certain = judgement.verdict is Verdict.SPAM and reject_threshold and judgement.score >= reject_threshold
        # Whoever is refused wrongly must be able to say so (RFC 5321, 4.5.1).
        return self._decision(envelope, judged, bool(is_certain) and not envelope.is_for_postmaster)

    def decide_for_each(self, content: Content, envelope: Envelope) -> list[Decision]:
        if envelope.author:
            return [self._submission(content, envelope)]
        return [self._decision(envelope, judged, False) for judged in self.judge.for_each(content, envelope)]

    def record(self, decision: Decision) -> None:
        """Call this once the decision has taken effect, so that a message that is retried counts once."""
        self.history.add(decision)

    def _decision(self, envelope: Envelope, judged: Judged, is_refused: bool) -> Decision:
        if self._is_shadow or judged.tag.verdict is not Verdict.SPAM:
            action = Action.PASSED
        else:
            action = Action.REJECTED if is_refused else Action.TAGGED
        if self._is_dry_run:
            return Decision(envelope, None, None, judged, action)
        return Decision(envelope, judged.edits, SPAM_REFUSED if action is Action.REJECTED else None, judged, action)

    def _submission(self, content: Content, envelope: Envelope) -> Decision:
        """A user's own mail gets no tag, and may not bring one. Spam is noted, and makes no correspondents."""
        edits = None if self._is_dry_run or self._is_shadow else renamings(content.head)
        mail, judged = self.judge.for_author(content, envelope.author)
        if judged.tag.verdict is Verdict.SPAM:
            return Decision(envelope, edits, None, judged, Action.SENT_SPAM)
        return Decision(envelope, edits, sent=sending(mail, envelope))
