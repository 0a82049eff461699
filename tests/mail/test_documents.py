"""Attached PDF and Word files."""

import base64
import io
import os
import signal
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mailfilter.accounts.sync.large_mail import ranges_to_fetch
from mailfilter.mail import documents
from mailfilter.mail.body import MAX_DOCUMENT_BYTES
from mailfilter.mail.extract import COVER_NOTE, extract
from tests.mail.test_mime import encoded, multipart, plain


def pdf(*pages):
    """Each page is given as its drawing commands."""
    kids = b" ".join(b"%d 0 R" % (3 + 2 * number) for number in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[%b]/Count %d>>" % (kids, len(pages))]
    font = b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for stream in map(zlib.compress, pages):
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 900 900]%b/Contents %d 0 R>>" % (font, len(objects) + 2)
        )
        objects.append(b"<</Length %d/Filter/FlateDecode>>stream\n%b\nendstream" % (len(stream), stream))
    numbered = [b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(objects, 1)]
    return b"%%PDF-1.4\n%btrailer<</Root 1 0 R>>\n%%%%EOF\n" % b"".join(numbered)


def line(text):
    return b"BT /F 12 Tf 20 800 Td (%b) Tj ET\n" % text


def docx(body, prolog=""):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "word/document.xml", f'{prolog}<w:document xmlns:w="urn:w"><w:body>{body}</w:body></w:document>'
        )
    return file.getvalue()


def mail(content, kind=b"application/pdf", note=b"Attached."):
    return multipart(b"mixed", plain(note), encoded(b"base64", base64.encodebytes(content), kind))


TIDE = pdf(line(b"low tide"))
WORD = b"application/octet-stream; name=a.docx"


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (TIDE, b"application/pdf"),
        (TIDE, b"application/octet-stream; name=tide table.PDF"),
        (pdf(line(b"low"), line(b"tide"), line(b"too far in")), b"application/pdf"),
        (docx("<w:p><w:r><w:t>lo</w:t></w:r><w:r><w:t>w</w:t></w:r></w:p><w:p><w:t>tide</w:t></w:p>"), WORD),
        (docx("<w:p><w:t>low tide</w:t></w:p>" + "<w:p/>" * 1_000_000), WORD),
    ],
    ids=["pdf", "known by its name", "two pages", "docx", "long docx"],
)
def test_its_start_joins_the_text(content, kind):
    assert extract(mail(content, kind)).text == "Attached. low tide"


def test_a_body_that_says_enough_is_read_alone():
    assert "tide" not in extract(mail(TIDE, note=b"x" * COVER_NOTE)).text


LAUGHS = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(12))
HOSTILE = {
    "empty": lambda: b"",
    "cut off": lambda: TIDE[:100],
    "no zip": lambda: b"PK\x03\x04" + bytes(100),
    "entities": lambda: docx("<w:t>&a12;</w:t>", f'<!DOCTYPE a [<!ENTITY a0 "ha">{LAUGHS}]>'),
    "endless drawing": lambda: pdf(b"0 0 m 9 9 l S\n" * 5_000_000),
    "too large": lambda: TIDE + bytes(MAX_DOCUMENT_BYTES),
}


@pytest.mark.parametrize("make", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_file_costs_only_its_own_text(make):
    assert extract(mail(make())).text == "Attached."
    assert extract(mail(TIDE)).text == "Attached. low tide"


def the_child():
    extract(mail(TIDE))
    children = [pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()]
    [pid] = [pid for pid in children if documents.__file__ in Path(f"/proc/{pid}/cmdline").read_text()]
    return int(pid)


def test_the_child_can_open_nothing():
    limits = Path(f"/proc/{the_child()}/limits").read_text().splitlines()
    assert [each.split()[3:5] for each in limits if "open files" in each] == [["0", "0"]]


def test_a_child_that_does_not_answer_is_given_up(monkeypatch):
    os.kill(pid := the_child(), signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(documents, "WAIT_SECONDS", 0.1)
        assert extract(mail(TIDE)).text == "Attached."
    os.kill(pid, signal.SIGKILL)
    assert extract(mail(TIDE)).text == "Attached. low tide"


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda number: extract(mail(pdf(line(b"%d" % number)))).text, range(20)))
    assert texts == [f"Attached. {number}" for number in range(20)]


@pytest.mark.parametrize(("size", "is_fetched"), [(MAX_DOCUMENT_BYTES, True), (MAX_DOCUMENT_BYTES + 1, False)])
def test_over_imap_one_that_can_be_read_is_fetched_whole(size, is_fetched):
    structure = (
        [(b"text", b"plain", None, None, None, b"7bit", 9), (b"application", b"pdf", None, None, None, b"", size)],
    )
    assert ranges_to_fetch(structure, size + 500, 1000) == [range(1000, size + 500)] * is_fetched


def test_one_file_is_one_clue_under_any_name():
    def clues(content, name, line_end=b"\n"):
        return set(extract(mail(content, b"image/png; name=" + name).replace(b"\n", line_end)).traits.split())

    assert clues(bytes(40_000), b"a.png") == clues(bytes(40_000), b"b.png", b"\r\n") != clues(b"\1" * 40_000, b"a.png")


@pytest.mark.parametrize(
    ("name", "is_double"),
    [(b"bill.pdf.exe", True), (b"bill.PDF   .html", True), (b"a.tar.gz", False), (b"letter.docx.pdf", False)],
)
def test_a_double_extension_is_a_clue(name, is_double):
    assert ("doubleextension" in extract(mail(b"x", b'application/x; name="%b"' % name)).traits) == is_double
