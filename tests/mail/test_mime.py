"""The words that a reader would see reach the extract, and no others."""

import base64
import quopri

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mailfilter.mail.extract import extract


def part(kind, body, *fields):
    return b"\n".join([b"Content-Type: " + kind, *fields, b"", body])


def multipart(subtype, *parts, boundary=None):
    boundary = boundary or subtype
    body = b"".join(b"--%b\n%b\n" % (boundary, each) for each in parts)
    return part(
        b"multipart/%b;\n boundary=%b" % (subtype, boundary), b"preamble\n%b--%b--\nepilogue" % (body, boundary)
    )


def plain(text):
    return part(b"text/plain", text)


def html(text):
    return part(b"text/html", b"<p>%b</p>" % text)


def encoded(encoding, body, kind=b"text/plain; charset=utf-8"):
    return part(kind, body, b"Content-Transfer-Encoding: " + encoding)


def attached(kind, name, body):
    return part(kind, body, b"Content-Disposition: attachment; filename=" + name)


PICTURE = encoded(b"base64", b"%%% not base64", b"image/png; name=map.png")
INVITATION = b'BEGIN:VEVENT\nUID:1\nSUMMARY;ALTREP="a:b":ti\n de\\,\\nat\nLOCATION:noon\nEND:VEVENT\n'

BODIES = {
    "no header": (b"low tide\nat noon", "low tide at noon"),
    "empty header": (b"\nlow tide", "low tide"),
    "no blank line": (b"Subject: x\nlow tide", "low tide"),
    "stray line in the header": (b"Subject: x\nstray\n" + encoded(b"base64", b"bG93IHRpZGU="), "low tide"),
    "upper case": (b"CONTENT-TYPE: TEXT/HTML\nCONTENT-TRANSFER-ENCODING: BASE64\n\nPGI+bG93IHRpZGU=", "low tide"),
    "type without a subtype": (part(b"text", b"low tide"), "low tide"),
    "type with a comment": (part(b"text/html (really)", b"<b>low tide"), "low tide"),
    "type without a semicolon": (part(b"text/html charset=koi8-r", "отлив".encode("koi8-r")), "отлив"),
    "unknown kind of text": (part(b"text/x-note", b"low tide"), "low tide"),
    "base64 unpadded": (encoded(b"base64", b"bG93IHRpZGU"), "low tide"),
    "base64 misnamed": (encoded(b"Base64; x", b"bG93IHRpZGU="), "low tide"),
    "base64 with a lone letter": (encoded(b"base64", b"bG93IHRpZGUgA"), "low tide"),
    "base64 with noise": (encoded(b"base64", b"bG9!3I*HRp\n ZGU="), "low tide"),
    "base64 padded on each line": (encoded(b"base64", b"bG93IA==\ndGlkZQ=="), "low tide"),
    "quoted-printable": (encoded(b"quoted-printable", b"mar=C3=A9e ba=\nsse =c3=a0"), "marée basse à"),
    "padded soft line break": (encoded(b"quoted-printable", b"low ti= \t\nde"), "low tide"),
    **{
        f"UTF-8 called {label}": (part(b"text/plain; charset=" + label.encode(), "干潮".encode()), "干潮")
        for label in ("iso-2022-jp", "shift_jis", "gb2312", "iso-8859-1", "utf-7", "cp850")
    },
    "GBK that is valid UTF-8": (part(b"text/plain; charset=gbk", "水路".encode("gbk")), "水路"),
    "undeclared UTF-8": (plain("退潮".encode()), "退潮"),
    "UTF-8 called ASCII": (part(b"text/plain; charset=us-ascii", "marée".encode()), "marée"),
    "GBK called GB2312": (part(b'text/plain; charset="GB2312"', "镕".encode("gbk")), "镕"),
    "a byte that is not UTF-8": (part(b"text/plain; charset=utf-8", b"mar\xc3\xa9e \xff basse"), "marée basse"),
    "no charset at all": (part(b"text/plain; charset=punycode", b"low tide"), "low tide"),
    "a charset that browsers refuse": (part(b"text/plain; charset=iso-2022-cn", b"low tide"), "low tide"),
    "the same in the page": (part(b"text/html", b"<meta charset=hz-gb-2312>low tide"), "low tide"),
    "half a character in UTF-7": (part(b"text/plain; charset=utf-7", b"low +2AA-tide"), "low tide"),
    "false charset in the page": (part(b"text/html", b"<meta charset=utf-16>low tide"), "low tide"),
    "decoy boundary": (part(b'multipart/mixed; a="; boundary=c"; boundary=b', b"--b\n\nlow tide"), "low tide"),
    "late boundary": (part(b"multipart/mixed;" + b" a=b;" * 2000 + b" boundary=b", b"--b\n\nlow tide"), "low tide"),
    "alternatives": (multipart(b"alternative", plain(b"harmless"), html(b"low tide")), "low tide"),
    "alternatives reversed": (multipart(b"alternative", html(b"low tide"), plain(b"harmless")), "low tide"),
    "two pages": (multipart(b"alternative", html(b"harmless"), html(b"low tide")), "low tide"),
    "empty page": (multipart(b"alternative", plain(b"low tide"), part(b"text/html", b" ")), "low tide"),
    "invitation": (multipart(b"alternative", html(b"low"), part(b"text/calendar", INVITATION)), "low tide, at noon"),
    "attached invitation": (multipart(b"mixed", part(b"application/ics", INVITATION)), "tide, at noon"),
    "invitation known by its name": (multipart(b"mixed", attached(b"a/b", b"a.ics", INVITATION)), "tide, at noon"),
    "invitation in HTML": (part(b"text/calendar", b"UID:1\nX-ALT-DESC;FMTTYPE=text/html:<p>low<p>tide"), "low tide"),
    "attached page": (multipart(b"mixed", html(b"low"), attached(b"text/html", b"a.txt", b"<b>tide")), "low tide"),
    "page known by its name": (multipart(b"mixed", attached(b"application/x", b"a.HTM", b"<b>low tide")), "low tide"),
    "drawing": (multipart(b"mixed", part(b"image/svg+xml", b"<svg><text>low</text><text>tide")), "low tide"),
    "footer beside alternatives": (
        multipart(b"mixed", multipart(b"alternative", plain(b"harmless"), html(b"low")), plain(b"tide")),
        "low tide",
    ),
    "broken attachment": (multipart(b"mixed", PICTURE, plain(b"low tide")), "low tide"),
    "attached text": (
        multipart(b"mixed", plain(b"low tide"), part(b"text/plain", b"harmless", b"Content-Disposition: attachment")),
        "low tide",
    ),
    "forward": (multipart(b"mixed", part(b"message/rfc822", b"Subject: low\n\ntide")), "low tide"),
    "digest": (multipart(b"digest", b"\n" + encoded(b"base64", b"bG93IHRpZGU=")), "low tide"),
    "encoded forward": (encoded(b"base64", base64.b64encode(b"Subject: low\n\ntide"), b"message/rfc822"), "low tide"),
    "folded boundary": (part(b'multipart/mixed; boundary="a\n b"', b"--a b\n\nlow tide"), "low tide"),
    "encoded boundary": (part(b"multipart/mixed; boundary*=ascii''%61", b"--a\n\nlow tide"), "low tide"),
    "no boundary": (part(b"multipart/mixed", b"low tide"), "low tide"),
    "unused boundary": (part(b"multipart/mixed; boundary=b", b"low tide"), "low tide"),
    "unclosed boundary": (part(b'multipart/mixed; boundary="a b"', b"--a b \n\nlow\n--a b\n\ntide"), "low tide"),
    "continued boundary": (part(b"multipart/mixed; boundary*0=a; boundary*1=b", b"--ab\n\nlow tide"), "low tide"),
    "boundary that starts another": (
        multipart(b"mixed", multipart(b"related", plain(b"low"), boundary=b"b2"), plain(b"tide"), boundary=b"b"),
        "low tide",
    ),
}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(("message", "text"), BODIES.values(), ids=BODIES)
def test_text(message, text, line_end):
    assert extract(message.replace(b"\n", line_end)).text == text


def test_a_page_may_be_cut_off_anywhere():
    page = b'<?xml version="1.0"?><!-- x --><head><META charset="x"><meta content="text/html; charset=x">mar\xe9e'
    for end in range(len(page)):
        mail = extract(b"Subject: \xe9 %b\nContent-Type: text/html\n\nlow tide %b" % (page[:end], page[:end]))
        assert mail.text.startswith("low tide")


@pytest.mark.parametrize(
    ("field", "subject"),
    [
        (b"low\n\t  tide", "low tide"),
        (b"=?utf-8?q?low_?=\n =?UTF-8?B?dGlkZQ==?= today", "low tide today"),
        (b"=?iso-2022-jp?b?GyRCNDMbKEI=?= =?iso-2022-jp?b?GyRCRCwbKEI=?=", "干潮"),
        ("marée".encode(), "marée"),
        ("marée".encode("latin-1"), "marée"),
        (b"=?utf-8?b?bWFyww==?= =?utf-8?b?qWU=?=", "marée"),
        (b"=?utf-8*ru?q?%b?=" % "тихо".encode(), "тихо"),
        (b"low tide\nSubject: low tide", "low tide"),
        (b"2 + 2 =? 5", "2 + 2 =? 5"),
    ],
)
def test_subject(field, subject):
    assert extract(b"Subject: %b\n\nx" % field).subject == subject


@pytest.mark.parametrize(
    ("field", "name"),
    [
        (b"Harbour Office <Office@Example.org>", "Harbour Office"),
        (b"Office, Harbour <office@example.org>", "Office, Harbour"),
        (b'"Harbour <office@example.org>', "Harbour"),
        (b"Harbour <office@example.org", "Harbour"),
        (b'"Harbour" office@example.org', "Harbour"),
        (b"=?utf-8?b?Q2Fmw6k=?=\n <office@example.org>", "Café"),
        (b'"<bank@example.com>" <office@example.org>', "<bank@example.com>"),
        (b"=?utf-8?q?bank=40example.com=2C?= <office@example.org>", "bank@example.com,"),
    ],
)
def test_sender(field, name):
    found = extract(b"Subject: x\nFROM: %b\n\nx" % field)
    assert (found.sender, found.sender_name) == ("office@example.org", name)


def test_an_address_in_a_comment_is_not_the_sender():
    assert extract(b"From: office@example.org (<bank@example.com>)\n\nx").sender == "office@example.org"


def test_the_names_of_recipients_are_decoded():
    assert (
        extract(b"Cc: =?cp936?b?tPo?= <a@b.example>\nCc: c@d.example\n\nx").headers["cc"]
        == "代 <a@b.example>\nc@d.example"
    )


def test_fields_below_a_stray_line_are_read():
    found = extract(b"Subject: x\nstray\nList-Id: <a.example>\nFrom: b@c.example\n\nlow tide")
    assert (found.headers["list-id"], found.sender, found.text) == ("<a.example>", "b@c.example", "low tide")


def test_attachments_are_listed_by_type_and_name():
    named = part(b"Application/PDF", b"x", b"Content-Disposition: attachment; filename*=utf-8''mar%C3%A9e.pdf")
    assert extract(multipart(b"mixed", PICTURE, named)).attachments.splitlines() == [
        "image/png map.png",
        "application/pdf marée.pdf",
    ]


TRANSFER_ENCODINGS = {b"8bit": bytes, b"base64": base64.encodebytes, b"quoted-printable": quopri.encodestring}


@pytest.mark.parametrize(
    ("text", "charsets"),
    [
        ("今天中午 free 大量出售 cash 手表", ["gb2312", "gbk", "gb18030", "big5", "cp936", "cp950"]),
        ("本日限定 free セール", ["shift_jis", "euc-jp", "iso-2022-jp", "cp932", "ms932"]),
        ("오늘만 free 할인", ["euc-kr", "ks_c_5601-1987", "cp949", "iso-2022-kr"]),
        ("Только сегодня free скидки", ["koi8-r", "windows-1251"]),
        ("Réunion déplacée à la bibliothèque", ["iso-8859-1", "iso-8859-15", "windows-1252", "utf-7", "cp850"]),
    ],
)
def test_the_same_text_scores_alike_however_it_is_encoded(trained, text, charsets):
    def message(charset, encoding, line_end):
        subject = f"Subject: =?{charset}?B?{base64.b64encode(text.encode(charset)).decode()}?=\n"
        body = TRANSFER_ENCODINGS[encoding](f"{text}\n{text}\n".encode(charset))
        whole = subject.encode() + encoded(encoding, body, b"text/plain; charset=" + charset.encode())
        return whole.replace(b"\n", line_end)

    judgements = [
        trained.judge(message(charset, encoding, line_end))
        for charset in ["utf-8", *charsets]
        for encoding in TRANSFER_ENCODINGS
        for line_end in (b"\n", b"\r\n")
    ]
    assert {(each.extract.subject, each.extract.text) for each in judgements} == {(text, f"{text} {text}")}
    # The labels themselves are words of the header, and move the score a little.
    assert [each.log_odds for each in judgements] == pytest.approx([judgements[0].log_odds] * len(judgements), abs=0.15)


FRAGMENTS = [
    *(b"\n", b"\r\n", b"\r", b" ", b"\0", b"\xff", b'"', b";", b":", b"(", b"<", b"=", b"*", b"--b\n", b"--b--"),
    *(b"\nFrom: ", b"\nSubject: ", b"\nContent-Type: ", b"\nContent-Disposition: ", b"a@b", b"=?utf-8?b?", b"?="),
    *(b"multipart/mixed", b"message/rfc822", b"image/png", b"; boundary=b", b"; charset=", b"; name*=", b"utf-16"),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    st.sampled_from([message for message, _ in BODIES.values()]),
    st.lists(st.tuples(st.integers(0, 300), st.lists(st.sampled_from(FRAGMENTS), max_size=6)), max_size=5),
)
def test_damaged_mail_is_always_read(message, insertions):
    for position, fragments in insertions:
        message = message[:position] + b"".join(fragments) + message[position:]
    assert len(extract(message).key) == 32


def test_the_header_is_read_where_the_structure_is_broken():
    assert extract(b"Subject: tables\n" + part(b"multipart/mixed; boundary*0=a; boundary*=b", b"x")).subject == "tables"
