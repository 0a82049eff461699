"""What is to be done with a message in transit, and what is kept of that."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from mailfilter.lesson import Label
from mailfilter.mail.extract import Extract
from mailfilter.mail.headers import Edit
from mailfilter.mta.envelope import Envelope
from mailfilter.mta.judging import Judged
from mailfilter.spam.clues import Clue
from mailfilter.store.history import Action, Entry
from mailfilter.teach.user_actions import Act, UserAction

_CLIENT_AND_ID = re.compile(r"from .*?\[(?:IPv6:)?([0-9a-fA-F:.]+)\].*?\bid ([\w-]+)")


class Decision(NamedTuple):
    envelope: Envelope
    edits: list[Edit] | None  # None leaves every byte as it came.
    refusal: bytes | None = None  # An SMTP reply.
    judged: Judged | None = None  # None for a user's own mail, unless that is spam.
    action: Action = Action.PASSED
    sent: UserAction | None = None  # What a user's own mail teaches.

    @property
    def recipients(self) -> Sequence[str]:
        return self.judged.recipients if self.judged and not self.envelope.author else self.envelope.recipients

    def entry(self, at: float, listener: str, clues: Sequence[Clue]) -> Entry:
        assert self.judged
        tag, mail = self.judged.tag, self.judged.judgement.extract or Extract("")
        client, queue_id = self.envelope.client, self.envelope.queue_id
        if not (client or queue_id) and (found := _CLIENT_AND_ID.match(mail.headers.get("received", ""))):
            client, queue_id = found.groups()  # No protocol told us, but the MTA has written them on top.
        return Entry(
            at, listener, self.judged.model, mail.key, self.action.value, str(tag.reason),
            mail.sender, mail.subject, tag.verdict.value, tag.score, tag.folder,
            queue_id=queue_id,
            message_id=mail.headers.get("message-id", ""),
            recipients=" ".join(self.judged.recipients).strip(),
            client=client,
            clues=msgspec.json.encode([(word, round(weight, 2)) for word, weight in clues]).decode() if clues else "",
            earlier="" if self.envelope.author else tag.earlier.value,
        )  # fmt: skip


def sending(mail: Extract, envelope: Envelope) -> UserAction | None:
    """The envelope names blind copies too."""
    if mail.is_automatic or envelope.author == "<>":
        return None
    # LMTP's envelope has only the local recipients.
    addresses = dict.fromkeys([*envelope.recipients, *mail.addresses("to", "cc")])
    headers = {"to": " ".join(addresses), "message-id": mail.headers.get("message-id", "")}
    return UserAction(Extract(mail.key, mail.sender, headers=headers), Label.SENT, Act.LEFT)
