"""Generated headers and structures read as the standard library's `email` reads them."""

import base64
import email.message
import email.policy
import quopri
import random
from urllib.parse import quote

import pytest

from mailfilter.mail.extract import extract

DECOYS = [
    "<boss@example.org>",
    "boss@example.org",
    " boundary=zz ",
    "; boundary=zz;",
    " charset=utf-16 ",
    "base64",
    "a",
]


def comment(chance, depth=0):
    inner = [*DECOYS, '"', r"\)", r"\(", "\\\\", "," if depth > 2 else comment(chance, depth + 1)]
    return f"({''.join(chance.choices(inner, k=chance.randint(0, 3)))})"


def gap(chance):
    return chance.choice(["", "", " ", "\n ", comment(chance), f" {comment(chance)} "])


def quoted(chance, text):
    return '"' + "".join(f"\\{char}" if char in '"\\' or chance.random() < 0.1 else char for char in text) + '"'


def decoy(chance):
    return quoted(chance, "".join(chance.choices([*DECOYS, "(", ")", '"', ",", "\\"], k=chance.randint(1, 3))))


def from_field(chance):
    user = chance.choice(["z", "z.y+x", '"z"', decoy(chance)])
    address = f"{gap(chance)}{user}{gap(chance)}@{gap(chance)}Bad.example{gap(chance)}"
    name = chance.choice(["", "Kim Lee", decoy(chance), "=?utf-8?q?=3Cboss=40example=2Eorg=3E?="])
    route = chance.choice(["", "", "@example.org:"])
    mailbox = chance.choice([address, f"{gap(chance)}{name}{gap(chance)}<{route}{address}>{gap(chance)}"])
    return chance.choice([mailbox, mailbox, f"Team:{mailbox};", f"{mailbox}, y@bad.example"])


@pytest.mark.parametrize("seed", range(4))
def test_the_sender(seed):
    chance = random.Random(seed)
    for _ in range(300):
        message = f"From: {from_field(chance)}\n\nHello".encode()
        author = email.message_from_bytes(message, policy=email.policy.default)["from"].addresses[0]
        user, domain = extract(message).sender.split("@")
        assert domain == author.domain.lower(), message
        assert user == author.username or not author.username.startswith("z"), message


def parameter(chance, name, value):
    cut = chance.randint(1, len(value))
    sections = [f"{name}*0={quoted(chance, value[:cut])}", f"{name}*1*={quote(value[cut:], safe='')}"][
        : 1 + (cut < len(value))
    ]
    forms = [
        [f"{name}={quoted(chance, value)}"],
        [f"{name.upper()}={value if value.isalnum() else quoted(chance, value)}"],
        [f"{name}*=us-ascii'en'{quote(value, safe='')}"],
        chance.sample(sections, len(sections)),
    ]
    written = [f"note={decoy(chance)}"] * chance.randint(0, 1) + chance.choice(forms)
    return "".join(f";{gap(chance)}{each}{gap(chance)}" for each in written)


def entity(chance, outer=()):
    if len(outer) < 3 and chance.random() < 0.7 - 0.15 * len(outer):
        start = outer[-1] if outer and chance.random() < 0.6 else f"b{len(outer)}"
        boundary = start + chance.choice(["x", "--x", "-x", " x", "(x)", "=_x", '"x', ";x"])
        body = "--zz\n\ndecoy\n--zz--\n"
        for _ in range(chance.randint(1, 3)):
            body += f"--{boundary}{chance.choice(['', ' ', chr(9)])}\n{entity(chance, (*outer, boundary))}\n"
        kind = f"{gap(chance)}multipart/mixed{gap(chance)}{parameter(chance, 'boundary', boundary)}"
        return f"Content-Type: {kind}\n\n{body}--{boundary}--\nepilogue"
    charset, encoding = chance.choice(["utf-8", "koi8-r", "cp1251"]), chance.choice(["base64", "quoted-printable"])
    content = f"отлив{chance.randrange(1000)} {'вода ' * 8}".encode(charset)
    body = base64.encodebytes(content) if encoding == "base64" else quopri.encodestring(content)
    kind = f"{gap(chance)}text/plain{gap(chance)}{parameter(chance, 'charset', charset)}"
    return f"Content-Type: {kind}\nContent-Transfer-Encoding: {gap(chance)}{encoding}{gap(chance)}\n\n{body.decode()}"


class Parsed(email.message.EmailMessage):
    """`email` parses these fields by the grammar, but would then split and decode by a cruder reading of them."""

    def get_content_type(self):
        return self["content-type"].content_type

    def get_boundary(self, failobj=None):
        return self["content-type"].params["boundary"]

    def text(self):
        decode = base64.b64decode if self["content-transfer-encoding"].cte == "base64" else quopri.decodestring
        return decode(self.get_payload()).decode(self["content-type"].params["charset"])


@pytest.mark.parametrize("seed", range(4))
def test_the_text(seed):
    chance = random.Random(seed)
    for _ in range(100):
        message = entity(chance)
        parts = email.message_from_string(message, Parsed, policy=email.policy.default).walk()
        expected = " ".join(part.text() for part in parts if not part.is_multipart()).split()
        mail = extract(message.replace("\n", chance.choice(["\n", "\r\n"])).encode())
        assert (mail.full_text or mail.text).split() == expected, message
