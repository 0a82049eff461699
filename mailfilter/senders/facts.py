"""Facts about who sent a message: relations between its fields, which hashed words cannot see.

A fact is the sentence that `explain` shows. None says whether it is good or bad: that is learned for each mailbox.
"""

import math
import re
import unicodedata
from collections.abc import Iterable

from mailfilter.mail.authentication import Proof
from mailfilter.mail.extract import Extract
from mailfilter.mail.names import is_department
from mailfilter.mail.provenance import Provenance
from mailfilter.mail.sites import site_of, site_of_address

SHRINKAGE = 3  # Each label starts with this many imagined lessons, which have a fact as often as all lessons do.

_OLD_ENDINGS = ("com", "org", "net", "edu", "gov")
_NAME_WORD = re.compile(r"\b(?!(?:the|and|for|com)\b)[^\W\d_]{3,}")
_NO_LETTER = re.compile(r"[\W_]+")
_SYMBOL = re.compile(r"[^\w\s.,'’&()@|:/-]|_")
_DIGIT = re.compile(r"\d")
_SIGNER = re.compile(r"\bd=(\S+)")
_PROOFS = {
    Proof.PROVEN: "its From address passed the server's checks",
    Proof.NONE: "its From address is not proven",
    Proof.FAILED: "its From address failed the server's checks",
}


def facts_of(sender: Provenance) -> list[str]:
    """Of mail with no From field, nothing is known."""
    if "from" not in sender.extract.headers:
        return []
    return (
        _of_address(sender) + _of_name(sender) + _of_other_sites(sender) + _of_claims(sender) + _of_form(sender.extract)
    )


def log_ratio(in_ham: int, in_spam: int, ham: int, spam: int) -> float:
    """How far a fact speaks for spam, if it holds for so many of each label."""
    if not (in_ham or in_spam):
        return 0.0
    imagined = SHRINKAGE * (in_ham + in_spam + 0.5) / (ham + spam + 1)
    return math.log((in_spam + imagined) / (spam + SHRINKAGE) * (ham + SHRINKAGE) / (in_ham + imagined))


def _of_address(sender: Provenance) -> list[str]:
    ending = sender.site.partition(".")[2]
    is_national = len(ending.rpartition(".")[2]) == 2
    kind = "a classic" if ending in _OLD_ENDINGS else "a country's" if is_national else "an uncommon"
    return [
        f"its domain ends in .{ending}",
        f"its domain has {kind} ending",
        "it comes from a subdomain" if sender.domain != sender.site else "it comes from no subdomain",
        "its address has digits" if _DIGIT.search(sender.address) else "its address has no digits",
        "its text names its domain" if _names_own_site(sender) else "its text never names its domain",
        _PROOFS[sender.check.proof],
    ]


def _names_own_site(sender: Provenance) -> bool:
    """In words: a link or an address would name any domain."""
    mail, label = sender.extract, sender.site.partition(".")[0].replace("-", "")
    words = f"{mail.subject} {mail.text}".lower()
    if "@" in words or "://" in words or "www." in words:
        words = "".join([word for word in words.split() if not ("@" in word or "://" in word or "www." in word)])
    return len(label) > 1 and label in words.replace(" ", "").replace("-", "")


def _of_name(sender: Provenance) -> list[str]:
    name, traits = sender.name, sender.extract.traits
    user, label = sender.address.partition("@")[0], sender.site.partition(".")[0].replace("-", "")
    words, letters = _NAME_WORD.findall(name.lower()), _NO_LETTER.sub("", name.lower())
    if not name:
        match = "it gives no name"
    elif any(word in label for word in words) or (label and label in letters):
        match = "its name matches its domain"
    elif any(word in user for word in words):
        match = "its name matches its address, but not its domain"
    else:
        match = "its name has nothing to do with its address"
    if is_department(sender.address):
        mailbox = "its address is a department's, such as info@"
    elif letters and letters == _NO_LETTER.sub("", user):
        mailbox = "its address only repeats its name"
    else:
        mailbox = "its address is neither its name nor a department's"
    is_odd = name.islower() or name.isupper() or _SYMBOL.search(name)
    is_disguised = "zerowidth" in traits or "lookalike" in traits or not unicodedata.is_normalized("NFKC", name)
    return [
        match,
        mailbox,
        "its name has symbols, or is all in one case" if is_odd else "its name is plainly written",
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

    replies = mail.addresses("reply-to")
    return [
        f"it links to {where(sender.linked_sites)}",
        f"it is signed by {where(map(site_of, _SIGNER.findall(mail.headers.get('dkim-signature', ''))))}",
        f"its Reply-To names {'its sender' if replies == [sender.address] else where(map(site_of_address, replies))}",
        f"its Return-Path names {where(map(site_of_address, mail.addresses('return-path')))}",
        f"its Message-ID names {where(map(site_of_address, mail.addresses('message-id')))}",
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
    return [thread, leaving, "it knows its recipient's name" if is_named else "it gives no recipient's name"]


def _of_claims(sender: Provenance) -> list[str]:
    recipients = sender.extract.addresses("to")
    if not recipients:
        return ["it is addressed to nobody"]
    if sender.address in recipients:
        return ["it claims to come from its own recipient"]
    return ["it claims to come from its recipient's domain"] if sender.site == site_of_address(recipients[0]) else []
