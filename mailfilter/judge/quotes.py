"""Someone who quotes or forwards a spam, to ask about it, has sent good mail that is nearly all the words of spam."""

import re
from collections.abc import Sequence

from mailfilter.judge.terms import Force, Reason, Term
from mailfilter.mail.extract import Extract
from mailfilter.mail.provenance import Provenance
from mailfilter.senders import Experience
from mailfilter.spam.model import Score

FAMILIAR_ENVELOPE = -0.15  # A margin that about one spam in fifty reaches, mostly by way of a mailing list.

# Quote marks, "--- Forwarded message ---" and a quoted From line, in whatever language.
_QUOTE = re.compile(r"(?:^| )>+ |--- ?\w+ \w+ ?---|\b\w{2,4} ?: [^@:]{0,60}[<:][^\s@]{1,64}@")
_FORWARD = re.compile(r"(?:fwd?|wg|tr|rv|enc)\s*:", re.I)


def benefit_of_the_doubt(sender: Provenance, score: Score, experiences: Sequence[Experience]) -> list[Term]:
    """For mail that its words alone would junk. It makes it unsure, never good."""
    address = sender.address
    is_known = any(each.knows(address) for each in experiences)
    is_familiar = is_known or score.envelope.sum() <= FAMILIAR_ENVELOPE
    if not is_familiar or sender.is_bounce or not _quotes(sender.extract):
        return []
    was_reported = any(report.is_spam for each in experiences for report in each.corrections.of(address))
    return [] if was_reported else [Term(Reason.QUOTES, 0.0, Force.DOUBT)]


def _quotes(extract: Extract) -> bool:
    is_marked = "blockquote" in extract.traits or "message/rfc822" in extract.attachments
    return is_marked or bool(_FORWARD.match(extract.subject) or _QUOTE.search(extract.text))
