"""[filter] and [[rule]]: how scores become verdicts and folders."""

import re
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from mailfilter.config.sections import Section

Probability = Annotated[float, Meta(gt=0, lt=1)]

MAX_SENDER = 320
_SENDER = re.compile(r"""(?=.*[.@*])(?:[^\s<>,;:"@]*@)?[^\s<>,;:"@/.][^\s<>,;:"@/]*""")
_FIELD_NAME = re.compile(r"[!-9;-~]+")  # RFC 5322, 3.6.8


class FilterSettings(Section, frozen=True, kw_only=True):
    spam_threshold: Annotated[float, Meta(ge=0.5, lt=1)] = 0.99
    ham_threshold: Annotated[float, Meta(gt=0, le=0.5)] = 0.5
    sort_precision: Probability = 0.95
    allow: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    authserv_ids: tuple[str, ...] = ()
    scan_limit_mb: Annotated[int, Meta(ge=1)] = 30

    def __post_init__(self) -> None:
        check_senders("allow", self.allow)
        check_senders("block", self.block)


class Rule(Section, frozen=True, kw_only=True):
    """Files ham that matches every condition given, whatever the model thinks."""

    folder: Annotated[str, Meta(min_length=1)]
    sender: str = ""
    list: str = ""
    subject: str = ""
    recipient: str = ""
    header: dict[str, str] = {}  # By field name: text that it contains.  # noqa: RUF012

    def __post_init__(self) -> None:
        if not (self.sender or self.list or self.subject or self.recipient or self.header):
            raise ValueError("a rule needs a condition: add sender, recipient, list, subject or header")
        for name in self.header:
            if not _FIELD_NAME.fullmatch(name):
                raise ValueError(f"header has {name!r}, which names no field: write it as in {{ X-Priority = '1' }}")
        check_senders("recipient", filter(None, [self.recipient]))
        check_senders("sender", filter(None, [self.sender]))


def is_sender(pattern: str) -> bool:
    return len(pattern) <= MAX_SENDER and pattern.strip().isprintable() and bool(_SENDER.fullmatch(pattern.strip()))


def check_senders(key: str, senders: Iterable[str]) -> None:
    for sender in senders:
        if not is_sender(sender):
            forms = '"ann@example.org", "example.org" or "*@*.example.org"'
            raise ValueError(f"{key} has {sender!r}, which matches no sender: write one bare address, as in {forms}")
