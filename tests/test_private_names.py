"""imaplib and aiosmtpd may move what they do not document, in any release. These tests then say what moved."""

import imaplib
from pathlib import Path

from aiosmtpd.smtp import SMTP

import mailfilter


def test_imaplib_has_the_names_that_we_use(user):
    assert hasattr(imaplib, "AllowedVersions")
    for name in "untagged_responses", "literal", "state", "capabilities":
        assert hasattr(user.imap._imap, name), f"imaplib no longer has {name}: adapt imap/connection.py"
    assert "_imap._" not in (Path(mailfilter.__file__).parent / "imap/connection.py").read_text()


async def test_aiosmtpd_has_the_names_that_we_use():
    session = SMTP(None, hostname="localhost")
    session._client_connected_cb(None, None)  # As asyncio does for a new client.
    for name in "_reader", "_handler_coroutine":
        assert hasattr(session, name), f"aiosmtpd no longer has {name}: adapt mta/smtp/commands.py"
