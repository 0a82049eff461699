import errno
import io
import tempfile
from contextlib import closing

import pytest

from mailfilter.mta import spool
from mailfilter.mta.tagging import renamings


@pytest.mark.parametrize("cut", range(1, 45))
def test_copies_of_our_fields_are_renamed_in_the_header_alone_wherever_the_head_ends(monkeypatch, cut):
    monkeypatch.setattr(spool, "HEAD_BYTES", cut)
    monkeypatch.setattr(spool, "BLOCK_BYTES", 3)
    header, body = b"X-Spam-Flag: 1\r\nB: 2\r\nX-Spam-Flag: 3\r\n\r\n", b"C: 4\r\nX-Spam-Flag: 5\r\nE: 6\r\n"
    with closing(spool.Spool(100)) as message:
        for byte in header + body:
            message.write(bytes([byte]))
        edits = renamings(message.head())
        assert b"".join(message.blocks(edits)) == header.replace(b"X-", b"X-Original-") + body
        assert b"".join(message.blocks(None)) == header + body


def test_the_head_can_still_be_judged_when_the_disk_fills_up(monkeypatch):
    class FullDisk(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spool, "HEAD_BYTES", 1)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: io.BufferedRandom(FullDisk()))
    with closing(spool.Spool(100)) as message:
        message.write(b"A: 1\r\n\r\n")
        message.write(b"body")
        assert message.fault
        assert message.content() == (b"A: 1\r\n\r\n", b"A: 1\r\n\r\n", 12, None)
