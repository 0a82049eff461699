"""A refused certificate is explained by its real cause."""

import shlex
import ssl
import subprocess
from contextlib import suppress

import pytest

from mailfilter.errors import remedy_for

KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


@pytest.fixture
def refusal(tmp_path):
    """Make an authority and a server's certificate with openssl, and shake hands as Python 3.13 and later do."""

    def shake(host="mail.example", authority="", server=""):
        for line in (
            f"req -x509 {KEY} -keyout ca.key -out ca.pem -subj /CN=Home {authority}",
            f"req -x509 {KEY} -keyout key.pem -out cert.pem -subj /CN=mail -CA ca.pem -CAkey ca.key {server} "
            "-addext subjectAltName=DNS:mail.example -addext basicConstraints=CA:FALSE",
        ):
            subprocess.run(["openssl", *shlex.split(line)], cwd=tmp_path, capture_output=True, check=True)
        ours = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        ours.verify_flags |= ssl.VERIFY_X509_STRICT
        theirs = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        theirs.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        for end in [ours.wrap_bio(down, up, server_hostname=host), theirs.wrap_bio(up, down, server_side=True)] * 2:
            try:
                with suppress(ssl.SSLWantReadError):
                    end.do_handshake()
            except ssl.SSLCertVerificationError as error:
                return remedy_for(error.verify_code, "host", "ca_file")
        return None

    return shake


def test_a_plain_authority_is_refused_with_advice_that_works(refusal):
    assert "ca_file" not in (advice := refusal())
    authority, server = "-addext keyUsage=critical,keyCertSign", "-addext authorityKeyIdentifier=keyid"
    assert authority in advice and server in advice
    assert refusal(authority=authority, server=server) is None
    assert refusal("other.example", authority, server) == "make host one of the names in the certificate"
