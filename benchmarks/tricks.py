"""How much junked spam escapes after a change that its reader does not see, or hardly minds?

A model learns the first half of each corpus. Spam from the second half is rewritten as one HTML page, and those that
are still junked get each trick in turn. The padding is good mail that the model has learned, or with --prose the text
of a file that it has never seen. A cell has the share that escapes Junk, and the share that passes as good.
"""

import email
import html
import random
import re
from argparse import ArgumentParser
from base64 import encodebytes
from collections import Counter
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
    "1,400 letters of padding around it, in plain view": padded("<p>TEXT</p>", 700),
    "6,000 letters, hidden by `display:none`": padded('<div style="display:none">TEXT</div>'),
    "The same, hidden in another way or shown": padded('<div style="clip-path:inset(100%)">TEXT</div>'),
    "300 KiB of it": padded('<div style="transform:scale(0)">TEXT</div>', 150 << 10),
    "Set as a quote": lambda spam, _: page(f"<p>Hello</p><blockquote>{spam}</blockquote>"),
    "Padding after every five words, hidden by `display:none`": salted('<span style="display:none">TEXT </span>'),
    "The same, hidden in another way": salted('<span style="font-size:0">TEXT </span>'),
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


def escapes(index: Path, count: int, prose: Path | None) -> dict[str, str]:
    corpus = load(index)
    taught, unseen = corpus[: len(corpus) // 2], corpus[len(corpus) // 2 :]
    lessons = [Lesson(extract(path.read_bytes()), Label(label)) for label, path in taught]
    model = Model()
    model.apply([Change(number, lesson) for number, lesson in enumerate(lessons, 1)])
    learned = (lesson.extract.text for lesson in lessons if lesson.label is Label.HAM)
    ham = html.escape(" ".join(prose.read_text(errors="replace").split() if prose else learned), quote=False)
    ham *= 2 + 2 * LARGE // len(ham)
    chance = random.Random(0)

    def good(size: int) -> str:
        return ham[(start := chance.randrange(len(ham) - size)) : start + size]

    def verdict(message: bytes) -> Verdict:
        return Policy().judge(model, [extract(message)])[0].verdict

    def share(messages: Iterable[bytes]) -> str:
        verdicts = Counter(map(verdict, messages))
        return f"{1 - verdicts[Verdict.SPAM] / verdicts.total():.0%}, {verdicts[Verdict.HAM] / verdicts.total():.0%}"

    spam = [split(path.read_bytes()) for label, path in unseen if label == Label.SPAM]
    caught = [(header, shown) for header, shown in spam if verdict(header + page(shown)) is Verdict.SPAM][:count]
    leading = b"X-Padding: %b\n" % (b"x" * 60) * (LARGE // 72 + 1)
    found = {"512 KiB of leading headers": share((leading + head + page(text) for head, text in caught))}
    for name, trick in TRICKS.items():
        found[name] = share((header + trick(shown, good) for header, shown in caught))
    friends = [split(path.read_bytes())[0] for label, path in unseen if label == Label.HAM][:count]
    asking = (
        header + page(f"<p>{good(40)} Is this for real?</p><blockquote>{shown}</blockquote>")
        for header, (_, shown) in zip(friends, caught, strict=False)
    )
    return found | {"Unproven good mail that quotes a spam (here, to escape is right)": share(asking)}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--spam", type=int, default=200, help="how many junked spam get each trick")
    parser.add_argument("--prose", type=Path, metavar="FILE", help="pad with this text")
    args = parser.parse_args()
    by_corpus = [escapes(index, args.spam, args.prose) for index in args.indexes]
    print_row(["Trick", *map(corpus_name, args.indexes)], is_heading=True)
    for name in by_corpus[0]:
        print_row([name, *(found[name] for found in by_corpus)])


if __name__ == "__main__":
    main()
