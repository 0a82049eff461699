"""Searching decisions and lessons alike. Each keeps one folded line of text, which a plain LIKE can scan quickly."""

import re
import unicodedata
from typing import Any, NamedTuple

from mailfilter.store.layer_names import SEPARATOR

SHORT_KEY = 12  # As much of a message's key as is shown, and as can be searched for.
MAX_WORDS = 12  # Further words of a search are ignored.
MAX_LINE_BYTES = 2000  # PostgreSQL indexes no row of over 2,704.

_ACCENT = re.compile("[\u0300-\u036f]")
_BRACKETED = re.compile(r"<([^\s<>@]+@[^\s<>@]+)>")
_STROKED = str.maketrans("øłđ", "old")  # Unicode does not take these for accented letters.
_QUOTE = re.compile('["`\u00ab\u00b4\u00bb\u02bc\u2018-\u201f\u2039\u203a]')


def folded(text: str) -> str:
    """Without case, accents or kinds of quote."""
    plain = _QUOTE.sub("'", text.casefold().replace("\0", " "))
    return plain if plain.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", plain)).translate(_STROKED)


def searchable(key: str, sender: str, subject: str, more: str = "") -> str:
    line = folded(f"{key[:SHORT_KEY]} {sender[:100]} {subject[:200]} {more}".rstrip())
    return line.encode()[:MAX_LINE_BYTES].decode(errors="ignore")


class Search(NamedTuple):
    """What to look for. An empty field matches everything."""

    text: str = ""  # Words that must all occur in that line.
    key: str = ""  # The start of a key.
    model: str = ""  # With the layers over it.
    since: float | None = None
    until: float | None = None
    is_unsure: bool = False  # Only for decisions.
    is_latest: bool = False  # The same: one entry for each message.
    recipient: str = ""  # The same: a user whom mail in transit was for. SQL finds some others too.
    account: str = ""  # Whose mailbox counts as that user's too.

    def as_sql(self, time_column: str) -> tuple[str, list[Any]]:
        words = _BRACKETED.findall(self.text) or self.text.split()  # Of "Name <address>", the name may differ.
        tests = [_has_word(word) for word in words[:MAX_WORDS]]
        if self.key:  # A range, for the index. Keys are hexadecimal.
            tests += [("key >= ? AND key < ?", [self.key, self.key + "g"])]
        if self.model:
            layers = self.model + SEPARATOR
            tests += [("(model = ? OR substr(model, 1, ?) = ?)", [self.model, len(layers), layers])]
        if self.recipient:
            # The line is in the index, and names all recipients unless it is long enough to have been cut.
            in_line = f"(words LIKE ? ESCAPE '!' OR length(words) > {MAX_LINE_BYTES // 3})"
            values = [self.account, *map(may_have_recipient, (folded(self.recipient), self.recipient))]
            tests += [(f"(account = ? OR {in_line} AND recipients LIKE ? ESCAPE '!')", values)]
        tests += [(f"{time_column} >= ?", [self.since])] if self.since is not None else []
        tests += [(f"{time_column} < ?", [self.until])] if self.until is not None else []
        tests += [("verdict = 'unsure'", [])] if self.is_unsure else []
        return " AND ".join(sql for sql, _ in tests) or "TRUE", [value for _, values in tests for value in values]


def may_have_recipient(user: str) -> str:
    """A pattern that fits every list of recipients with this user in it, and some without."""
    local, at, domain = map(_literally, user.partition("@"))
    return f"%{local}%{at}{domain}%"


def _has_word(word: str) -> tuple[str, list[Any]]:
    spelling = folded(word).strip("'") or "'"
    return "words LIKE ? ESCAPE '!'", [f"%{_literally(spelling)}%"]


def _literally(text: str) -> str:
    return re.sub(r"[%_!]", r"!\g<0>", text[:200].replace("\0", " ").encode(errors="replace").decode())
