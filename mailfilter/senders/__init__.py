"""All that one log of lessons says of senders and of single messages. Small, and apart from the model of words."""

from collections.abc import Sequence
from typing import Any

from mailfilter.lesson import Change, Label
from mailfilter.mail.provenance import Provenance
from mailfilter.senders.acquaintance import Acquaintance
from mailfilter.senders.corrections import Corrections


class Experience:
    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self.acquaintance = Acquaintance(state.get("acquaintance"))
        self.corrections = Corrections(state.get("corrections"))

    def state(self) -> dict[str, Any]:
        return {"acquaintance": self.acquaintance.state(), "corrections": self.corrections.state()}

    def knows(self, address: str) -> bool:
        """Whether the user keeps mail from this address, or writes to it."""
        return self.acquaintance.keeps_mail_of(address) or self.acquaintance.writes_to(address)

    def apply(self, changes: Sequence[Change]) -> None:
        for _, lesson, taken_back in changes:
            if lesson.origin.is_pooled:  # One user's dealings are no other's.
                continue
            times = -1 if taken_back else 1
            if lesson.label is Label.SENT:
                self.acquaintance.note_sent(lesson.extract, times)
                continue
            sender = Provenance.as_claimed(lesson.extract)
            if sender.address and not lesson.origin.is_shared:
                self.acquaintance.note_received(sender, lesson.label is Label.SPAM, times)
            if lesson.origin.shows_mistake:
                (self.corrections.forget if taken_back else self.corrections.remember)(lesson, sender)
