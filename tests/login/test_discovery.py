"""Finding the server of an address, with DNS and the web on loopback."""

import pytest

from mailfilter.errors import UsageError
from mailfilter.login import discovery
from mailfilter.login.discovery import Server, find_server
from tests.servers.internet import autoconfig

pytestmark = pytest.mark.usefixtures("internet")

ME = "me@example.org"
OWN = "autoconfig.example.org/mail/config-v1.1.xml"
WELL_KNOWN = "example.org/.well-known/autoconfig/mail/config-v1.1.xml"
DATABASE = "autoconfig.thunderbird.net/v1.1/"


def naming(host):
    return autoconfig((host, 993, "SSL", "%EMAILADDRESS%"))


def test_each_source_is_preferred_to_those_after_it(internet):
    internet.add("example.org", "MX", "20 backup.example.com.", "10 mx.eu.example.net.")
    assert find_server(ME) is None
    for host, publish in [
        ("mail.example.org", lambda host: internet.add(host, "AAAA", "::1")),
        ("imap.example.org", lambda host: internet.add(host, "A", "127.0.0.1")),
        ("a.example.net", lambda host: internet.serve(f"{DATABASE}example.net", naming(host))),
        ("b.example.net", lambda host: internet.serve(f"{DATABASE}eu.example.net", naming(host))),
        ("c.example.net", lambda host: internet.serve("autoconfig.example.net/mail/config-v1.1.xml", naming(host))),
        ("d.example.net", lambda host: internet.serve(f"{DATABASE}example.org", naming(host))),
        ("e.example.net", lambda host: internet.add("_imap._tcp.example.org", "SRV", f"0 1 143 {host}.")),
        ("f.example.net", lambda host: internet.add("_imaps._tcp.example.org", "SRV", "9 9 1 x.y.", f"1 1 9 {host}.")),
        ("g.example.net", lambda host: internet.serve(WELL_KNOWN, naming(host))),
        ("h.example.net", lambda host: internet.serve(OWN, naming(host))),
    ]:
        publish(host)
        assert find_server(ME).host == host
    assert not [url for url in internet.urls_asked if "emailaddress" in url and not url.startswith((OWN, WELL_KNOWN))]


def test_a_domain_that_answers_is_not_named_to_anyone_else(internet):
    internet.add("_imap._tcp.example.org", "SRV", "0 1 1143 Mail.Example.org.")
    assert find_server(ME) == Server("mail.example.org", 1143, "starttls", source="_imap._tcp.example.org")
    assert all(name.endswith("example.org") for name in internet.names_asked)


def test_a_known_provider_needs_no_lookup_and_no_question(internet):
    server = find_server("me@Hotmail.de")
    assert (server.host, server.is_safe_for("me@Hotmail.de")) == ("outlook.office365.com", True)
    assert not internet.names_asked


@pytest.mark.parametrize(
    ("mx", "host"),
    [
        ("ASPMX.L.GOOGLE.COM.", "imap.gmail.com"),
        ("example-org.mail.protection.outlook.com.", "outlook.office365.com"),
        ("in1-smtp.messagingengine.com.", "imap.fastmail.com"),
        ("mx01.mail.icloud.com.", "imap.mail.me.com"),
    ],
)
def test_a_hosted_domain_is_known_by_its_mx(internet, mx, host):
    internet.add("example.org", "MX", f"1 {mx}")
    server = find_server(ME)
    assert (server.host, server.is_safe_for(ME)) == (host, False)


@pytest.mark.parametrize(
    ("host", "is_safe"),
    [("example.org", True), ("a.b.example.org", True), ("notexample.org", False), ("example.org.example.net", False)],
)
def test_only_a_host_in_the_domain_is_safe(internet, host, is_safe):
    internet.serve(OWN, naming(host))
    assert find_server("me@Example.ORG").is_safe_for("me@Example.ORG") == is_safe


def test_tls_is_preferred_and_the_login_name_is_filled_in(internet):
    offers = [(143, "plain"), (143, "STARTTLS"), (1993, " SSL\n")]
    internet.serve(OWN, autoconfig(*(("mx.%EMAILDOMAIN%", *offer, "%EMAILLOCALPART%.box") for offer in offers)))
    assert find_server(ME)[:4] == ("mx.example.org", 1993, "tls", "me.box")


@pytest.mark.parametrize(
    "page",
    [
        b"<html><p>Welcome",
        b"<?xml version='1.0' encoding='nonsense'?><a/>",
        autoconfig(),
        autoconfig(("mail.example.org", 143, "plain", "")),
        autoconfig(("mail.example.org", "imaps", "SSL", "")),
        autoconfig(("mail.example.org", 70000, "SSL", "")),
        autoconfig(("mail.example.org", 993, "SSL", "a\nb")),
        naming("example.net/.example.org"),
        naming(" " * discovery.MAX_REPLY_BYTES + "mail.example.org"),
    ],
    ids=range(9),
)
def test_an_answer_that_is_of_no_use_is_skipped(internet, page):
    internet.serve(OWN, page)
    internet.add("_imaps._tcp.example.org", "SRV", "0 0 0 .")  # RFC 6186, 3.4: there is no such service.
    internet.add("example.org", "MX", "0 .")
    internet.add("imap.example.org", "A", "127.0.0.1")
    assert find_server(ME).host == "imap.example.org"


def test_a_server_that_never_answers_is_skipped(internet, monkeypatch):
    monkeypatch.setattr(discovery, "WAIT_SECONDS", 2)
    internet.serve(OWN, None)
    internet.add("_imaps._tcp.example.org", "SRV", "0 1 993 mail.example.org.")
    assert find_server(ME).host == "mail.example.org"


def test_a_page_with_an_untrusted_certificate_is_skipped(internet):
    internet.serve("autoconfig.example.com/mail/config-v1.1.xml", naming("mail.example.com"))
    assert find_server("me@example.com") is None


def test_a_domain_in_other_letters_is_looked_up_in_punycode(internet):
    internet.add("imap.xn--bcher-kva.example", "A", "127.0.0.1")
    assert find_server("me@Bücher.example").is_safe_for("me@Bücher.example")


@pytest.mark.parametrize("domain", ["localhost", "example.org/x", "a..b", "example.org:80", "x" * 70 + ".org"])
def test_what_is_no_domain_is_not_looked_up(internet, domain):
    with pytest.raises(UsageError, match="--host"):
        find_server(f"me@{domain}")
    assert not internet.names_asked
