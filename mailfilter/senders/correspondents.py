"""Whom the user writes to, and which messages are the user's own."""

from mailfilter.mail.extract import Extract
from mailfilter.senders.counts import Facts


class Correspondents(Facts):
    def note(self, sent: Extract, times: int) -> None:
        if sent.is_automatic:
            return
        for address in sent.addresses("to", "cc"):
            if address != sent.sender:
                self.add(f"to {address}", times)
        for own in sent.message_ids("message-id"):
            self.add(f"id {own}", times)

    def include(self, address: str) -> bool:
        return self.count(f"to {address}") > 0

    def is_reply(self, extract: Extract) -> bool:
        return any(self.count(f"id {parent}") for parent in extract.message_ids("in-reply-to", "references"))
