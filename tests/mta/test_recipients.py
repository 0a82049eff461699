"""Recipients who disagree about a message."""

import pytest

from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.store.layer_names import layer_name
from mailfilter.store.searching import Search
from mailfilter.teach.door import teaching
from mailfilter.teach.user_actions import Act, UserAction
from tests.mailbag import seminar
from tests.mta.clients import MilterClient, on_the_wire
from tests.mta.next_hop import HANG_UP
from tests.mta.tags import status_of, untagged
from tests.waiting import wait_for

ALICE, BOB, CAROL = EVERYONE = "alice@example.org", "bob@example.org", "carol@example.org"


@pytest.fixture(autouse=True)
def bob_has_junked_it(trained):
    with teaching(
        trained, [UserAction(extract(seminar(1000)), Label.SPAM, Act.MOVED)], BOB, layer_name("default", BOB)
    ):
        pass


@pytest.fixture
def protocol():
    return "lmtp"


def answers(next_hop):
    return sorted((each.recipient, status_of(each.message).partition(",")[0]) for each in next_hop.deliveries)


def test_over_lmtp_each_gets_a_whole_copy_with_their_own_verdict(relay, next_hop):
    message = seminar(1001) + (b" " * 1022 + b"\r\n") * 2000
    assert {reply[:3] for reply in relay().send(message, EVERYONE)} == {"250"}
    assert [untagged(each.message) for each in next_hop.deliveries] == [message] * 3
    assert answers(next_hop) == [(ALICE, "No"), (BOB, "Yes"), (CAROL, "No")]


def test_over_lmtp_history_has_each_verdict(relay, next_hop, trained):
    relay().send(seminar(1001), [ALICE, "Bob+news@example.org", CAROL])
    assert answers(next_hop) == [("Bob+news@example.org", "Yes"), (ALICE, "No"), (CAROL, "No")]
    entries = wait_for(lambda: trained.store.history.search(Search()))
    assert {(each.action, each.recipients) for each in entries} == {
        ("passed", f"{ALICE} {CAROL}"),
        ("tagged", "bob+news@example.org"),
    }


@pytest.mark.parametrize(
    ("stage", "fault", "codes"),
    [
        (f"dot {CAROL}", "452 Over quota", ["250", "250", "452"]),
        (f"dot {BOB}", HANG_UP, ["250", "451", "250"]),
        (f"RCPT {CAROL}", "550 Gone", ["250", "250", "550"]),
        ("MAIL", "451 Busy", ["451", "250", "451"]),
        ("DATA", HANG_UP, ["451", "451", "451"]),
    ],
)
def test_over_lmtp_each_hears_what_became_of_their_own_copy(relay, next_hop, stage, fault, codes):
    client = relay()
    for command in "MAIL FROM:<a@example.net>", *(f"RCPT TO:<{each}>" for each in EVERYONE), "DATA":
        client.say(command)
    next_hop.faults[stage] = fault
    client.socket.sendall(on_the_wire(seminar(1001)))
    assert [client.reply()[:3] for _ in EVERYONE] == codes
    accepted = [each for each, code in zip(EVERYONE, codes, strict=True) if code == "250"]
    assert sorted(each.recipient for each in next_hop.deliveries) == accepted


@pytest.mark.parametrize("protocol", ["smtp"])
def test_one_verdict_is_spam_only_if_it_is_for_all(relay, next_hop):
    client = relay()
    for recipients, answer in ([BOB], "Yes"), ([BOB, ALICE], "No"), ([ALICE, BOB], "No"):
        client.send(seminar(1001), recipients)
        assert status_of(next_hop.message).startswith(answer)


def test_so_it_is_in_the_milter(serve, address):
    serve(f'[milter]\nlisten = "{address}"\nworkers = 1')
    with MilterClient(address) as client:
        assert [client.status(seminar(1001), each)[:2] for each in ([BOB], [BOB, ALICE])] == ["Ye", "No"]


def test_a_shared_verdict_does_not_tell_whom_another_recipient_trusts(command, serve, address):
    command("allow", "--for", ALICE, "seminars.example")
    serve(f'[milter]\nlisten = "{address}"\nworkers = 1')
    with MilterClient(address) as client:
        statuses = [client.status(seminar(1001), each) for each in ([ALICE], [ALICE, BOB])]
    assert [status.partition("verdict=")[2] for status in statuses] == ["ham reason=allowed", "ham reason=mildest"]


def test_filter_judges_for_the_recipient_named(cli):
    statuses = [status_of(cli("filter", "--for", each, stdin=seminar(1001)).stdout) for each in (ALICE, BOB)]
    assert [status[:2] for status in statuses] == ["No", "Ye"]
