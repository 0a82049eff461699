"""The fields of a header, and the grammar that they share: comments, quoted strings and parameters."""

import re

# By lower-case name, topmost first. Unfolded but not decoded: each character stands for a byte.
Fields = dict[str, list[str]]

QUOTED = r'"((?:[^"\\]++|\\.)*+)"'

_FOLD = re.compile(r"\n[ \t]+")
_COMMENT_MARK = re.compile(rf"{QUOTED}|\(|\"")
_MARK_IN_COMMENT = re.compile(r"\\.|[()]")
_ESCAPE = re.compile(r"\\(.)")
_PARAMETER = re.compile(rf"[;\s]([\w-]++)(\*\d{{0,4}}+\*?)?\s*+=\s*+(?:{QUOTED}?|([^;\s]*+)((?: ++[^; =]++(?!=))*+))")
_PERCENT = re.compile(r"%([0-9a-fA-F]{2})")


def read_fields(header: bytes) -> Fields:
    fields: Fields = {}
    for line in _FOLD.sub(" ", header.decode("latin-1").replace("\r", "")).split("\n"):
        name, colon, value = line.partition(":")
        if colon:
            fields.setdefault(name.rstrip().lower(), []).append(value.strip(" \t"))
    return fields


def uncommented(value: str) -> str:
    """With a space for each comment (RFC 5322, 3.2.2). From a comment or quote that is never closed, all is kept."""
    if "(" not in value:
        return value
    kept, start, position = [], 0, 0
    while (mark := _COMMENT_MARK.search(value, position)) and mark[0] != '"':
        position = mark.end()
        if mark[0] == "(":
            if not (position := _end_of_comment(value, mark.start())):
                break
            kept.append(value[start : mark.start()])
            start = position
    return " ".join([*kept, value[start:]])


def _end_of_comment(value: str, start: int) -> int:
    depth = 0
    for mark in _MARK_IN_COMMENT.finditer(value, start):
        if not (depth := depth + (mark[0] == "(") - (mark[0] == ")")):
            return mark.end()
    return 0


def read_parameters(value: str) -> dict[str, str]:
    """Of a field without comments. Of a repeated one, the first. One in sections (RFC 2231) is put together."""
    sections: dict[str, dict[int, str]] = {}
    for name, stars, quoted, bare, more_words in _PARAMETER.findall(value):
        text = _ESCAPE.sub(r"\1", quoted) if "\\" in quoted else quoted or bare
        text += more_words if name.lower().endswith("name") else ""  # Mailers forget to quote the names of files.
        number = int(stars.strip("*") or 0)
        if stars.endswith("*"):
            text = _PERCENT.sub(lambda code: chr(int(code[1], 16)), text if number else text.split("'", 2)[-1])
        sections.setdefault(name.lower(), {}).setdefault(number, text)
    return {name: "".join([texts[number] for number in sorted(texts)]) for name, texts in sections.items()}
