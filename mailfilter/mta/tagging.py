"""Turns a judgement into header edits. No I/O."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mailfilter.config.transit import TransitSettings
from mailfilter.judge import Judgement, Reason, Verdict
from mailfilter.mail.headers import Edit, Field, FieldFinder, edit_header
from mailfilter.mail.printable import printable

FLAG, STATUS, FOLDER = b"X-Spam-Flag", b"X-Spam-Status", b"X-Mailfilter-Folder"
SUBJECT_TAG = b"[SPAM]"  # In a form that the extract drops, so that it is never learned.
MAX_FIELDS = 1000  # The most that the milter changes: an MTA reads the whole header again for each.


fields_to_edit = FieldFinder(FLAG, STATUS, FOLDER, b"Subject")

_find_verdicts = FieldFinder(FLAG, STATUS, b"X-Spam")  # The last is rspamd's.
_YES = re.compile(rb"\s*yes\b", re.I)


class Tag(NamedTuple):
    """What our headers say of a message."""

    verdict: Verdict
    reason: str
    score: float
    folder: str | None = None

    @classmethod
    def of(cls, judgement: Judgement, head: bytes, fields: Sequence[Field], settings: TransitSettings) -> "Tag":
        if judgement.verdict is not Verdict.SPAM:
            if len(fields) > MAX_FIELDS:  # No real mail has so many, and the copies that stay must gain it nothing.
                return cls(Verdict.SPAM, "forged", judgement.score)
            if settings.keep_upstream_spam and any(_YES.match(field.value) for field in _find_verdicts(head)):
                return cls(Verdict.SPAM, "upstream", judgement.score)
        return cls(judgement.verdict, judgement.reason, judgement.score, judgement.folder)

    def edits(self, fields: Sequence[Field], settings: TransitSettings) -> list[Edit]:
        """`fields` are what `fields_to_edit` found in the message."""
        tags_subject = settings.tag_subject and self.verdict is Verdict.SPAM
        edits = self._own_fields()
        for field in fields:
            if field.key != b"subject":
                edits.append(_renaming(field))
            elif tags_subject and not (subject := field.value.lstrip(b" \t")).startswith(SUBJECT_TAG):
                edits.append(Edit(field.name, b" %b %b" % (SUBJECT_TAG, subject), field))
        if tags_subject and all(field.key != b"subject" for field in fields):
            edits.append(Edit(b"Subject", b" " + SUBJECT_TAG))
        return edits

    def _own_fields(self) -> list[Edit]:
        answer = "Yes" if self.verdict is Verdict.SPAM else "No"
        reason = "" if self.reason == Reason.SCORE else f" reason={self.reason}"
        # The status is last: a message that starts with a space continues the field above it.
        return [
            Edit(FLAG, f" {answer.upper()}".encode()),
            *([Edit(FOLDER, b" " + _header_text(self.folder))] if self.folder else []),
            Edit(STATUS, f" {answer}, score={self.score:.4f} verdict={self.verdict}{reason}".encode()),
        ]


def with_copies_renamed(lines: bytes) -> bytes:
    """For whole lines from further down a header that is too large to edit in one piece."""
    return edit_header(lines, renamings(lines))


def renamings(head: bytes) -> list[Edit]:
    return [_renaming(field) for field in fields_to_edit(head) if field.key != b"subject"]


def _renaming(field: Field) -> Edit:
    return Edit(b"X-Original-" + field.name[len(b"X-") :], field.value, field)


def _header_text(text: str) -> bytes:
    """One line of ASCII: RFC 2047 words where needed, which Sieve decodes."""
    if text.isascii() and text.isprintable() and "=?" not in text:
        return text.encode()
    from email.header import Header

    return Header(printable(text), "utf-8").encode(linesep="").encode()
