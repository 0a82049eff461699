import msgspec
import pytest

from mailfilter.config.verdicts import Rule
from mailfilter.judge.filing import Destinations, choose_folder
from mailfilter.judge.model import Model
from mailfilter.mail.extract import extract
from mailfilter.store.packing import pack_extract, unpack_extract
from tests.mailbag import compose

CROWD = ", ".join(f"person{number}@example.net" for number in range(60))
MESSAGE = b"X-Tag: first\r\n" + compose(
    "Rota", to=f"{CROWD}, Me <Me+Choir@example.org>", delivered_to="alias@home.example", x_tag="Größe zwei", x_empty=""
)


def folder_by(mail, **conditions):
    return choose_folder(Model(), mail, [], [Rule(folder="There", **conditions)], Destinations(), 0.95).folder


@pytest.mark.parametrize(
    ("conditions", "holds"),
    [
        ({"recipient": "me+choir@example.org"}, True),
        ({"recipient": "me+*@example.org"}, True),
        ({"recipient": "home.example"}, True),
        ({"recipient": "me@example.org"}, False),
        ({"recipient": "someone@example.org"}, False),
        ({"header": {"x-tag": "FIRST"}}, True),
        ({"header": {"X-Tag": "größe"}}, True),
        ({"header": {"X-Tag": "third"}}, False),
        ({"header": {"X-Empty": "", "Subject": "rota"}}, True),
        ({"header": {"X-Absent": ""}}, False),
        ({"header": {"X.Tag": ""}}, False),
        ({"header": {"X-Tag": "first"}, "sender": "other.example"}, False),
    ],
)
def test_a_rule_can_match_the_recipient_and_any_header(conditions, holds):
    assert folder_by(extract(MESSAGE), **conditions) == ("There" if holds else None)


def test_the_store_gets_no_more_of_the_header_than_before():
    stored = unpack_extract(pack_extract(extract(MESSAGE)))
    assert b"first" not in msgspec.msgpack.encode(stored)
    assert folder_by(stored, recipient="person1@example.net", header={"Subject": "rota"}) == "There"


@pytest.mark.parametrize(
    "conditions", [{"header": {"X-Tag:": "a"}}, {"header": {"": "a"}}, {"recipient": "Me <a@b.c>"}]
)
def test_a_condition_that_could_never_hold_is_refused(conditions):
    with pytest.raises(ValueError, match=next(iter(conditions))):
        Rule(folder="There", **conditions)
