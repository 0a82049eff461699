"""Host names, cut down to the part that someone registered."""

import re
from contextlib import suppress
from functools import cache, lru_cache

MAX_LABELS = 8  # No public suffix has as many.

_AFTER_SCHEME = re.compile(r"://(?:[^/@\s]{0,200}@)?([\w.-]+)")
_AFTER_WWW = re.compile(r"www\.(?<![/.\w]www\.)([\w.-]+)")


@lru_cache(maxsize=1024)
def site_of(host: str) -> str:
    """By the Public Suffix List, so that two customers of one host, or of one registry, are two sites."""
    labels = host.lower().removesuffix(".").split(".")[-MAX_LABELS:]
    rules, names = _suffix_rules(), list(map(in_unicode, labels)) if "xn--" in host.lower() else labels
    for first in range(len(labels) - 1):
        suffix = ".".join(names[first + 1 :])
        if f"!{names[first]}.{suffix}" in rules:
            return ".".join(labels[first:])
        if f"{names[first]}.{suffix}" in rules or f"*.{suffix}" in rules or f"*.{names[first]}.{suffix}" in rules:
            return ".".join(labels[max(first - 1, 0) :])
    return ".".join(labels[-2:])


@cache
def _suffix_rules() -> frozenset[str]:
    """The package's own parser would add 50 ms to each command. Comments do no harm here: no host equals one."""
    from publicsuffixlist import PSLFILE

    with open(PSLFILE, encoding="utf-8") as file:  # noqa: PTH123 (pathlib is slow to import)
        return frozenset(file.read().split("\n"))


def in_unicode(label: str) -> str:
    with suppress(UnicodeError):
        return label.encode().decode("idna") if label.startswith("xn--") and len(label) < 64 else label
    return label


def site_of_address(address: str) -> str:
    return site_of(address.rpartition("@")[2])


def is_within(host: str, domain: str) -> bool:
    return f".{host}".endswith(f".{domain}")


def sites_linked(text: str) -> list[str]:
    """Two searches, since `re` finds a literal start many times faster than either of two."""
    return [site_of(host) for host in _AFTER_SCHEME.findall(text) + _AFTER_WWW.findall(text)]
