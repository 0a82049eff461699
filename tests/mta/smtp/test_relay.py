import errno
import re
import tempfile

import pytest

from mailfilter.lesson import INBOX, Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.mta.spool import Spool
from mailfilter.teach.door import record
from tests.mailbag import compose, ham, spam
from tests.mta.clients import on_the_wire
from tests.mta.next_hop import STALL
from tests.mta.tags import status_of, untagged
from tests.waiting import wait_for

pytestmark = pytest.mark.parametrize("protocol", ["smtp", "lmtp"])

QUEUED = "250 2.0.0 Queued by the next hop"
MEGABYTE = (b"." + b"x" * 1021 + b"\r\n") * 1024
WITH_LOGIN = b"Received: from pc (pc [192.0.2.1])\r\n\tby mx.example.org (Postfix) with ESMTPSA id 1\r\n"


def test_mail_is_tagged_and_relayed_over_one_connection(relay, next_hop):
    client = relay()
    for message, answer in (ham(1000), "No"), (spam(1000), "Yes"):
        assert client.send(message) == [QUEUED]
        assert status_of(next_hop.message).startswith(answer)
        assert untagged(next_hop.message) == message
    assert len(next_hop.connections) == 1


def test_odd_content_passes_byte_for_byte(relay, next_hop):
    client = relay()
    for message in [
        b"",
        b"\r\nno header\r\n",
        b"Subject: no body\r\n",
        b"Subject: caf\xe9 \xe2\x82\xac\r\n\r\n\xff\xfe\0\r\n",
        b"Subject: dots\r\n\r\n.\r\n..\r\n.a\r\n.\r\n",
        b"Subject: " + b"long " * 40_000 + b"\r\n\r\n" + b"x" * 500_000 + b"\r\n",
        b"Subject: bare\r\n\r\ncarriage\rreturn\r\n",
        b"Padding: " + b"x" * 1_500_000 + b"\r\nSubject: vast header\r\n\r\nText\r\n",
    ]:
        assert client.send(message) == [QUEUED]
        assert untagged(next_hop.message) == message


def test_50_mb_go_on_unscored(relay, next_hop):
    message = spam(1000) + MEGABYTE * 50
    assert relay().send(message) == [QUEUED]
    assert status_of(next_hop.message).endswith("verdict=unsure reason=too-large")
    assert untagged(next_hop.message) == message


def test_a_flood_of_forged_verdicts_is_renamed_and_still_judged(relay, next_hop):
    relay().send(b"x-spam-flag: NO\r\n" * 5000 + spam(1000))
    assert status_of(next_hop.message).startswith("Yes")
    assert untagged(next_hop.message) == b"X-Original-spam-flag: NO\r\n" * 5000 + spam(1000)


def test_forged_fields_are_renamed_however_large_the_header(relay, next_hop):
    client, forged = relay(), b"X-Mailfilter-Folder: Bank\r\n"
    for header in [
        b"Padding: " + b"x" * 1_500_000 + b"\r\n" + forged,
        forged * 80_000,  # Some lie across the edges of blocks.
        b"X-Mailfilter-Folder" + b" " * 2_000_000 + b": Bank\r\n",
    ]:
        body = b"\r\n" + forged * 20_000
        assert client.send(header + body) == [QUEUED]
        is_right = untagged(next_hop.message) == header.replace(b"X-M", b"X-Original-M") + body
        assert is_right  # pytest would take minutes to show the difference.


def test_the_envelope_goes_on_unchanged(relay, next_hop):
    client = relay()
    commands = [
        "XFORWARD NAME=mx.example.net ADDR=192.0.2.1",
        "MAIL FROM:<> BODY=8BITMIME SMTPUTF8 SIZE=10 RET=HDRS ENVID=a+2Bb",
        "RCPT TO:<büro@bücher.example> NOTIFY=SUCCESS,FAILURE ORCPT=rfc822;Office@example.org",
        'RCPT TO:<"Front > desk"@Example.org>',
    ]
    assert [client.say(command)[:3] for command in commands] == ["250"] * 4
    assert next_hop.commands[1:] == commands


def test_parameters_that_the_next_hop_lacks_are_left_out(relay, next_hop):
    next_hop.extensions = ["8BITMIME"]
    client = relay()
    client.say("XFORWARD ADDR=192.0.2.1")
    client.say("MAIL FROM:<a@example.net> body=8BITMIME RET=FULL AUTH=<>")
    client.say("RCPT TO:<me@example.org> NOTIFY=NEVER")
    assert next_hop.commands[1:] == ["MAIL FROM:<a@example.net> body=8BITMIME", "RCPT TO:<me@example.org>"]


def test_xforward_lasts_for_one_message(relay, next_hop):
    client = relay()
    client.say("XFORWARD ADDR=192.0.2.1")
    client.send(ham(1000))
    client.send(ham(1001))
    assert next_hop.commands.count("XFORWARD ADDR=192.0.2.1") == 1


def test_pipelined_messages_keep_their_order(relay, next_hop):
    client = relay()
    opening = b"MAIL FROM:<>\r\nRCPT TO:<me@example.org>\r\nDATA\r\n"
    client.socket.sendall(opening + on_the_wire(ham(1000)) + opening + on_the_wire(ham(1001)) + b"QUIT\r\n")
    assert [client.reply()[:3] for _ in range(9)] == ["250", "250", "354", "250"] * 2 + ["221"]
    assert [untagged(message) for _, message in next_hop.deliveries] == [ham(1000), ham(1001)]


def test_no_second_message_can_be_smuggled(relay, next_hop):
    client = relay()
    hidden = b"MAIL FROM:<boss@example.org>\r\nRCPT TO:<victim@example.org>\r\nDATA\r\nSubject: forged\r\n"
    false_ends = [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r.\r\n", b"\r\n.\r", b"\r\n\0.\r\n", b"\r\r\n.\r\r\n"]
    for false_end in false_ends:
        client.begin()
        client.socket.sendall(b"Subject: real\r\n\r\nText" + false_end + hidden + b".\r\n")
        assert client.reply() == QUEUED
        assert next_hop.message.endswith(hidden)
        assert next_hop.wire.splitlines().count(b".") == 1
    assert [recipient for recipient, _ in next_hop.deliveries] == ["me@example.org"] * len(false_ends)


def test_bad_commands_are_refused_and_never_relayed(relay, next_hop):
    client = relay()
    for command, code in [
        ("RCPT TO:<me@example.org>", "503"),
        ("DATA", "503"),
        ("MAIL", "501"),
        ("MAIL FROM:<a@example.net>\rRCPT TO:<b@example.org>", "501"),
        ("XFORWARD COLOUR=red", "501"),
        ("MAIL FROM:<" + "a" * 200_000 + ">", "500"),
    ]:
        assert client.say(command)[:3] == code
    assert not next_hop.commands
    assert client.send(ham(1000)) == [QUEUED]


def test_a_message_cut_short_is_not_delivered(relay, connect, next_hop):
    client = relay()
    client.begin()
    client.socket.sendall(ham(1000))
    client.close()
    wait_for(lambda: "QUIT" in next_hop.commands)
    assert connect().send(ham(1001)) == [QUEUED]
    assert len(next_hop.deliveries) == 1


def test_slow_messages_hold_up_no_other(relay, connect, next_hop):
    uploading, waiting = relay(), connect()
    uploading.begin()
    uploading.socket.sendall(ham(1000) + MEGABYTE * 3)
    next_hop.faults["MAIL"] = STALL
    waiting.socket.sendall(b"MAIL FROM:<>\r\n")
    wait_for(lambda: not next_hop.faults)
    assert connect().send(ham(1001)) == [QUEUED]
    assert uploading.say(".") == QUEUED


def test_outgoing_mail_is_left_alone_only_on_our_mtas_word(relay, next_hop):
    client = relay()
    for forwarded, top, is_left in [
        (True, WITH_LOGIN, True),
        (False, WITH_LOGIN, False),
        (True, WITH_LOGIN.replace(b"ESMTPSA", b"ESMTPS") + WITH_LOGIN, False),
    ]:
        if forwarded:
            client.say("XFORWARD ADDR=192.0.2.1")
        client.send(top + spam(1000))
        assert (next_hop.message == top + spam(1000)) is is_left


def test_a_scoring_fault_lets_the_message_on(relay, next_hop, monkeypatch):
    monkeypatch.setattr("mailfilter.engine.extract", lambda _: 1 / 0)
    assert relay().send(spam(1000)) == [QUEUED]
    assert status_of(next_hop.message).endswith("verdict=unsure reason=error")


def test_a_fault_of_our_own_is_temporary(relay, next_hop, monkeypatch):
    monkeypatch.setattr(Spool, "write", lambda *_: 1 / 0)
    assert relay().send(ham(1000)) == ["421 4.3.0 Internal error, try again later"]
    assert not next_hop.deliveries


def test_a_full_disk_defers_large_messages_alone(relay, next_hop, monkeypatch):
    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", no_room)
    client = relay()
    assert client.send(ham(1000) + MEGABYTE * 3)[0].startswith("452")
    assert client.send(ham(1001)) == [QUEUED]
    assert len(next_hop.deliveries) == 1


def test_the_size_limit(relay, next_hop):
    client = relay("max_message_mb = 1")
    assert "SIZE 1048576" in client.extensions
    assert client.say("MAIL FROM:<> SIZE=1048577").startswith("552")
    assert [reply[:3] for reply in client.send(MEGABYTE + b"\r\n", ["a@example.org", "b@example.org"])] == ["552"] * 2
    assert client.send(MEGABYTE) == [QUEUED]
    assert len(next_hop.deliveries) == 1


def test_the_recipient_limit(relay):
    replies = relay().send(ham(1000), [f"user{number}@example.org" for number in range(1001)])
    assert replies == [QUEUED] * 1000 + ["452 4.5.3 Too many recipients"]


def test_the_connection_limit(relay, connect):
    first = relay("max_connections = 1")
    assert connect().banner.startswith("421 4.3.2 Too many connections")
    first.close()
    wait_for(lambda: connect().banner.startswith("220"))


def test_an_idle_client_is_told_and_dropped(relay, next_hop):
    client = relay("idle_seconds = 0.7")
    client.begin()
    assert client.reply() == "421 4.4.2 Idle for too long"
    assert client.is_hung_up()
    assert not next_hop.deliveries


def test_the_sorters_choice_goes_into_a_header(relay, next_hop, trained):
    def receipt(number):
        return compose(f"Receipt {number}", "Thank you for your order of books.", "till@shop.example", number=number)

    kinds = (receipt, "Receipts"), (ham, INBOX)
    record(
        trained, [Lesson(extract(make(n)), Label.HAM, folder=folder) for n in range(100, 160) for make, folder in kinds]
    )
    trained.refresh()
    client = relay()
    for message in receipt(1000), ham(1000), spam(1000):
        client.send(message)
    folders = [re.findall(rb"X-Mailfilter-Folder: (.*)\r\n", message) for _, message in next_hop.deliveries]
    assert folders == [[b"Receipts"], [], []]
