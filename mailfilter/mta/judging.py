"""Judges a message in transit for its recipients, and says how to tag it. The listeners and `filter` all come here."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from mailfilter.config import Config
from mailfilter.config.listeners import TransitSettings
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.engine.users import log_of_user
from mailfilter.judge import Judgement, Verdict
from mailfilter.judge.terms import Reason
from mailfilter.mail.extract import Extract, extract
from mailfilter.mail.headers import Edit
from mailfilter.mta.envelope import Envelope
from mailfilter.mta.spool import HEAD_BYTES, Content
from mailfilter.mta.tagging import Tag, fields_to_tag
from mailfilter.spam.clues import Clue
from mailfilter.store.layer_names import model_in

CLUES = 8
KNOWN_USERS = 10_000


class Judged(NamedTuple):
    """One verdict, and the recipients whom it is for."""

    recipients: Sequence[str]
    model: str
    judgement: Judgement
    tag: Tag
    edits: list[Edit]

    @classmethod
    def of(
        cls, recipients: Sequence[str], model: str, judgement: Judgement, head: bytes, settings: TransitSettings
    ) -> "Judged":
        fields = list(fields_to_tag(head))
        tag = Tag.of(judgement, fields, settings)
        return cls(recipients, model, judgement, tag, tag.edits(fields, settings))


def log_in_transit(config: Config, user: str, model: str | None = None) -> str:
    """An account's own model counts only if it is mapped, since every worker holds each such model in memory."""
    if user and "@" not in user and config.transit.login_domain:
        user = f"{user}@{config.transit.login_domain}"
    return log_of_user(config, user, model or config.transit.model_of(user) or DEFAULT_MODEL)


class Judge:
    def __init__(self, engine: Engine, config: Config, model: str | None = None) -> None:
        """`model` judges for every recipient, whatever the config maps them to."""
        self._engine = engine
        self._settings = config.transit
        self._fallback = None if model else DEFAULT_MODEL
        self._models = {DEFAULT_MODEL, *config.transit.models.values()}
        self.log_of = lru_cache(KNOWN_USERS)(partial(log_in_transit, config, model=model))

    def load_models(self) -> None:
        for model in self._models:
            self._engine.load(model)
            self._engine.load_layers(model)

    def read_together(self, batch: Sequence[tuple[Content, Envelope]]) -> list[Content]:
        """A batch takes 7% less CPU at four connections. Large mail, and any that fails, is read by itself later."""
        contents = [content for content, _ in batch]
        if len(batch) > 1 and all(content.size < HEAD_BYTES and not envelope.author for content, envelope in batch):
            with suppress(Exception):
                mails = [extract(_as_delivered(*each)) for each in batch]
                scored = zip(mails, self._engine.scores(mails), strict=True)
                return [content._replace(scored=each) for content, each in zip(contents, scored, strict=True)]
        return contents

    def for_each(self, content: Content, envelope: Envelope) -> list[Judged]:
        """Recipients whose copies would be the same share one."""
        groups: dict[tuple[object, ...], tuple[list[str], str, Judgement]] = {}
        for recipient, log, judgement in self._judgements(content, envelope):
            model = model_in(log)
            outcome = model, judgement.verdict, judgement.reason, judgement.log_odds, judgement.folder
            groups.setdefault(outcome, ([], model, judgement))[0].append(recipient)
        return [Judged.of(*group, content.head, self._settings) for group in groups.values()]

    def for_all(self, content: Content, envelope: Envelope) -> Judged:
        """The mildest of the recipients' verdicts, with a folder or a personal reason only if it is everybody's."""
        each = self._judgements(content, envelope)
        _, log, judgement = each[0]
        if len(each) > 1:
            _, log, judgement = min(each, key=lambda one: (one[2].verdict is Verdict.SPAM, one[2].log_odds))
            if any(other.folder != judgement.folder for *_, other in each):
                judgement = replace(judgement, folder=None)
            is_personal = judgement.reason is not Reason.SCORE and not judgement.reason.is_unscored
            if is_personal and any(other.reason is not judgement.reason for *_, other in each):
                judgement = replace(judgement, reason=Reason.MILDEST)  # The reason would tell the others of a list.
        return Judged.of(envelope.recipients, model_in(log), judgement, content.head, self._settings)

    def for_author(self, content: Content, login: str) -> tuple[Extract, Judged]:
        """By what it says alone: a stolen login's mail has the sender and the route of its owner's."""
        mail, model = extract(content.whole), model_in(self.log_of(login))
        unsigned = replace(mail, sender="", headers={})
        [judgement] = self._engine.judge_for(unsigned, [model], size=content.size, fallback=self._fallback)
        return mail, Judged.of([login], model, replace(judgement, extract=mail), b"", self._settings)

    def clues(self, judged: Judged) -> list[Clue]:
        """The strongest. They cost several times as much as the verdict."""
        if not judged.judgement.extract or judged.judgement.reason.is_unscored:
            return []
        scorer = self._engine.scorer_for(judged.model, self._fallback)
        return self._engine.clues(judged.judgement.extract, scorer)[:CLUES]

    def _judgements(self, content: Content, envelope: Envelope) -> list[tuple[str, str, Judgement]]:
        recipients = envelope.recipients or [""]
        logs = list(map(self.log_of, recipients))
        policy = replace(self._engine.policy, own_addresses=recipients)
        message, score = content.scored or (_as_delivered(content, envelope), None)
        judgements = self._engine.judge_for(message, logs, policy, content.size, fallback=self._fallback, score=score)
        return list(zip(recipients, logs, judgements, strict=True))


def _as_delivered(content: Content, envelope: Envelope) -> bytes:
    return envelope.trace + content.whole.lstrip(b"\r\n")
