"""All that is known of one message and its sender, for one user."""

from collections.abc import Collection, Sequence

from mailfilter.judge.lists import Lists
from mailfilter.judge.model import Model
from mailfilter.mail.provenance import Provenance
from mailfilter.senders.acquaintance import Pose
from mailfilter.senders.corrections import Correction
from mailfilter.spam.scoring import Score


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
        self.experiences = [layer.experience for layer in model.layers]  # The user's own first.
        self.lists = lists
        self.own_addresses = own_addresses
        self.kept, self.is_written_to, self.is_answer = 0, False, False
        self.pose: Pose | None = None
        self.of_address: Sequence[Correction] = ()  # The latest first.
        # Forgers like the user's own address best. And a forwarder can break any proof.
        is_credible = sender.address not in own_addresses and (not sender.has_failed or sender.seems_forwarded)
        for experience in self.experiences:
            people = experience.acquaintance
            if is_credible:
                self.kept += people.kept(sender)
                self.is_written_to |= people.writes_to(sender.address)
                self.is_answer |= people.is_answered_by(sender)
            if not (self.kept or self.is_written_to):
                self.pose = self.pose or people.pose(sender)
            self.of_address = self.of_address or experience.corrections.of(sender)
        self.corrections = [each for each in self.of_address if each.identity == sender.identity]
        self.latest = next(filter(self.is_reached_by, self.corrections), None)

    @property
    def is_stranger(self) -> bool:
        return not (self.kept or any(each.knows(self.sender.address) for each in self.experiences))

    @property
    def is_reported(self) -> bool:
        return self.latest is not None and self.latest.is_spam

    def is_reached_by(self, correction: Correction) -> bool:
        """A report applies only to mail with no more proof than it had, and a rescue only to mail with no less."""
        theirs, ours = correction.proof(self.sender), self.sender.check.proof
        return theirs >= ours if correction.is_spam else theirs <= ours
