import bz2
import gzip
import json
import lzma
import random
import zipfile

import lz4.block
import pytest
import zstandard
from msgspec.structs import replace

from mailfilter.errors import InputError
from mailfilter.mail.extract import extract
from mailfilter.mail.sources import CHUNK_BYTES, chunks, messages, read_message_file, size_of
from tests.mailbag import compose, ham

MAIL = [ham(1), compose(body="From here on\n>From there\nFrom 10:30 to noon"), ham(3)]
POSTMARK = b"From office@example.org Sat Mar  1 09:30:00 2025\n"


def mbox(mail, separator=POSTMARK, line_end=b"\n"):
    quoted = (
        each.replace(b"\r", b"").replace(b"\n>From", b"\n>>From").replace(b"\nFrom ", b"\n>From ") for each in mail
    )
    return b"".join(separator + each + b"\n" for each in quoted).replace(b"\n", line_end)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def content_of(message):
    """The raw header has the line ends of its file, and the fields that a mail client has added."""
    return replace(extract(message), raw_header=b"")


def read(source):
    return [content_of(message) for message in messages(str(source))]


def expected(mail=MAIL):
    return [content_of(message) for message in mail]


MBOXES = {
    "classic": mbox(MAIL),
    "Thunderbird": mbox(MAIL, b"From - Sat Mar 01 09:30:00 2025\nX-Mozilla-Status: 0001\n", b"\r\n"),
    "Thunderbird without dates": mbox(MAIL, b"From \n"),
    "Google Takeout": mbox(MAIL, b"From 182@xxx Sat Mar 01 09:30:00 +0000 2025\nX-Gmail-Labels: Inbox\n", b"\r\n"),
    "unquoted": b"".join(POSTMARK + each for each in MAIL).replace(b"\n>From", b"\n>>From"),
    "saved by an editor": b"\xef\xbb\xbf\n\n" + mbox(MAIL).rstrip(),
    "gzipped": gzip.compress(mbox(MAIL), mtime=0),
    "gzipped and appended to": gzip.compress(mbox(MAIL[:1]), mtime=0) + gzip.compress(mbox(MAIL[1:]), mtime=0),
}


@pytest.mark.parametrize("content", MBOXES.values(), ids=MBOXES)
def test_mbox(tmp_path, content):
    assert read(save(tmp_path / "Inbox", content)) == expected()


@pytest.mark.parametrize("before", [b"", b"\xef\xbb\xbf", b"\r\n\r\n", POSTMARK])
def test_message_file(tmp_path, before):
    assert read(save(tmp_path / "note", before + MAIL[0])) == expected(MAIL[:1])


def test_text_without_a_header_is_a_message(tmp_path):
    assert [found.text for found in read(save(tmp_path / "note", b"low tide\nat noon\n"))] == ["low tide at noon"]


def test_thunderbird_profile_without_what_was_deleted(tmp_path):
    deleted = mbox([ham(9)], b"From - Sat Mar 01 09:30:00 2025\nX-Mozilla-Status: 0009\nX-Mozilla-Status2: 00000000\n")
    save(tmp_path / "Inbox", mbox(MAIL[:1]) + deleted + mbox(MAIL[1:2]))
    save(tmp_path / "Inbox.msf", b"// <!-- <mdb:mork:z")
    save(tmp_path / "Inbox.sbd/Choir", mbox(MAIL[2:]))
    save(tmp_path / "Unsent Messages", b"")
    save(tmp_path / "msgFilterRules.dat", b'version="9"')
    assert read(tmp_path) == expected()


def test_maildir_is_its_own_live_messages(tmp_path):
    files = {"cur/1:2,S": MAIL[0], "new/2": MAIL[1], "cur/3:2,RSa": gzip.compress(MAIL[2])}
    others = {"cur/4:2,ST": ham(4), "tmp/5": ham(5), ".Junk/cur/6:2,": ham(6), "dovecot-uidlist": b"3 V1 N7"}
    for name, content in {**files, **others}.items():
        save(tmp_path / name, content)
    assert read(tmp_path) == expected()
    assert read(tmp_path / ".Junk") == expected([ham(6)])


def as_dovecots_lz4(content, size=64 << 10):
    blocks = [lz4.block.compress(content[at : at + size], store_size=False) for at in range(0, len(content), size)]
    return b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + size.to_bytes(4) + b"".join(len(each).to_bytes(4) + each for each in blocks)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress, as_dovecots_lz4])
def test_a_maildir_that_dovecot_has_compressed(tmp_path, pack):
    mail = [*MAIL, MAIL[0] + b"low tide\r\n" * (CHUNK_BYTES // 9) + b"at noon"]
    paths = [save(tmp_path / f"cur/{number}:2,S", pack(each)) for number, each in enumerate(mail)]
    assert list(messages(str(tmp_path))) == [read_message_file(str(path)) for path in paths] == mail


NOT_MAIL = {
    "index.html": b"<!DOCTYPE html>\n<p>\nFrom: the export",
    "items.csv": b"10:30,kettle\n11:00,pan\n",
    "notes.txt": b"From the desk of the harbour master\nLow tide is at noon.\n",
    "card.vcf": b"BEGIN:VCARD\r\nX-PET:cat\r\n\r\nto: be continued",
    "letter.docx": b"PK\x03\x04" + bytes(50),
    "photo.png": b"\x89PNG\r\n\x1a\n" + bytes(20),
}


def test_apple_mails_own_folder(cli, tmp_path):
    for number, each in enumerate(MAIL):
        emlx = b"%-10d\n%b<?xml version='1.0'?><plist></plist>\n" % (len(each), each)
        save(tmp_path / f"Receipts.mbox/Data/Messages/{number}.partial.emlx", emlx)
    for name, content in NOT_MAIL.items():
        save(tmp_path / f"Receipts.mbox/Data/Attachments/0/{name}", content)
    assert read(tmp_path / "Receipts.mbox") == expected()
    done = cli("train", "--json", "--ham", tmp_path / "Receipts.mbox")
    assert json.loads(done.stdout)["read"] == len(MAIL)
    assert f"skipped {len(NOT_MAIL)} files" in done.stderr.decode()


@pytest.mark.parametrize("name", NOT_MAIL)
def test_a_source_without_mail_teaches_nothing(tmp_path, name):
    for source in (save(tmp_path / name, NOT_MAIL[name]), tmp_path):
        with pytest.raises(InputError, match=name):
            list(chunks(str(source), takes_bare_text=False))


def test_folder_of_files_with_any_name(tmp_path):
    for name, content in zip(["A.EML", "dovecot-question.eml", "más/c d.Eml"], MAIL, strict=True):
        save(tmp_path / name, content)
    save(tmp_path / "._A.EML", b"\0\5\26\7")
    assert read(tmp_path) == expected()


@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(content, 1)], ids=["plain", "gzipped"])
def test_chunks_lose_no_message_wherever_they_are_cut(tmp_path, pack):
    def sized(number, size):
        return (b"Subject: %d\n\n" % number).ljust(size - len(POSTMARK) - 2, b"x") + b"\n"

    chance = random.Random(1)
    sizes = [CHUNK_BYTES - 3, 4 * CHUNK_BYTES - 20, 3 * CHUNK_BYTES + 23, 200]
    sizes += [chance.randrange(100, 200_000) for _ in range(40)]
    path = str(save(tmp_path / "Archive", pack(mbox(sized(*each) for each in enumerate(sizes)))))
    found = list(messages(path))
    assert [message.split()[1] for message in found] == [b"%d" % number for number in range(len(sizes))]
    assert list(map(len, found)) == [size - len(POSTMARK) for size in sizes]
    assert sum(chunk.size for chunk in chunks(path)) == size_of(path)


REFUSED = {
    "Outlook .msg file, which is not supported": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500),
    "Outlook .pst or .ost file, which is not supported": b"!BDN" + bytes(500),
    "UTF-16": MAIL[0].decode().encode("utf-16"),
    "bare CR": MAIL[0].replace(b"\r\n", b"\r"),
    "is not mail": b"\x89PNG\r\n\x1a\n" + bytes(20),
    "text above its first": b"My old mail\n" + mbox(MAIL),
    "ended before": gzip.compress(mbox(MAIL))[:-30],
    "cannot read": gzip.compress(mbox(MAIL))[:12] + b"\xff" * 200,
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_read_is_named(tmp_path, cause, content):
    with pytest.raises(InputError, match=cause) as refusal:
        read(save(tmp_path / "export", content))
    assert "export" in str(refusal.value)


def test_a_zip_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "takeout.zip", "w") as archive:
        archive.writestr("Mail/Inbox.mbox", mbox(MAIL))
    with pytest.raises(InputError, match="unpack it"):
        read(tmp_path / "takeout.zip")


@pytest.mark.parametrize("name", ["", "no such file"])
def test_a_missing_source_is_an_error(name):
    for use in (read, size_of):
        with pytest.raises(InputError, match="No such file"):
            use(name)


@pytest.mark.parametrize(
    ("content", "count"), [(MAIL[0], 1), (MBOXES["classic"], 3), (MBOXES["gzipped"], 3)], ids=range(3)
)
def test_standard_input(cli, content, count):
    lines = cli("classify", "--json", "-", stdin=content).stdout.splitlines()
    assert [json.loads(line)["verdict"] for line in lines] == ["unsure"] * count
