"""imaplib and aiosmtpd may move their private names in any release. These tests then say which moved."""

import ast
import imaplib
import inspect
from pathlib import Path

import pytest
from aiosmtpd.smtp import SMTP

import mailfilter

SOURCE = Path(mailfilter.__file__).parent
IMAP, AIOSMTPD = SOURCE / "imap/connection.py", SOURCE / "mta/smtp/private_names.py"
# These have no underscore, but imaplib does not document them either.
UNDOCUMENTED = {"untagged_responses", "literal", "state", "capabilities"}


def private_names(path):
    """Attributes, methods and quoted names that start with one underscore."""
    nodes = ast.walk(ast.parse(path.read_text()))
    words = {getattr(node, field, None) for node in nodes for field in ("attr", "name", "value")}
    return {word for word in words if isinstance(word, str) and word[:1] == "_" and word[1:2].isalpha()}


def assert_still_there(owner, names, module):
    for name in names:
        assert hasattr(owner, name), f"{type(owner).__module__} no longer has {name}: adapt {module}"
        if inspect.ismethod(method := getattr(owner, name)):
            try:
                inspect.signature(method).bind()
            except TypeError as error:
                pytest.fail(f"{type(owner).__module__} has changed the arguments of {name} ({error}): adapt {module}")


def test_imaplib_has_the_names_that_we_use(user):
    assert_still_there(imaplib, {"AllowedVersions"}, IMAP)
    assert_still_there(user.imap._imap, UNDOCUMENTED, IMAP)


async def test_aiosmtpd_has_the_names_that_we_use():
    session = SMTP(None, hostname="localhost")
    session._client_connected_cb(None, None)  # As asyncio does for a new client.
    assert_still_there(session, private_names(AIOSMTPD), AIOSMTPD)


def test_the_modules_that_build_on_them_use_none_themselves():
    assert "_imap._" not in IMAP.read_text()
    assert not private_names(AIOSMTPD.with_name("session.py")) & private_names(AIOSMTPD)
