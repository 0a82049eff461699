"""Who sent a message, and how well that is proven."""

import re
from collections.abc import Collection
from functools import lru_cache

from mailfilter.mail.addresses import display_name
from mailfilter.mail.authentication import Authentication, Proof, authenticate, server_of
from mailfilter.mail.extract import Extract
from mailfilter.mail.names import name_shape
from mailfilter.mail.sites import site_of, site_of_address, sites_linked

_REWRITTEN_RETURN_PATH = re.compile(r"\bsrs[01][=+-]|\+caf_=", re.I)  # By SRS, or by Gmail.


def is_bulk(extract: Extract) -> bool:
    """Whether it bears the marks of a newsletter or a list (RFC 2369, 2919)."""
    headers = extract.headers
    precedence = headers.get("precedence", "").lower()
    return "list-unsubscribe" in headers or "list-id" in headers or precedence in ("bulk", "list")


@lru_cache(maxsize=1024)
def _parts(field: str, address: str) -> tuple[str, str, str]:
    domain = address.rpartition("@")[2]
    return display_name(field.partition("\n")[0]), domain, site_of(domain)


class Provenance:
    def __init__(self, extract: Extract, authserv_ids: Collection[str] = ()) -> None:
        self.extract = extract
        self.address = extract.sender
        self.authserv_ids = authserv_ids
        self.name, self.domain, self.site = _parts(extract.headers.get("from", ""), self.address)
        self._check: Authentication | None = None
        self._identity = ""

    @classmethod
    def as_claimed(cls, extract: Extract) -> "Provenance":
        """For a lesson, which believes any server. The judge later asks whether the config believes `check.server`."""
        server = server_of(extract.headers.get("authentication-results", ""))
        return cls(extract, [site_of(server)] if server else [])

    @property
    def check(self) -> Authentication:
        if self._check is None:
            results = self.extract.headers.get("authentication-results", "")
            self._check = authenticate(results, self.address, self.authserv_ids)
        return self._check

    @property
    def is_proven(self) -> bool:
        return self.check.proof is Proof.PROVEN

    @property
    def has_failed(self) -> bool:
        return self.check.proof is Proof.FAILED

    @property
    def linked_sites(self) -> frozenset[str]:
        return frozenset(sites_linked(self.extract.links or self.extract.text))

    @property
    def seems_forwarded(self) -> bool:
        """By a list or a forwarder, either of which can break DMARC. A stranger can type all of these signs."""
        headers = self.extract.headers
        is_from_list = "list-id" in headers or headers.get("precedence", "").lower() == "list"
        envelope = headers.get("return-path", "") + headers.get("authentication-results", "")
        return is_from_list or self.check.is_sealed or _REWRITTEN_RETURN_PATH.search(envelope) is not None

    @property
    def identity(self) -> str:
        """Who it is from, as a person would say. A host sends for many under one address, so that alone does not tell.

        A firm's mailings are one sender under all their names, and another than its receipts.
        """
        if not self._identity and self.is_newsletter:
            replies = map(site_of_address, self.extract.addresses("reply-to"))
            self._identity = " ".join([self.address, "bulk", self.extract.headers.get("list-id", ""), *replies])
        self._identity = self._identity or f"{self.address} {name_shape(self.name)}"
        return self._identity

    @property
    def is_newsletter(self) -> bool:
        return is_bulk(self.extract) and not self.is_discussion

    @property
    def is_discussion(self) -> bool:
        headers = self.extract.headers
        is_answer = "in-reply-to" in headers and "list-id" in headers
        return is_answer or " via " in self.name or headers.get("precedence", "").lower() == "list"

    @property
    def is_bounce(self) -> bool:
        is_report = self.extract.headers.get("content-type", "").lower().startswith("multipart/report")
        return is_report or self.address.startswith(("mailer-daemon", "postmaster@"))
