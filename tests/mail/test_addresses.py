from pathlib import Path

import pytest
from publicsuffixlist import PSLFILE, PublicSuffixList

from mailfilter.mail.extract import extract
from mailfilter.mail.sites import site_of


@pytest.mark.parametrize(
    "field",
    [
        "Shop <x@example.net >",
        "Shop < X@Example.NET >",
        "Shop x@example.net",
        "Shop <x@(here)example.net>",
        "Shop <x(a@b.example (nested))@example.net (there)>",
        "x@example.net (Shop)",
        "Shop <x@example.net.>",
        'Shop <"x"@example.net>',
        "Shop <@relay.example:x@example.net>",
        "Shop <x @ example . net>",
        "'x@example.net'",
        '"a@b.example" x@example.net',
        "(<boss@example.org>) x@example.net",
        "boss@example.org <x@example.net>",
    ],
)
def test_an_address_has_one_spelling(field):
    assert extract(f"From: {field}\n\nHello".encode()).sender == "x@example.net"


@pytest.mark.parametrize(
    "user", ['"ceo@bank.example"', '"ceo@bank.example:"', '"ceo@bank.example ("', "ceo@bank.example"]
)
def test_a_user_part_cannot_pose_as_the_address(user):
    assert extract(f"From: Bank <{user}@example.net>\n\nHello".encode()).sender.endswith("@example.net")


@pytest.mark.parametrize(
    "field",
    [
        "boss@example.org, x@example.net",
        "Boss <boss@example.org>\nFrom: x@example.net",
        "<boss@example.org> x@example.net",
        "=?utf-8?q?Boss_=3Cboss=40example.org=3E?=",
        "=?utf-8?q?boss@example.org?=",
    ],
)
def test_a_from_that_servers_may_read_otherwise_has_no_sender(field):
    assert extract(f"From: {field}\n\nHello".encode()).sender == ""


@pytest.mark.parametrize("field", ["Shop <x@example.net>", '"Shop" <x@example.net>', "x@example.net (Shop)"])
def test_the_display_name(field):
    assert extract(f"From: {field}\n\nHello".encode()).sender_name == "Shop"


@pytest.mark.parametrize("site", ["example.com", "example.co.uk", "kim.me.uk", "shop.pages.dev", "shop.example"])
def test_a_site_is_what_one_owner_registered(site):
    assert site_of(site) == site_of(f"Mail.News.{site}") == site


def test_each_rule_of_the_list_is_read_as_its_own_package_reads_it():
    theirs, lines = PublicSuffixList(), Path(PSLFILE).read_text("utf-8").split("\n")
    for rule in (line.lstrip("!*.") for line in lines if line and not line.startswith("//")):
        for host in {
            f"{start}{name}" for start in ("", "a.", "a.b.c.") for name in (rule, rule.encode("idna").decode())
        }:
            assert site_of(host) == (theirs.privatesuffix(host) or host)
