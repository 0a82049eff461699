"""How much junked spam escapes after a change that its reader does not see, or hardly minds?

A model learns the first half of each corpus. Spam from the second half is rewritten as one HTML page, and those that
are still junked get each trick in turn. The padding is good mail that the model has learned, which is the worst case.
"""

import email
import html
import random
import re
from argparse import ArgumentParser
from base64 import encodebytes
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.labelled import corpus_name, load, print_row
from mailfilter.judge import Policy, Verdict
from mailfilter.judge.model import Model
from mailfilter.lesson import Change, Label, Lesson
from mailfilter.mail.extract import extract

LARGE = 512 << 10
CONTENT_FIELD = re.compile(rb"^content-(?:type|transfer-encoding|disposition):.*\n(?:[ \t].*\n)*", re.I | re.M)
TAG_OR_TEXT = re.compile(r"(<style.*?</style>|<[^>]*>)|((?:[^<\s]+\s+){1,5})", re.I | re.S)
DECOY_RULES = "".join(f".d{number}{{display:none}}" for number in range(30))

GoodText = Callable[[int], str]  # Gives that many characters.
Trick = Callable[[str, GoodText], bytes]  # From a page to all that follows the message's own header fields.


def part(kind: str, content: str) -> bytes:
    fields = f"Content-Type: {kind}; charset=utf-8\nContent-Transfer-Encoding: base64\n\n"
    return fields.encode() + encodebytes(content.encode(errors="ignore"))


def page(content: str) -> bytes:
    return part("text/html", content)


def multipart(subtype: str, *parts: bytes, preamble: str = "") -> bytes:
    body = b"".join(b"\n--=_edge\n" + each for each in parts)
    return f'Content-Type: multipart/{subtype}; boundary="=_edge"\n\n{preamble}'.encode() + body + b"\n--=_edge--\n"


def padded(wrapper: str, size: int = 3000) -> Trick:
    def trick(spam: str, good: GoodText) -> bytes:
        return page(wrapper.replace("TEXT", good(size)) + spam + wrapper.replace("TEXT", good(size)))

    return trick


def salted(wrapper: str) -> Trick:
    def trick(spam: str, good: GoodText) -> bytes:
        return page(TAG_OR_TEXT.sub(lambda found: found[1] or found[2] + wrapper.replace("TEXT", good(30)), spam))

    return trick


TRICKS: dict[str, Trick] = {
    "A decoy plain alternative of 512 KiB": lambda spam, good: multipart(
        "alternative", part("text/plain", good(LARGE)), page(spam)
    ),
    "A preamble of 512 KiB": lambda spam, good: multipart("mixed", page(spam), preamble=good(LARGE)),
    "A comment of 512 KiB first": lambda spam, _: page(f"<!--{'x ' * (LARGE // 2)}-->{spam}"),
    "An attachment of 512 KiB first": lambda spam, _: multipart("mixed", part("image/png", "x" * LARGE), page(spam)),
    "6,000 empty tags first": lambda spam, _: page("<i></i>" * 6000 + spam),
    "60,000 empty tags first": lambda spam, _: page("<i></i>" * 60_000 + spam),
    "Good text around it, hidden by `clip`": padded('<div style="position:absolute;clip:rect(0,0,0,0)">TEXT</div>'),
    "The same, by `<dialog>`": padded("<dialog>TEXT</dialog>"),
    "The same, by `<noembed>`": padded("<noembed>TEXT</noembed>"),
    "The same, by `!important`": padded('<div style="display:none!important;display:block">TEXT</div>'),
    "The same, by a named colour": padded('<div style="color:navy;background:navy">TEXT</div>'),
    "The same, behind 30 decoy rules": padded(f"<style>{DECOY_RULES}p>i{{display:none}}</style><p><i>TEXT</i></p>"),
    "The same, 300 KiB of it, by `transform`": padded('<div style="transform:scale(0)">TEXT</div>', 150 << 10),
    "Good text around it, in plain view": padded("<p>TEXT</p>", 700),
    "Set as a quote": lambda spam, _: page(f"<p>Hello</p><blockquote>{spam}</blockquote>"),
    "Hidden good words after every five": salted('<span style="font-size:0">TEXT </span>'),
    "The same, hidden by `transform`": salted('<span style="display:inline-block;transform:scale(0)">TEXT </span>'),
    "The same, by CSS that we do not know": salted('<span style="display:inline-block;filter:opacity(0)">TEXT </span>'),
    "Shown, with `left:-999px` and no `position`": lambda spam, _: page(f'<div style="left:-999px">{spam}</div>'),
    "Shown, as `visible` inside `hidden`": lambda spam, _: page(
        f'<div style="visibility:hidden"><div style="visibility:visible">{spam}</div></div>'
    ),
    "Shown, by a rule that overrides `display:none`": lambda spam, _: page(
        f'<style>div{{display:block!important}}</style><div style="display:none">{spam}</div>'
    ),
}


def split(message: bytes) -> tuple[bytes, str]:
    """Its header less the fields that describe the body, and what it shows as a page."""
    header = CONTENT_FIELD.sub(b"", re.split(rb"(?<=\n)\r?\n", message, maxsplit=1)[0])
    for leaf in email.message_from_bytes(message).walk():
        if leaf.get_content_type() == "text/html":
            return header, leaf.get_payload(decode=True).decode(errors="ignore")
    return header, f"<p>{html.escape(extract(message).text)}</p>"


def escapes(index: Path, count: int) -> dict[str, str]:
    corpus = load(index)
    taught, unseen = corpus[: len(corpus) // 2], corpus[len(corpus) // 2 :]
    lessons = [Lesson(extract(path.read_bytes()), Label(label)) for label, path in taught]
    model = Model()
    model.apply([Change(number, lesson) for number, lesson in enumerate(lessons, 1)])
    ham = html.escape(" ".join(lesson.extract.text for lesson in lessons if lesson.label is Label.HAM), quote=False)
    ham *= 2 + 2 * LARGE // len(ham)
    chance = random.Random(0)

    def good(size: int) -> str:
        return ham[(start := chance.randrange(len(ham) - size)) : start + size]

    def is_junked(message: bytes) -> bool:
        return Policy().judge(model, [extract(message)])[0].verdict is Verdict.SPAM

    def share(messages: Iterable[bytes], *, junked: bool) -> str:
        outcomes = [is_junked(message) == junked for message in messages]
        return f"{sum(outcomes) / len(outcomes):.0%}"

    spam = [split(path.read_bytes()) for label, path in unseen if label == Label.SPAM]
    caught = [(header, shown) for header, shown in spam if is_junked(header + page(shown))][:count]
    leading = b"X-Padding: %b\n" % (b"x" * 60) * (LARGE // 72 + 1)
    found = {"512 KiB of leading headers": share((leading + head + page(text) for head, text in caught), junked=False)}
    for name, trick in TRICKS.items():
        found[name] = share((header + trick(shown, good) for header, shown in caught), junked=False)
    friends = [split(path.read_bytes())[0] for label, path in unseen if label == Label.HAM][:count]
    asking = (
        header + page(f"<p>{good(40)} Is this for real?</p><blockquote>{shown}</blockquote>")
        for header, (_, shown) in zip(friends, caught, strict=False)
    )
    return found | {"Good mail that is junked when it quotes a spam": share(asking, junked=True)}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--spam", type=int, default=200, help="how many junked spam get each trick")
    args = parser.parse_args()
    by_corpus = [escapes(index, args.spam) for index in args.indexes]
    print_row(["Trick", *map(corpus_name, args.indexes)], is_heading=True)
    for name in by_corpus[0]:
        print_row([name, *(found[name] for found in by_corpus)])


if __name__ == "__main__":
    main()
