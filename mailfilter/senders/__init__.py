"""All that one log of lessons says of senders and of single messages. Small, and apart from the model of words."""

from collections.abc import Sequence
from typing import Any

from mailfilter.lesson import Change, Label
from mailfilter.mail.provenance import Provenance
from mailfilter.senders.corrections import Corrections
from mailfilter.senders.correspondents import Correspondents
from mailfilter.senders.regulars import Regulars


class Experience:
    """It depends on which lessons stand, and not on their order in the log."""

    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self.correspondents = Correspondents(state.get("correspondents"))
        self.regulars = Regulars(state.get("regulars"))
        self.corrections = Corrections(state.get("corrections"))

    def state(self) -> dict[str, Any]:
        return {
            "correspondents": self.correspondents.state(),
            "regulars": self.regulars.state(),
            "corrections": self.corrections.state(),
        }

    def knows(self, address: str) -> bool:
        """Whether the user keeps mail from this address, or writes to it."""
        return self.regulars.has_kept(address) or self.correspondents.include(address)

    def apply(self, changes: Sequence[Change]) -> None:
        for _, lesson, taken_back in changes:
            if lesson.origin.is_pooled:  # One user's dealings are no other's.
                continue
            times = -1 if taken_back else 1
            if lesson.label is Label.SENT:
                self.correspondents.note(lesson.extract, times)
                continue
            sender = Provenance.as_claimed(lesson.extract)
            if sender.address and not lesson.origin.is_shared:
                note = self.regulars.note_spam if lesson.label is Label.SPAM else self.regulars.note_ham
                note(sender, times)
            if lesson.origin.shows_mistake:
                (self.corrections.forget if taken_back else self.corrections.remember)(lesson, sender)
