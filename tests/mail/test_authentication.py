"""Authentication-Results in the forms that receivers write, and in those that forgers add."""

import pytest

from mailfilter.mail.authentication import MAX_RESULTS, NAMELESS, Proof, authenticate
from mailfilter.mail.extract import extract
from tests.mail.receivers import RECEIVERS, with_results
from tests.mailbag import compose

OUTSIDE = "Received: from out.far.example (out.far.example [192.0.2.1]) by mx.example.org"
LOCAL = "Received: from localhost (localhost [127.0.0.1]) by mx.example.org"
PASS = "mx.example.org; dmarc=pass header.from=far.example"


def proof(*headers, sender="kim@far.example", ids=("mx.example.org",)):
    mail = extract(with_results(compose(sender=sender), *headers))
    return authenticate(mail.headers["authentication-results"], mail.sender, ids).proof


@pytest.mark.parametrize("receiver", RECEIVERS.values(), ids=RECEIVERS)
def test_each_receivers_form(receiver):
    ids = [receiver.authserv_id]
    passing, failing = receiver.results("far.example", "pass"), receiver.results("far.example", "fail")
    assert proof(*passing, ids=ids) is proof(*passing, *failing, ids=ids) is Proof.PROVEN
    assert proof(*failing, ids=ids) is proof(*failing, *passing, ids=ids) is Proof.FAILED
    assert proof(*passing, ids=["mx.example.net"]) is proof(*failing, ids=["mx.example.net"]) is Proof.NONE
    assert proof(*passing, ids=ids, sender="kim@near.example") is Proof.NONE


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ("dkim=pass header.i=@far.example header.s=a", Proof.PROVEN),
        ("dkim=pass header.d=mail.far.example", Proof.PROVEN),
        ("\r\n spf=pass (sender is allowed) smtp.mailfrom=bounce@em1.far.example", Proof.PROVEN),
        ("DMARC=Pass (p=reject; sp=none) header.from=FAR.example", Proof.PROVEN),
        ("spf=fail smtp.mailfrom=far.example; dkim=pass header.d=far.example", Proof.PROVEN),
        ('spf=pass (a (b (c))) smtp.mailfrom="a=b@far.example"', Proof.PROVEN),
        ('spf=pass smtp.mailfrom="a b"@far.example', Proof.PROVEN),
        ('spf=pass smtp.mailfrom="a@far.example "@forger.example', Proof.NONE),
        ('spf=pass smtp.mailfrom="a@far.example;@forger.example"', Proof.NONE),
        ("dkim=pass header.d=notfar.example", Proof.NONE),
        ("dkim=pass header.d=example", Proof.NONE),
        ("dkim=pass header.d=far.example.forger.example", Proof.NONE),
        ("spf=pass smtp.mailfrom=far.example@forger.example", Proof.NONE),
        ("spf=none (x; dmarc=pass (y) header.from=far.example) smtp.mailfrom=x.example", Proof.NONE),
        ('spf=none smtp.mailfrom="; dmarc=pass header.from=far.example "@x.example', Proof.NONE),
        ("spf=none smtp.mailfrom= =?utf-8?q?=3B_dmarc=3Dpass_?= @x.example", Proof.NONE),
        ("dkim=pass header.d=far.example; dmarc=fail header.from=far.example", Proof.FAILED),
        ("spf=fail smtp.mailfrom=far.example; dkim=fail header.d=far.example", Proof.FAILED),
        ("spf=softfail smtp.mailfrom=far.example; dkim=none; dmarc=none header.from=far.example", Proof.FAILED),
    ],
)
def test_one_header(results, expected):
    assert proof(f"MX.example.org 1; {results}") is expected


@pytest.mark.parametrize(
    ("known", "is_believed"),
    [("a.mx.example.org", True), ("mx.example.org", False), ("*.mx.example.org", True), ("example.org", True)],
)
def test_only_a_site_or_a_pattern_stands_for_the_names_under_it(known, is_believed):
    assert (proof(f"a.{PASS}", ids=[known]) is Proof.PROVEN) == is_believed


def test_customers_of_one_host_do_not_vouch_for_each_other():
    signed = "mx.example.org; dkim=pass header.d=forger.pages.dev"
    assert proof(signed, sender="kim@shop.pages.dev") is Proof.NONE
    assert proof(signed, sender="kim@news.forger.pages.dev") is Proof.PROVEN


@pytest.mark.parametrize(
    "headers",
    [
        ["mx.example.org; none", PASS],
        ["mx.example.org; spf=none", OUTSIDE, PASS],
        ["mx.example.org; spf=none", "Received: from [127.0.0.1] (unknown [192.0.2.1]) by mx.example.org", PASS],
        ["mx.example.org; spf=none", "forger.example; dkim=none", PASS],
        ["mx.example.org; dkim=none", f"a.{PASS}"],
        ["mx.example.org; dmarc=none", PASS],
        ["mx.example.org; spf=pass smtp.mailfrom=forger.example; dkim=none", PASS],
        ["mx.example.org; dkim=pass header.d=forger.example", "mx.example.org; dkim=pass header.d=far.example"],
        ["forger.example; spf=none", PASS],
    ],
)
def test_what_came_with_the_message_proves_nothing(headers):
    assert proof(*headers) is Proof.NONE


def test_a_hop_within_the_server_does_not_part_its_results():
    assert proof("mx.example.org (amavisd-new); dkim=none", LOCAL, PASS) is Proof.PROVEN


def test_a_header_for_each_signature():
    signatures = [f"dkim-verifier.icloud.com; dkim=pass header.d={site}" for site in ("host.example", "far.example")]
    assert (
        proof("dmarc.icloud.com; dmarc=none header.from=far.example", *signatures, ids=["icloud.com"]) is Proof.PROVEN
    )


def test_results_with_no_id_count_only_where_the_server_writes_none():
    assert proof("dmarc=pass header.from=far.example") is Proof.NONE
    assert proof("dmarc=pass header.from=far.example", ids=[NAMELESS]) is Proof.PROVEN


def test_no_name_is_cut_short_into_another():
    start, end = "mx.example.org; dkim=none ", "; dkim=pass header.d=far.example"
    assert proof(f"{start}{'x' * (MAX_RESULTS - len(start + end))}{end}.forger.example") is Proof.NONE
