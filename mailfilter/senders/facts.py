"""Facts about who sent a message: relations between its fields, which hashed words cannot see.

A fact is the sentence that `explain` shows. None says whether it is good or bad: that is learned for each mailbox.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from mailfilter.mail.extract import Extract
from mailfilter.mail.names import is_department
from mailfilter.mail.provenance import Provenance
from mailfilter.mail.sites import site_of

SHRINKAGE = 5  # Each label starts with this many imagined lessons, which have a fact as often as all lessons do.

_OLD_ENDINGS = ("com", "org", "net", "edu", "gov")
_NAME_WORD = re.compile(r"\b(?!(?:the|and|for|com)\b)[^\W\d_]{3,}")
_NO_LETTER = re.compile(r"[\W_]+")
_SYMBOL = re.compile(r"[^\w\s.,'’&()@|:/-]|_")
_DIGIT = re.compile(r"\d")
_DOMAIN = re.compile(r"@([\w.-]+)")
_SCANT = {"onlyimage": "it is little but a picture", "onlypdf": "it is little but a PDF", "fewwords": "it says little"}
_SIGNER = re.compile(r"\bd=(\S+)")


def facts_of(extract: Extract) -> list[str]:
    """Of mail with no From field, nothing is known."""
    if "from" not in extract.headers:
        return []
    if not extract.sender:  # All else that is said of the sender would follow from this.
        return ["its From field has no one address", *_of_form(extract)]
    sender = Provenance(extract)
    of_from = _of_address(sender.address, sender.site) + _of_name(sender.name, sender.address, sender.site)
    return [*of_from, *_of_text(sender), *_of_other_sites(sender), *_of_claims(sender), *_of_form(extract)]


def log_ratio(in_ham: int, in_spam: int, ham: int, spam: int) -> float:
    """How far a fact speaks for spam, if it holds for so many of each label."""
    if not (in_ham or in_spam):
        return 0.0
    imagined = SHRINKAGE * (in_ham + in_spam + 0.5) / (ham + spam + 1)
    return math.log((in_spam + imagined) / (spam + SHRINKAGE) * (ham + SHRINKAGE) / (in_ham + imagined))


@lru_cache(maxsize=1024)
def _of_address(address: str, site: str) -> tuple[str, ...]:
    ending = site.partition(".")[2]
    is_national = len(ending.rpartition(".")[2]) == 2
    kind = "a classic" if ending in _OLD_ENDINGS else "a country's" if is_national else "an uncommon"
    return (
        f"its domain ends in .{ending}",
        f"its domain has {kind} ending",
        "it comes from no subdomain" if address.endswith(f"@{site}") else "it comes from a subdomain",
        "its address has digits" if _DIGIT.search(address) else "its address has no digits",
    )


@lru_cache(maxsize=1024)
def _of_name(name: str, address: str, site: str) -> tuple[str, ...]:
    user, label = address.partition("@")[0], _label(site)
    words, letters = _NAME_WORD.findall(name.lower()), _NO_LETTER.sub("", name.lower())
    if not name:
        match = "it gives no name"
    elif any(word in label for word in words) or (label and label in letters):
        match = "its name matches its domain"
    elif any(word in user for word in words):
        match = "its name matches its address, but not its domain"
    else:
        match = "its name has nothing to do with its address"
    if is_department(address):
        mailbox = "its address is a department's, such as info@"
    elif letters and letters == _NO_LETTER.sub("", user):
        mailbox = "its address only repeats its name"
    else:
        mailbox = "its address is neither its name nor a department's"
    is_odd = name.islower() or name.isupper() or _SYMBOL.search(name)
    return match, mailbox, "its name has symbols, or is all in one case" if is_odd else "its name is plainly written"


def _label(site: str) -> str:
    return site.partition(".")[0].replace("-", "")


def _of_text(sender: Provenance) -> list[str]:
    mail, label = sender.extract, _label(sender.site)
    words = f"{mail.subject} {mail.text}".lower().replace("-", "")
    if label in words:  # A link or an address would name any domain.
        words = "".join([word for word in words.split() if not ("@" in word or "://" in word or "www." in word)])
    is_named = len(label) > 1 and label in words.replace(" ", "")
    is_plain = unicodedata.is_normalized("NFKC", sender.name)
    is_disguised = "zerowidth" in mail.traits or "lookalike" in mail.traits or not is_plain
    return [
        "its text names its domain" if is_named else "its text never names its domain",
        "some of its letters are disguised" if is_disguised else "none of its letters is disguised",
    ]


def _of_other_sites(sender: Provenance) -> list[str]:
    mail = sender.extract

    def where(sites: Iterable[str]) -> str:
        if not (found := set(sites)):
            return "no domain"
        if sender.site not in found:
            return "other domains only"
        return "its own domain only" if len(found) == 1 else "its own domain and others"

    def sites_in(field: str) -> Iterable[str]:
        return map(site_of, _DOMAIN.findall(mail.headers.get(field, "")))

    is_own_reply = sender.address in mail.headers.get("reply-to", "").lower()
    return [
        f"it links to {where(sender.linked_sites)}",
        f"it is signed by {where(map(site_of, _SIGNER.findall(mail.headers.get('dkim-signature', ''))))}",
        f"its Reply-To names {'its sender' if is_own_reply else where(sites_in('reply-to'))}",
        f"its Return-Path names {where(sites_in('return-path'))}",
    ]


def _of_form(mail: Extract) -> list[str]:
    if "in-reply-to" in mail.headers or "references" in mail.headers:
        thread = "it answers another message"
    else:
        thread = "it says Re:, but answers nothing" if mail.subject[:3].lower() == "re:" else "it starts a thread"
    if "list-unsubscribe" not in mail.headers:
        leaving = "it has no unsubscribe field"
    else:
        leaving = f"it offers {'one-click' if 'list-unsubscribe-post' in mail.headers else 'plain'} unsubscribing"
    is_named = "<" in mail.headers.get("to", "")[1:]
    naming = "it knows its recipient's name" if is_named else "it gives no recipient's name"
    content = next((fact for trait, fact in _SCANT.items() if trait in mail.traits), "it has text to read")
    return [thread, leaving, naming, content]


def _of_claims(sender: Provenance) -> list[str]:
    to = sender.extract.headers.get("to", "").lower()
    if not (first := _DOMAIN.search(to)):
        return ["it is addressed to nobody"]
    if sender.address in to and sender.address in sender.extract.addresses("to"):
        return ["it claims to come from its own recipient"]
    return ["it claims to come from its recipient's domain"] if sender.site == site_of(first[1]) else []
