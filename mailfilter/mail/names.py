"""Display names and site names, reduced to what a reader would take them for."""

import re
import unicodedata
from functools import lru_cache

from mailfilter.mail.letters import plain_letters
from mailfilter.mail.sites import in_unicode, site_of

MAX_NAME = 80
MIN_LABEL = 4  # Shorter ones turn up in other names by chance.
MIN_MISSPELT_LABEL = 6

_DEPARTMENT = re.compile(
    "accounts?|admin|alerts?|billing|care|cent(?:er|re)|com|contact|customer|department|do|e?mail|hello|help|inc|info|"
    "invoices?|llc|ltd|news(?:letter)?|not?|(?:no)?reply|notices?|notifications?|notify|official|orders?|receipts|"
    "sales|secure|security|services?|support|team|the|updates?"
)
_WORD = re.compile(r"[^\W_]+")
_SAME_SHAPE = str.maketrans("01i", "oll")


def _words(text: str) -> list[str]:
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", plain_letters(text, MAX_NAME, []))
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _WORD.findall(text[:MAX_NAME].casefold())


def _own_words(text: str) -> list[str]:
    return [word for word in _words(text) if not _DEPARTMENT.fullmatch(word)]


def _shape(words: list[str]) -> str:
    return "".join(words).translate(_SAME_SHAPE).replace("rn", "m").replace("vv", "w")


@lru_cache(maxsize=1024)
def name_shape(name: str) -> str:
    """The same for "Acme", "ACME Security Team" and "Acrne". Empty for a name that anyone might use."""
    return _shape(_own_words(name))


@lru_cache(maxsize=1024)
def site_shape(site: str) -> str:
    """Of the label that its owner chose."""
    return _shape(_words(_label(site)))


def _label(site: str) -> str:
    return in_unicode(site.partition(".")[0])


def shapes_claimed(name: str) -> list[str]:
    """Of the firm that a display name may claim to be: "Acme Bank" and "Acme Bank Online" both claim acmebank."""
    words = _own_words(name)
    return [_shape(words), _shape(words[:-1])]


def shapes_in_front(host: str) -> list[str]:
    """Such as the acme of acme.com.login.example."""
    return [site_shape(label) for label in host.split(".")[:-3]]


def misspellings(site: str) -> set[str]:
    """Two labels share one of these if they look the same, or differ by a letter."""
    shape = site_shape(site)
    if len(shape) < MIN_MISSPELT_LABEL:
        return {shape} if len(shape) >= MIN_LABEL else set()
    return {shape[:gap] + shape[gap + 1 :] for gap in range(len(shape) + 1)}


def are_twins(site: str, other: str) -> bool:
    """One firm tends to hold its label in several countries, and with a hyphen."""
    return _label(site).replace("-", "") == _label(other).replace("-", "")


def is_false_domain(host: str, site: str) -> bool:
    """Whether it is made to be taken for that site."""
    own = site_of(host)
    is_misspelt = not (are_twins(own, site) or misspellings(own).isdisjoint(misspellings(site)))
    return is_misspelt or f".{site}." in f".{host.removesuffix(own)}"


def is_named_after(name: str, site: str) -> bool:
    return len(label := site_shape(site)) > 1 and label in _shape(_words(name))


def is_department(address: str) -> bool:
    return set(_own_words(address.rpartition("@")[0])) <= {"shop", "store"}


@lru_cache(maxsize=1024)
def is_firm(name: str, address: str) -> bool:
    """It is named after its site, or is a nameless department. At kit@larsen.example, Kit Larsen is no firm."""
    user, _, domain = address.rpartition("@")
    is_personal = any(word in user and word not in domain for word in _own_words(name))
    return is_named_after(name, site_of(domain)) and not is_personal if name else is_department(address)
