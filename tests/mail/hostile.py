"""Messages built to cost time or memory, each about `size` bytes long.

Run as a module, it judges each in a child process under caps, and prints the processor time that it took.
"""

import os
import random
import resource
import sys
from argparse import ArgumentParser
from pathlib import Path

from mailfilter.judge import Policy
from mailfilter.judge.model import Model
from mailfilter.lesson import Change
from mailfilter.mail.body import MAX_TEXT_BYTES
from mailfilter.mail.extract import extract
from mailfilter.mail.html import MAX_TAGS
from tests.mailbag import first_lessons

CASES = Path(__file__).parents[2] / "fixtures" / "text"
CPU_SECONDS = 2
MEGABYTES = 300
ADDRESS_SPACE = 600 << 20

SUSPICIOUS = b"Reply-To: promo1@deals1.example\n"  # So that its passages are searched too.
MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"
BAD_BASE64 = b"Content-Transfer-Encoding: base64\n\n%\n"
HTML = b"Content-Type: text/html; charset=utf-8\n\n"
TEXT = b"Content-Type: text/plain; charset=utf-8\n\n"


def repeated(head, unit, tail=b""):
    unit = unit.encode() if isinstance(unit, str) else unit
    return lambda size: head + unit * (size // len(unit)) + tail


def numbered(head, unit, tail=b""):
    def make(size):
        units = b"".join(unit.replace(b"#", b"%d" % n) for n in range(min(size, 1 << 20) // len(unit)))
        return head + (units * (size // len(units) + 1))[:size] + tail

    return make


def reopened(opening, paragraph=b"<p>x"):
    """HTML5 copies unclosed formatting tags into each later paragraph. As many as are parsed, then filling."""
    page = HTML + b"<style>.a{display:none}</style><p>" + opening + paragraph * (MAX_TAGS - 1000)
    return repeated(page, b"x ")


def header(name, unit, start=b""):
    return repeated(name + b": " + start, unit, b"\n\nhello\n")


def nested(levels, innermost):
    wrappers = b"".join(b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n" % (n, n) for n in range(levels))
    return lambda size: wrappers + innermost(size)


def styled(rules, unit):
    return repeated(HTML + b"<style>" + rules + b"</style>", unit)


SHAPES = {
    "one line": repeated(b"", b"a"),
    "blank lines": repeated(b"Subject: x\n", b"\n"),
    "null bytes": repeated(b"Subject: x\n\n", b"\0"),
    "many headers": numbered(b"", b"X-#: y\n"),
    "one header many times": repeated(b"", b"Received: by a\n"),
    "long subject": header(b"Subject", b"a"),
    "folded subject": header(b"Subject", b"a\n "),
    "subject tags": header(b"Subject", b"[spam] "),
    "8-bit subject": header(b"Subject", b"\xe9 "),
    "encoded words": header(b"Subject", b"=?utf-8?q?a?= "),
    "open encoded words": header(b"Subject", b"=?a?q?"),
    "spaced encoded words": header(b"Subject", b" =?"),
    "many senders": header(b"From", b"a@b.example, "),
    "nested comments": header(b"From", b"("),
    "nested groups": header(b"From", b"a:"),
    "many comments": header(b"Content-Type", b"(a)", b"text/plain"),
    "comments in parts": repeated(MIXED, b"--b\nContent-Transfer-Encoding: " + b"()" * 20_000 + b"\n\nx\n"),
    "spaced parameter": header(b"Content-Type", b" a", b"text/plain; name="),
    "senders within the limit": lambda _: b"From: " + b"a@" * 4000 + b"a." * 4000 + b"\n\nhello",
    "routes": lambda _: b"From: " + b"<@[" * 5000 + b"\n\nhello",
    "escapes in a word": repeated(b"Subject: =?utf-8?q?", b"=41", b"?=\n\nhello"),
    "dotted words": repeated(TEXT, "\u1ecdr\u1ecd" * 600 + " "),
    "open quotes": header(b"From", b'"<\\'),
    "long display name": repeated(b"From: ", b"a-", b" <a@b.example>\n\nhello"),
    "many recipients": header(b"To", b"a@b.example, "),
    "long date": header(b"Date", b"1 "),
    "long verdicts": header(b"Authentication-Results", b"("),
    "many parameters": header(b"Content-Type", b'; a="', b"text/plain"),
    "continued parameter": numbered(b"Content-Type: image/png", b";\n name*#*=%41", b"\n\nhello"),
    "broken parameters": repeated(b'Content-Type: multipart/mixed; a="', b";", b"\n" + BAD_BASE64),
    "many boundaries": header(b"Content-Type", b' boundary  "a" charset  ', b"multipart/mixed;"),
    "long boundary": repeated(b"Content-Type: multipart/mixed; boundary=", b"-", b"\n\n--\n"),
    "many parts": repeated(MIXED, b"--b\n\na\n"),
    "many empty parts": repeated(MIXED, b"--b\n"),
    "many 8-bit parts": repeated(MIXED, b"--b\n\n\xc3\xa9\n"),
    "many attachments": repeated(MIXED, b"--b\nContent-Type: image/png\n\n"),
    "many broken parts": repeated(MIXED + b"--b\n" + BAD_BASE64, b"--b\n\n"),
    "deep parts": numbered(b"", b"Content-Type: multipart/mixed; boundary=#x\n\n--#x\n"),
    "deep parts with long text": nested(250, repeated(b"\n", b"\n")),
    "deep broken parts": nested(250, repeated(BAD_BASE64, b"\n")),
    "deeper parts with long text": nested(900, repeated(b"\n", b"--\n")),
    "deep forwards": repeated(b"", b"Content-Type: message/rfc822\n\n"),
    "many forwards": repeated(MIXED, b"--b\nContent-Type: message/rfc822\n\n" + BAD_BASE64 + b"\n" * 25_000),
    "false delimiters": nested(29, repeated(b"\n", b"--b28xx\n")),
    "stray lines": repeated(b"Subject: x\n", b"stray\n"),
    "padding in base64": repeated(BAD_BASE64, b"YQ="),
    "alternating charsets": repeated(b"", b"To: " + b"=?gbk?b?Y?==?big5?b?Y?=" * 170 + b"\n"),
    "encoded file names": repeated(MIXED, b"--b\nContent-Type: image/png; name=" + b" =?" * 1300 + b"\n\n"),
    "encoded boundaries": repeated(MIXED, b"--b\nContent-Type: multipart/mixed; a=" + b" =?" * 1300 + b"\n\n"),
    "soft line breaks": repeated(b"Content-Transfer-Encoding: quoted-printable\n\n", b"=\n"),
    "punycode": repeated(b"Content-Type: text/plain; charset=punycode\n\n", b"a", b"-" + b"z9" * 50_000),
    "zero-width text": repeated(TEXT, "\u200b"),
    "combining marks": repeated(TEXT + b"a", "\u0301\u0316"),
    "expanding letters": repeated(TEXT, "\ufdfa"),
    "look-alike word": repeated(TEXT, "\u0430"),
    "nested blocks": repeated(HTML, b"<div>"),
    "nested tables": repeated(HTML, b"<table><td>"),
    "nested links": repeated(HTML, b"<a href=x><table><td>www.a.example"),
    "misnested formatting": repeated(HTML, b"<b><i><p>x</b>"),
    "reopened formatting": lambda size: numbered(HTML + b"<p>", b"<b id=#>")(size // 20) + b"<p>x" * (size // 4),
    "reopened long attribute": lambda size: HTML + b"<p><b id=" + b"a" * (size // 2) + b">" + b"<p>x" * (size // 8),
    "many attributes": lambda size: numbered(HTML + b"<p", b" a#", b">x")(size // 3),
    "many body attributes": numbered(HTML, b"<body a# b# c# d# e# f# g# h#>"),
    "many options": repeated(HTML + b"<select>", b"<option selected>x"),
    "open comments": repeated(HTML, b"<!--"),
    "entities": repeated(HTML, b"&amp"),
    "long link": repeated(HTML + b"<a href=http://a.example>http://", b"a"),
    "nested hidden blocks": repeated(HTML, b"<div style=display:none>x"),
    "nested white text": repeated(HTML, b"<font color=white>x"),
    "nested tiny text": repeated(HTML, b"<i style=font-size:0><b style=color:#fff>x"),
    "blank styles": numbered(HTML, b'<p style="#' + b"; " * 500 + b" " * 900 + b'">x'),
    "long lengths": numbered(HTML, b'<p style="top:' + b"1" * 1900 + b'#">x'),
    "many rules": numbered(HTML + b"<style>", b".a#{display:none}"),
    "open braces": repeated(HTML + b"<style>", b"{/*"),
    "descendant selectors": styled((b"x " + b"div " * 40 + b"{display:none}") * 30, b"<div>"),
    "sibling selectors": styled((b"x" + b"~p" * 40 + b"{display:none}") * 30, b"<p>"),
    "ancestor selectors": lambda size: HTML + b"<style>" + b"x div{display:none}" * 99 + b"</style>" + b"<div>" * 990,
    "few reopened tags": lambda size: HTML + b"<p>" + b"".join(b"<b a%d>" % n for n in range(250)) + b"<p>x" * 249,
    "reopened styles": reopened(b"".join(b"<b class=a style='color:#fff;top:%d'>" % n for n in range(500))),
    "reopened long style": reopened(b"<b class=a style=" + b"a" * 200_000 + b">"),
    "reopened many attributes": reopened(b"<b%b>" % b"".join(b" a%d" % n for n in range(20_000))),
    "reopened links": reopened(b"<a href=" + b"http://" * 30_000 + b">", b"<p>www.a.example"),
    "deep hidden blocks": reopened(b"<div hidden>" * 500, b"<p hidden>"),
    "deep inline tags": reopened(b"<span>" * 500, b"<br>x"),
    "deep end tags": reopened(b"<span>" * 500, b"</x>"),
    "split words": reopened(b"", b"x<!---->"),
    "short tags": repeated(HTML, b"<"),
    "at-rules": repeated(HTML + b"<style>", b"@a{"),
    "undeclared 8-bit text": repeated(b"\n", b"\xe9\xb4a"),
    "undeclared 8-bit parts": repeated(MIXED, b"--b\n\n" + b"\xe9\xb4a" * 50 + b"\n"),
    "forwarded subjects": repeated(
        MIXED, b"--b\nContent-Type: message/rfc822\n\nSubject:" + b"=?a?q?=E9?=x" * 40 + b"\n"
    ),
    "encoded forwards": repeated(b"", b"Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n"),
    "many pages": repeated(MIXED, b"--b\n" + HTML + b"<p>x\n"),
    "many typed parts": repeated(MIXED, b"--b\nContent-Type: text/plain" + b";a*=b" * 2000 + b"\n\nx\n"),
    "invitation": repeated(b"Content-Type: text/calendar\n\n", b"\nURL;"),
    "every budget at once": lambda size: (
        numbered(b"Content-Type: multipart/mixed; boundary=b\n", b"#:\n", b"z:\n\n")(min(size, 400_000))
        + (b"--b\n" + SHAPES["reopened styles"](0) + b"\n")
        + repeated(b"", b"--b\n\n" + b"\xe9\xb4a" * 50 + b"\n")(size)
    ),
    "shortest words": repeated(TEXT, "a."),
    "shortest words on a page": repeated(HTML, "<p>\u00e9" + "a." * 40),
    "disguised words": repeated(TEXT, "\u0430b "),
    "long disguised word": repeated(TEXT + b"a", "\u0430b"),
    "slow-html.eml": lambda _: (CASES / "slow-html.eml").read_bytes(),
    "greedy-html.eml": lambda _: (CASES / "greedy-html.eml").read_bytes(),
    "selector lists": styled((b"*," * 90 + b"*{display:none}") * 30, b"<p>x"),
}

TAGS = "a b nobr font p div li table tr td caption select option form button svg math template body h1 ruby rt"
ATTRIBUTES = ["", "", " id=#", " hidden", " class=a", " style=color:#fff", " style=font-size:0", " href=//a.example/#"]
BETWEEN_TAGS = ["x", "www.a.example ", "<!---->", "&amp", "\0", "<style>.a{display:none}</style>", "\u0430b\u0332", "<"]


def random_page(seed):
    """A few stretches, each of a few tags over and over: what is costly is one pattern left open before another."""

    def piece(chance):
        tag = chance.choice(TAGS.split())
        many = "".join(f" a{n}" for n in range(chance.choice([0] * 20 + [30, 3000])))
        opening = f"<{tag}{chance.choice(ATTRIBUTES)}{many}>"
        return chance.choice([opening, opening, f"</{tag}>", chance.choice(BETWEEN_TAGS)])

    def make(size):
        chance, page = random.Random(seed), ""
        for _ in range(stretches := chance.randint(1, 4)):
            unit = "".join(piece(chance) for _ in range(chance.randint(1, 4)))
            most = min(MAX_TAGS // (unit.count("<") or 1), min(size, MAX_TEXT_BYTES) // len(unit)) // stretches
            page += "".join(unit.replace("=#", f"={n}") for n in range(chance.choice([1, min(most, 500), most, most])))
        return HTML + page.encode()

    return make


def judge_under_caps(model, message):
    """In a child, because only a signal stops a parser that is written in C. Returns its exit code and its usage."""
    if (child := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        Policy().judge(model, [extract(message)])
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    return os.waitstatus_to_exitcode(status), usage


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int)
    parser.add_argument("--random", type=int, default=100, metavar="N", help="how many random pages to add")
    args = parser.parse_args()
    model = Model()
    model.apply([Change(number, lesson) for number, lesson in enumerate(first_lessons(), 1)])
    Policy().judge(model, [extract(HTML + "Subject: =?a?q?a?= \u0430b".encode())])  # Imports are paid for once.
    for name, make in (SHAPES | {f"random page {seed}": random_page(seed) for seed in range(args.random)}).items():
        code, usage = judge_under_caps(model, SUSPICIOUS + make(args.size))
        seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10
        print(
            f"{'ok' if code == 0 and megabytes < MEGABYTES else 'FAILED':6} {seconds:5.2f} s {megabytes:4} MB  {name}"
        )
        sys.stdout.flush()


if __name__ == "__main__":
    main()
