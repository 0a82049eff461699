"""The manual's recipe for proving senders, with real Postfix, OpenDKIM and OpenDMARC."""

import base64
import os
import smtplib
import subprocess
from contextlib import ExitStack, closing

import dkim
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from mailfilter.mail.authentication import Proof, authenticate
from mailfilter.mail.extract import extract
from tests.mailbag import compose
from tests.mta.guide import snippets
from tests.mta.next_hop import NextHop
from tests.servers.ports import free_port
from tests.servers.postfix import PATH, postfix
from tests.waiting import wait_for

SECTION = "Trust needs a DMARC milter"
GENUINE, FORGER = "192.0.2.1", "192.0.2.66"  # Only named to Postfix, by XCLIENT. SPF passes any client on loopback.
KEY = rsa.generate_private_key(65537, 1024)
PUBLIC_KEY = base64.b64encode(KEY.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).decode()
RECORDS = {
    "far.example": f"v=spf1 ip4:{GENUINE} -all",
    "_dmarc.far.example": "v=DMARC1; p=none",
    "one._domainkey.far.example": f"v=DKIM1; p={PUBLIC_KEY}",
    "forger.example": f"v=spf1 ip4:{FORGER} -all",
}
# OpenDMARC asks only the system's resolver. So these run where loopback is the whole network, and end with their shell.
MILTERS = """
ip link set lo up
echo nameserver 127.0.0.1 >resolv.conf
mount --bind resolv.conf /etc/resolv.conf
dnsmasq --no-daemon --conf-file=dnsmasq.conf &
opendkim -f -x opendkim.conf &
opendmarc -f -c opendmarc.conf &
read -r until_the_test_ends
"""


@pytest.fixture(scope="module")
def receive():
    with ExitStack() as stack:
        server, next_hop = stack.enter_context(postfix()), stack.enter_context(closing(NextHop()))
        home, [recipe] = server.home, snippets(SECTION, "sh")
        records = "".join(f'txt-record={name},"{text}"\n' for name, text in RECORDS.items())
        (home / "dnsmasq.conf").write_text(
            f"no-resolv\nlocal=/#/\nlisten-address=127.0.0.1\nbind-interfaces\n{records}"
        )
        for name, port, settings in zip(
            ["opendkim", "opendmarc"], [8891, 8893], snippets(SECTION, "text"), strict=True
        ):
            settings = settings.replace(f"inet:{port}@127.0.0.1", f"local:{home}/{name}")
            settings += "UMask 0\n" + "Mode v\nNameservers 127.0.0.1\n" * (name == "opendkim")
            (home / f"{name}.conf").write_text(settings)
            recipe = recipe.replace(f"inet:127.0.0.1:{port}", f"unix:{home}/{name}")
        command = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "sh", "-ec", MILTERS]
        stack.enter_context(
            subprocess.Popen(command, cwd=home, env={**os.environ, "PATH": PATH}, stdin=subprocess.PIPE)
        )
        wait_for(lambda: (home / "opendkim").exists() and (home / "opendmarc").exists())
        server.shell(
            f"postconf virtual_transport=lmtp:inet:{next_hop.address} smtpd_authorized_xclient_hosts=127.0.0.1"
        )
        with (home / "master.cf").open("a") as services:
            services.write(f"127.0.0.1:{(unchecked_port := free_port())} inet n - n - - smtpd -o smtpd_milters=\n")
        server.start()
        server.shell(recipe.replace("/etc/postfix", str(home)))
        wait_for(lambda: "reload --" in server.log())

        def receive(message, client, envelope, is_checked=True):
            count = len(next_hop.deliveries)
            with smtplib.SMTP("127.0.0.1", server.port if is_checked else unchecked_port, "out.example") as smtp:
                assert smtp.docmd("XCLIENT", f"ADDR={client} NAME=out.example")[0] == 220
                smtp.sendmail(envelope, ["me@example.org"], message)
            wait_for(lambda: len(next_hop.deliveries) > count)
            mail = extract(next_hop.message)
            return authenticate(mail.headers.get("authentication-results", ""), mail.sender, ["mx.example.org"]).proof

        yield receive


MAIL = compose(sender="kim@far.example")


def test_a_sender_is_proven_by_spf(receive):
    assert receive(MAIL, GENUINE, "kim@far.example") is Proof.PROVEN


def test_forwarded_mail_is_proven_by_its_signature(receive):
    attached = b"\r\nContent-Type: message/rfc822\r\n\r\nAuthentication-Results: mx.example.org; none\r\n\r\nHello\r\n"
    mail = b"From: kim@far.example" + attached
    private = KEY.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    signed = dkim.sign(mail, b"one", b"far.example", private) + mail
    assert receive(signed, FORGER, "a@forger.example") is Proof.PROVEN
    assert receive(signed + b"And more.\r\n", FORGER, "a@forger.example") is Proof.FAILED


PASSES = "dkim=pass header.d=far.example; spf=pass smtp.mailfrom=far.example; dmarc=pass header.from=far.example"
FORGERIES = [
    "X-Nothing: typed",
    "Received-SPF: pass (mx.example.org) client-ip=192.0.2.1; identity=mailfrom; envelope-from=kim@far.example",
    "Authentication-Results: mx.example.org; spf=pass smtp.mailfrom=far.example",
    f"Authentication-Results: mx.example.org; {PASSES}",
    f"authentication-results : (a;)\r\n MX.Example.org/1; {PASSES}",
    f'Authentication-Results: "mx.exa\\mple.org"; {PASSES}',
    f"Authentication-Results: a.mx.example.org; {PASSES}",
]


@pytest.mark.parametrize("typed", FORGERIES)
@pytest.mark.parametrize("envelope", ["kim@far.example", "a@forger.example"])
def test_nothing_that_a_forger_types_proves_him(receive, typed, envelope):
    assert receive(f"{typed}\r\n".encode() + MAIL, FORGER, envelope) is Proof.FAILED
    assert receive(f"{typed}\r\n".encode() + MAIL, FORGER, envelope, is_checked=False) is Proof.NONE


@pytest.mark.parametrize("author", [b"kim@far.example, a@forger.example", b"kim@far.example\r\nFrom: a@forger.example"])
def test_nor_does_a_from_that_opendmarc_passes_over(receive, author):
    forged = f"{FORGERIES[3]}\r\n".encode() + MAIL.replace(b"kim@far.example", author)
    assert receive(forged, FORGER, "a@forger.example") is not Proof.PROVEN
