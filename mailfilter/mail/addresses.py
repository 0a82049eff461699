"""An address in the one spelling that lists and senders are compared in."""

import re

from mailfilter.mail.decoding import decode_text
from mailfilter.mail.fields import QUOTED, uncommented

MAX_FROM = 16 << 10

_PLAIN = r"[\w.+=-]++@[\w.-]++(?<!\.)"
_USUAL_FROM = re.compile(rf'(?:"[^"\\]*+"|[^"(<@]*+) *+<({_PLAIN})>|({_PLAIN})', re.A)
_QUOTED = re.compile(QUOTED)
_SPECIAL = re.compile(r"""[\s@<>()\[,:;"\\]""")
_SPACED = re.compile(r" ?([@.]) ?")
_ROUTE = re.compile(r"< ?@[^<>:]*+:")
_NAME = re.compile(r"(?:^|(?<=[,;:>]))[^<>,;:]*+(?=<)")
_ADDRESS = re.compile(r"(?<![^ <>,:;\[(])'?([^ <>,:;\[(]+@(?:[\w-]++(?:\.[\w-]++)*+|\[[^\]]*+\]))(?![@?])")
_IN_TEXT = re.compile(r"[\w.+%'=-]{1,64}@[\w-]+(?:\.[\w-]+)*")
_LAST_BRACKETS = re.compile(r"<[^<>]*+(?:>\s*+(?:\([^()]*+\))?)?$")


def addresses_in(text: str) -> list[str]:
    return _IN_TEXT.findall(text.lower())


def display_name(field: str) -> str:
    brackets = _LAST_BRACKETS.search(field)
    return (field[: brackets.start()] if brackets else _IN_TEXT.sub("", field)).strip(" \t\"'()")


def read_sender(from_fields: list[str]) -> str:
    """Read from the raw fields, since a decoded name can pose as an address.

    Mail that names authors at several domains has no sender: DMARC may have checked any of them (RFC 7489, 6.6.1).
    """
    written = ",".join(from_fields)
    if usual := _USUAL_FROM.fullmatch(written):
        return (usual[1] or usual[2]).lower()
    found = _mailboxes(written) if len(written) <= MAX_FROM else []
    return found[0] if len({address.rpartition("@")[2] for address in found}) == 1 else ""


def _mailboxes(written: str) -> list[str]:
    """Without the spaces, comments, quotes, route and final dot that the old grammar allows (RFC 5322, 4.4)."""
    unquoted = _QUOTED.sub(lambda quoted: _SPECIAL.sub("_", quoted[1]), uncommented(written))
    tidy = " ".join(decode_text(unquoted.encode("latin-1"), "utf-8").replace('"', "").lower().split())
    return _ADDRESS.findall(_NAME.sub("", _ROUTE.sub("<", _SPACED.sub(r"\1", tidy))))
