"""One message before one user's judge."""

from collections.abc import Collection, Sequence

from mailfilter.judge.lists import Lists
from mailfilter.judge.model import Model
from mailfilter.mail.provenance import Provenance
from mailfilter.senders.corrections import Correction
from mailfilter.spam.model import Score


class Case:
    def __init__(
        self,
        sender: Provenance,
        score: Score,
        model: Model,
        lists: Sequence[Lists],
        own_addresses: Collection[str],
    ) -> None:
        self.sender = sender
        self.score = score
        self.model = model
        self.experiences = experiences = [layer.experience for layer in model.layers]  # The user's own first.
        self.lists = lists
        self.own_addresses = own_addresses
        people = [each.acquaintance for each in experiences]
        # Forgers like the user's own address best. And a forwarder can break any proof.
        is_credible = sender.address not in own_addresses and (not sender.has_failed or sender.seems_forwarded)
        self.kept = sum(each.kept(sender) for each in people) if is_credible else 0
        self.is_written_to = is_credible and any(each.writes_to(sender.address) for each in people)
        self.is_answer = is_credible and any(each.is_answered_by(sender) for each in people)
        self.pose = None if self.kept else next(filter(None, (each.pose(sender) for each in people)), None)
        self.of_address = next(filter(None, (each.corrections.of(sender) for each in experiences)), ())
        self.corrections = [each for each in self.of_address if each.identity == sender.identity]  # The latest first.
        self.latest = next(filter(self.is_reached_by, self.corrections), None)

    @property
    def is_reported(self) -> bool:
        return self.latest is not None and self.latest.is_spam

    def is_reached_by(self, correction: Correction) -> bool:
        """A report of what may be a forgery does not reach better proven mail, nor a rescue what is less proven."""
        theirs, ours = correction.proof(self.sender), self.sender.check.proof
        return theirs >= ours if correction.is_spam else theirs <= ours
