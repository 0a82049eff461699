"""Tells a notice, such as a sign-in code, a receipt or an alert, from a newsletter. Both bear the headers of bulk mail.

A newsletter is the same long text for everyone. A notice is short, or soon comes to the reader's own particulars.
No sign here is a word, so they hold in any language.
"""

import re

from mailfilter.mail.extract import Extract

SHORT = 1000  # Letters. One newsletter in twenty is shorter. Half as many again if it offers no way to unsubscribe.
OPENING = 400  # Letters. Further on, a newsletter has prices and times too.

_LINK = re.compile(r"(?:https?://|www\.)[!-~]+", re.I)
_SYLLABLE = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]")  # Chinese, Japanese or Korean. It counts as two letters.
_REFERENCE = re.compile(
    r"(?<!\d)(?!(?:19|20)\d\d(?!\d))\d{4}"  # Four digits or more, unless they are a year.
    r"|\d{3}[ -]\d{3}"
    r"|(?<![A-Z\d])(?=[A-Z]{1,4}\d|\d{1,4}[A-Z])[A-Z\d]{5}"  # Capitals mixed with digits.
)
_LONG_REFERENCE = re.compile(r"\d{12}")  # Longer than the postcode or phone number in a footer.
_TIME_OR_SUM = re.compile(r"\d[:h]\d\d|(?<![\d.])\d+[.,]\d\d(?!\.?\d)")


def sign_of_notice(extract: Extract) -> str:
    """The strongest reason to think that the reader needs this message now. Empty if there is none."""
    if "list-id" in extract.headers and "in-reply-to" in extract.headers:
        return "reference" if _REFERENCE.search(extract.subject) else ""  # A reply in a discussion.
    text = _LINK.sub("", extract.text)
    before_footer = f"{extract.subject}\n{text[: len(text) // 2]}"
    opening = before_footer[: len(extract.subject) + OPENING].lower()
    if _REFERENCE.search(before_footer) or _LONG_REFERENCE.search(text):
        return "reference"
    if any(not line.startswith("image/") for line in extract.attachments.splitlines()):
        return "attachment"
    if any(address in opening for address in extract.addresses("to")):
        return "own address"
    if _TIME_OR_SUM.search(opening):
        return "time or sum"
    if not extract.headers.get("auto-submitted", "no").lower().startswith("no"):  # RFC 3834
        return "automatic"
    letters = len(text) + len(_SYLLABLE.findall(text))
    return "short" if letters < SHORT * (1 if "list-unsubscribe" in extract.headers else 1.5) else ""
