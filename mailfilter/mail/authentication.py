"""What the user's own server found out about a From address: its Authentication-Results headers (RFC 8601).

Servers write one header, or one for each check, and the sender may have put more of the same beneath them.
"""

import re
from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import NamedTuple

from mailfilter.mail.fields import QUOTED, uncommented
from mailfilter.mail.headers import FieldFinder
from mailfilter.mail.sites import is_within, site_of, site_of_address

NAMELESS = "protection.outlook.com"  # Stands for the id that Microsoft leaves out.
DISBELIEVED = "!"  # Before an id that is in an account's config, but that a sender can forge there.
MAX_RESULTS = 4000  # Characters.

_find_trace = FieldFinder(b"Authentication-Results", b"Received", b"From")
_LOCAL_HOP = re.compile(rb"\s*from \S+ \((?:\S+ )?\[(?:127\.0\.0\.1|(?:IPv6:)?::1)\]")
# A forger chooses what comments and quoted strings say. The first are dropped, and the second are one word (2.2).
_QUOTED = re.compile(f"{QUOTED}?")
_NOT_OF_ADDRESS = re.compile(r"[^\w.@-]")
_SERVER = re.compile(r"\s*+([\w.-]*+)\s*+(=?)")  # OpenDMARC may add "/" and a job id.
_RESULT = re.compile(r";\s*+(?:(dmarc|dkim|spf|arc)\s*+=\s*+(\w+)([^;]*+)|(none)\s*+$)")
_IDENTITY = re.compile(r"\s(?:header\.(?:from|d|i)|smtp\.mail(?:from)?)\s*+=\s*+(?:\S*@)?([\w.-]+)")


class Proof(IntEnum):
    FAILED = 0
    NONE = 1
    PROVEN = 2


class Authentication(NamedTuple):
    server: str = ""  # Empty if the user's own server wrote no results.
    proof: Proof = Proof.NONE
    is_sealed: bool = False  # By a forwarder (RFC 8617).


class _Result(NamedTuple):
    header: int
    method: str
    outcome: str
    site: str


def leading_results(message: bytes) -> str:
    """The topmost header and its neighbours, one a line. What is below an outside hop came with the message."""
    found: list[bytes] = []
    for field in _find_trace(message):
        if field.key == b"authentication-results":
            found.append(b" ".join(field.value.split()))
        elif found and not (field.key == b"received" and _LOCAL_HOP.match(field.value)):
            break
    results = b"\n".join(found).decode(errors="replace")
    # Cut anywhere else, a name could turn into another.
    return results if len(results) <= MAX_RESULTS else results[:MAX_RESULTS].rpartition(";")[0]


def server_of(results: str) -> str:
    """The id that the first of these headers bears."""
    found = _SERVER.match(results)
    return "" if not found else NAMELESS if found[2] else found[1].lower()


def believed_ids(configured: tuple[str, ...], found: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each for each in configured + found if each[:1] != DISBELIEVED and DISBELIEVED + each not in found)


def is_ours(server: str, authserv_ids: Collection[str]) -> bool:
    """Large providers number their servers, so "example.org" and "*.mx.example.org" stand for the names under them."""
    return any(
        server == known
        or (is_within(server, known.removeprefix("*.")) and (known[:1] == "*" or site_of(known) == known))
        for known in map(str.lower, authserv_ids)
    )


def authenticate(results: str, sender: str, authserv_ids: Collection[str]) -> Authentication:
    if not (results and authserv_ids and is_ours(server := server_of(results), authserv_ids)):
        return Authentication()
    own_site = site_of_address(sender)
    found = list(_own_results(results, server, authserv_ids))
    passed = [each.site for each in found if each.outcome == "pass" and each.method in ("spf", "dkim") and each.site]
    first = {each.method: each for each in reversed(found)}
    outcomes = {method: each.outcome for method, each in first.items()}
    if outcomes.get("dmarc") == "fail":
        proof = Proof.FAILED
    elif own_site in passed or _passes_dmarc(first, own_site):  # Relaxed alignment (RFC 7489, 3.1).
        proof = Proof.PROVEN
    else:
        proof = Proof.FAILED if outcomes.get("spf") in ("fail", "softfail") and not passed else Proof.NONE
    return Authentication(server, proof, outcomes.get("arc") == "pass")


def _passes_dmarc(first: dict[str, _Result], own_site: str) -> bool:
    """For when SPF and DKIM both fail to vouch for the site. A pass in a header below both must be the sender's."""
    dmarc = first.get("dmarc")
    if not (dmarc and own_site and dmarc.outcome == "pass" and dmarc.site in (own_site, "")):
        return False
    return not all(method in first and first[method].header < dmarc.header for method in ("spf", "dkim"))


def _own_results(results: str, topmost: str, authserv_ids: Collection[str]) -> Iterator[_Result]:
    """A server makes each check once, so its headers end where another's id or a second opinion starts."""
    made: set[str] = set()
    previous = topmost
    for number, header in enumerate(results.lower().split("\n")):
        server = server_of(header)
        is_sibling = server.partition(".")[2] == topmost.partition(".")[2] and is_ours(server, authserv_ids)
        bare = uncommented(_QUOTED.sub(lambda quoted: _NOT_OF_ADDRESS.sub("_", quoted[1]), header)).partition("(")[0]
        found = _RESULT.findall(f";{bare}")  # With no id, a result comes first.
        methods = {method or none for method, _, _, none in found}
        # iCloud writes a header for each signature, under an id that serves DKIM alone.
        is_next_signature = methods == {"dkim"} and server == previous != topmost
        if (
            not (is_sibling or server in authserv_ids)
            or "none" in methods
            or (methods & made and not is_next_signature)
        ):
            return
        for method, outcome, properties, _ in found:
            identity = _IDENTITY.search(properties)
            yield _Result(number, method, outcome, site_of(identity[1]) if identity else "")
        made |= methods
        previous = server
