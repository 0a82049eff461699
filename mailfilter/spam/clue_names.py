"""What to call a clue. A word of the text speaks for itself; a piece of a header or a link is named for the whole."""

import re

from mailfilter.mail.extract import Extract
from mailfilter.mail.sites import sites_linked

MAX_CLUE = 40

_PUNCTUATION = "\"'()<>[],.:;?"
_READABLE = re.compile(r"[^\W\d_]{2}|[^\W\0-\x7f]|\d[%€]|[$£€]\d")
_CHECK = re.compile(r"(spf|dkim|dmarc)(\w+)")
_TRAITS = {
    "html": "that it is in HTML",
    "longhtml": "very long HTML",
    "image": "its pictures",
    **dict.fromkeys(["onlyimage", "onlypdf", "fewwords"], "hardly any text"),
    "zerowidth": "invisible characters inside words",
    "lookalike": "look-alike letters",
    "linkedimage": "a picture that is a link",
    "oddname": "a sender's name unlike the address",
    "doubleextension": "an attachment with two extensions",
}


def clue_name(part: str, word: str, extract: Extract) -> str:
    """`word` is in lower case, and stands in that part of the features. What is not a quotation is in brackets."""
    if part == "header":
        for name, value in extract.headers.items():
            if word == name or word in value.lower().split():
                return _field(name, value)
        return "[which header fields it has]"
    if part == "route":
        return _field("received", extract.headers.get("received", ""))
    if part == "form":
        if check := _CHECK.fullmatch(word):
            return f"[{check[1].upper()}: {check[2][:MAX_CLUE]}]"
        return f"[{_TRAITS.get(word, 'its attachments' if extract.attachments else 'its form')}]"
    if sites := sites_linked(word):
        return f"[links to {sites[0][-MAX_CLUE:]}]"
    if part == "link":
        return "[its links]"
    return word.strip(_PUNCTUATION)[:MAX_CLUE] if _READABLE.search(word) else "[numbers and signs]"


def _field(name: str, value: str) -> str:
    return f"[{name.title()}: {' '.join(value.split())[:MAX_CLUE]}]"
