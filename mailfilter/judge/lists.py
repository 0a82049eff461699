"""Matches senders against the allow and block lists: those of the config, and those in the store."""

import fnmatch
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_WILDCARD = re.compile(r"[*?\[]")
_FINAL_DOT = re.compile(r"(\.\w+)\.\Z")  # Senders are compared without it.


class Patterns:
    """Addresses, domains, and either with wildcards. Only the last cost more as they grow in number."""

    def __init__(self, patterns: Iterable[str], *, with_names_under: bool = False) -> None:
        tidied = set(map(tidy, patterns))
        tidied |= {_in_punycode(pattern) for pattern in tidied if not pattern.isascii()}
        wild = set(filter(_WILDCARD.search, tidied))
        starts = ["*@", "*@*."] if with_names_under else ["*@"]
        globs = {pattern if "@" in pattern else start + pattern for pattern in wild for start in starts}
        self._plain = tidied - wild
        self._globs = re.compile("|".join(map(fnmatch.translate, globs))) if globs else None
        self._with_names_under = with_names_under

    def match(self, address: str) -> bool:
        if self._plain and "@" in address:
            labels = address.rpartition("@")[2].split(".")
            domains = (".".join(labels[first:]) for first in range(len(labels) if self._with_names_under else 1))
            if address in self._plain or not self._plain.isdisjoint(domains):
                return True
        return self._globs is not None and self._globs.match(address) is not None


class Lists(NamedTuple):
    allow: Patterns
    block: Patterns

    @classmethod
    def of(cls, allow: Iterable[str], block: Iterable[str]) -> "Lists":
        """A spammer can make up names under their domain, but a good domain may let strangers have such names."""
        return cls(Patterns(allow), Patterns(block, with_names_under=True))


configured_lists = lru_cache(maxsize=1024)(Lists.of)


def is_listed(address: str, patterns: tuple[str, ...]) -> bool:
    return configured_lists(patterns, ()).allow.match(address)


def tidy(pattern: str) -> str:
    return _FINAL_DOT.sub(r"\1", pattern.strip().lower().removeprefix("@"))


def _in_punycode(pattern: str) -> str:
    """As mail spells the domain. Python's "idna" codec would turn straße into strasse, which is someone else's."""
    local, at, domain = pattern.rpartition("@")
    labels = (label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in domain.split("."))
    return local + at + ".".join(labels)


def is_one_address(pattern: str) -> bool:
    return "@" in pattern and not _WILDCARD.search(pattern)
