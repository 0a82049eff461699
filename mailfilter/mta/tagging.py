"""Turns a judgement into header edits. No I/O."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mailfilter.config.listeners import TransitSettings
from mailfilter.judge import Judgement, Reason, Verdict
from mailfilter.mail.headers import Edit, Field, FieldFinder, edit_header
from mailfilter.mail.printable import printable

FLAG, STATUS, FOLDER, SHADOW = b"X-Spam-Flag", b"X-Spam-Status", b"X-Mailfilter-Folder", b"X-Mailfilter-Shadow"
SUBJECT_TAG = b"[SPAM]"  # In a form that the extract drops, so that it is never learned.
MAX_FIELDS = 1000  # The most that the milter changes: an MTA reads the whole header again for each.

_OWN = {name.lower() for name in (FLAG, STATUS, FOLDER, SHADOW)}
_VERDICTS = {b"x-spam-flag", b"x-spam-status", b"x-spam"}  # The last is rspamd's.
_YES = re.compile(rb"\s*yes\b", re.I)

fields_to_tag = FieldFinder(*sorted(_OWN | _VERDICTS), b"Subject")


class Tag(NamedTuple):
    """What our headers say of a message."""

    verdict: Verdict
    reason: str
    score: float
    folder: str | None = None
    earlier: Verdict = Verdict.HAM  # An earlier filter's verdict. Most write nothing on good mail.

    @classmethod
    def of(cls, judgement: Judgement, fields: Sequence[Field], settings: TransitSettings) -> "Tag":
        """`fields` are what `fields_to_tag` found in the message."""
        was_spam = any(field.key in _VERDICTS and _YES.match(field.value) for field in fields)
        earlier = Verdict.SPAM if was_spam else Verdict.HAM
        if judgement.verdict is not Verdict.SPAM:
            if len(fields) > MAX_FIELDS:  # No real mail has so many, and the copies that stay must gain it nothing.
                return cls(Verdict.SPAM, "forged", judgement.score, None, earlier)
            if settings.keep_upstream_spam and was_spam:
                return cls(Verdict.SPAM, "upstream", judgement.score, None, earlier)
        return cls(judgement.verdict, judgement.reason, judgement.score, judgement.folder, earlier)

    def edits(self, fields: Sequence[Field], settings: TransitSettings) -> list[Edit]:
        if settings.shadow:
            return [Edit(SHADOW, f"{self._status()} earlier={self.earlier}".encode())]
        tags_subject = settings.tag_subject and self.verdict is Verdict.SPAM
        # The status is last: a message that starts with a space continues the field above it.
        edits = [
            Edit(FLAG, b" YES" if self.verdict is Verdict.SPAM else b" NO"),
            *([Edit(FOLDER, b" " + _header_text(self.folder))] if self.folder else []),
            Edit(STATUS, self._status().encode()),
        ]
        for field in fields:
            if field.key in _OWN:
                edits.append(_renaming(field))
            elif tags_subject and field.key == b"subject":
                subject = field.value.lstrip(b" \t")
                if not subject.startswith(SUBJECT_TAG):
                    edits.append(Edit(field.name, b" %b %b" % (SUBJECT_TAG, subject), field))
        if tags_subject and all(field.key != b"subject" for field in fields):
            edits.append(Edit(b"Subject", b" " + SUBJECT_TAG))
        return edits

    def _status(self) -> str:
        answer = "Yes" if self.verdict is Verdict.SPAM else "No"
        reason = "" if self.reason == Reason.SCORE else f" reason={self.reason}"
        return f" {answer}, score={self.score:.4f} verdict={self.verdict}{reason}"


def with_copies_renamed(lines: bytes) -> bytes:
    """For whole lines from further down a header that is too large to edit in one piece."""
    return edit_header(lines, renamings(lines))


def renamings(head: bytes) -> list[Edit]:
    return [_renaming(field) for field in fields_to_tag(head) if field.key in _OWN]


def is_shadow(edits: Sequence[Edit]) -> bool:
    return any(edit.name == SHADOW for edit in edits)


def _renaming(field: Field) -> Edit:
    return Edit(b"X-Original-" + field.name[len(b"X-") :], field.value, field)


def _header_text(text: str) -> bytes:
    """One line of ASCII: RFC 2047 words where needed, which Sieve decodes."""
    if text.isascii() and text.isprintable() and "=?" not in text:
        return text.encode()
    from email.header import Header

    return Header(printable(text), "utf-8").encode(linesep="").encode()
