import random
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mailfilter.config import Config
from mailfilter.judge import logit
from mailfilter.judge.overruling import GTUBE
from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.mta.checkpoint import Checkpoint
from mailfilter.mta.envelope import Envelope
from mailfilter.mta.milter import packets
from mailfilter.mta.milter.dialogue import Dialogue
from mailfilter.mta.milter.trace import Trace
from mailfilter.mta.spool import Content
from mailfilter.service import Context
from mailfilter.store.packing import unpack_extract
from mailfilter.store.searching import Search
from mailfilter.teach.door import record
from mailfilter.teach.erasure import forget
from tests.mailbag import first_lessons, ham, seminar, spam
from tests.mta.clients import EVERY_OPTION, Client, MilterClient, milter_steps, packet
from tests.waiting import wait_for

LOGIN = packet(b"D", b"M{auth_type}\0PLAIN\0{auth_authen}\0me\0")


@pytest.fixture
def milter(serve, address, closes):
    def start(more="", dry_run=False, **offer):
        serve(f'[milter]\nlisten = "{address}"\nworkers = 1\n{more}', dry_run)
        return closes(MilterClient(address, **offer))

    return start


@pytest.mark.parametrize(("version", "offered", "space"), [(6, EVERY_OPTION, b" "), (6, 0, b""), (2, 0x7F, b"")])
def test_verdicts_whatever_the_mta_offers(milter, version, offered, space):
    client = milter(version=version, offered=offered)
    assert (client.version, client.options & ~offered) == (version, 0)
    for message, flag in (spam(1000), b"YES"), (ham(1000), b"NO"):
        *_, topmost, last = client.send(message)
        assert (topmost, last) == (b"i\0\0\0\0X-Spam-Flag\0" + space + flag + b"\0", b"c")


def test_the_score_and_key_are_those_of_the_delivered_message(milter, trained):
    trace = (
        b"Return-Path: <a@example.net>\r\nReceived: from client.example.net (client.example.net [192.0.2.1])\r\n"
        b"\tby mx.example.org (Postfix) with ESMTP id 4F2A\r\n\tfor <me@example.org>; %b\r\n"
    ) % time.strftime("%a, %e %b %Y %H:%M:%S %z (%Z)").encode()
    record(trained, [Lesson(extract(trace + spam(number)), Label.SPAM) for number in range(100, 110)])
    trained.refresh()
    client = milter()
    client.socket.sendall(packet(b"D", b"Cj\0mx.example.org\0") + packet(b"D", b"Mi\x004F2A\0"))
    client.send(seminar(1000))
    (entry,) = wait_for(lambda: trained.store.history.search(Search("4f2a")))
    delivered, bare = (trained.judge(top + seminar(1000)).log_odds for top in (trace, b""))
    assert abs(logit(entry.score) - delivered) < abs(bare - delivered) / 5
    assert (entry.action, entry.key, entry.clues) == ("passed", extract(seminar(1000)).key, "")
    assert entry.client == "client.example.net[192.0.2.1]"


@pytest.mark.parametrize(
    ("connect", "helo", "start"),
    [
        (b"[192.0.2.1]\x004\1\x01192.0.2.1\0", b"a\r\nTo: (b)\0", b"from a??To:??b? (unknown [192.0.2.1])"),
        (b"mx.example.net\x006\1\x012001:db8::1\0", b"mx\0", b"from mx (mx.example.net [IPv6:2001:db8::1])"),
    ],
)
def test_the_client_is_written_as_postfix_writes_it(connect, helo, start):
    trace = Trace(connect)
    trace.greet(helo)
    assert trace.received({}, []).startswith(b"Received: " + start + b"\r\n\tby ")


def test_forged_fields_are_deleted_from_the_bottom_up(milter):
    replies = milter().send(b"X-Spam-Flag: one\r\nx-spam-flag: two\r\n" + ham(1000))
    assert replies[:4] == [
        b"m\0\0\0\2x-spam-flag\0\0",
        b"m\0\0\0\1X-Spam-Flag\0\0",
        b"hX-Original-Spam-Flag\0 one\0",
        b"hX-Original-spam-flag\0 two\0",
    ]


PADDING = (b"Padding: " + b"x" * 50_000 + b"\r\n") * 30


def test_forged_fields_are_deleted_however_large_the_header(milter):
    replies = milter().send(b"X-Spam-Flag: one\r\n" + PADDING + b"X-Spam-Flag: two\r\n" + ham(1000))
    assert replies[:2] == [b"m\0\0\0\2X-Spam-Flag\0\0", b"m\0\0\0\1X-Spam-Flag\0\0"]


@pytest.mark.parametrize("padding", [b"", PADDING], ids=len)
def test_a_flood_of_forged_fields_gains_nothing_and_costs_the_mta_little(milter, padding):
    replies = milter().send(
        ham(1000).replace(b"\r\n\r\n", b"\r\n" + padding + b"X-Spam-Flag: NO\r\n" * 5000 + b"\r\n", 1)
    )
    assert sum(reply.startswith(b"m") for reply in replies) == 1000
    assert replies[-3].endswith(b"reason=forged\0")
    assert replies[-2:] == [b"i\0\0\0\0X-Spam-Flag\0 YES\0", b"c"]


def test_a_login_spares_one_message(milter):
    client = milter()
    client.socket.sendall(LOGIN)
    assert client.send(spam(1000)) == [b"c"]
    assert client.status(spam(1000)).startswith("Yes")


def test_a_login_teaches_whom_the_user_writes_to_and_chooses_no_folder(milter, trained):
    client = milter()
    client.socket.sendall(LOGIN)
    client.send(ham(1000, auto_submitted="auto-replied"), ["spammer@example.com"])
    client.socket.sendall(LOGIN)
    replies = client.send(b"X-Mailfilter-Folder: Bank\r\n" + ham(1001), ["Blind.Copy@example.com"])
    assert replies == [b"m\0\0\0\1X-Mailfilter-Folder\0\0", b"hX-Original-Mailfilter-Folder\0 Bank\0", b"c"]
    [(teacher, packed)] = wait_for(
        lambda: trained.store.database.query("SELECT teacher, extract FROM lessons WHERE label = 'sent'")
    )
    sent = unpack_extract(packed)
    assert (teacher, sent.addresses("to")) == ("me@example.net", ["blind.copy@example.com", "me@example.org"])
    assert not (sent.subject or sent.text)


def test_gtube_is_spam_even_untrained_and_postmaster_is_never_refused(milter, trained):
    forget(trained, [lesson.extract.key for lesson in first_lessons()])
    client, test_mail = milter("reject_threshold = 0.9999"), ham(1000, body=f"A test:\n\n{GTUBE}\n")
    assert client.send(test_mail) == [b"y550 5.7.1 Message refused as spam\0"]
    for recipients in ["Postmaster"], ["me@example.org", "postmaster@example.org"]:
        assert client.status(test_mail, recipients) == "Yes, score=1.0000 verdict=spam reason=gtube"


@pytest.mark.parametrize("reset", [b"A", b"K"])
def test_an_abandoned_message_leaves_nothing_behind(milter, reset):
    client = milter()
    expected = client.status(ham(1000))
    client.socket.sendall(LOGIN)
    client.take(milter_steps(spam(1000)), then=packet(reset))
    assert client.status(ham(1000)) == expected


def test_past_the_scan_limit_mail_is_marked_unscored(milter):
    status = milter("[filter]\nscan_limit_mb = 2").status(spam(1000) + b"x" * 3_000_000)
    assert status.startswith("No") and status.endswith("verdict=unsure reason=too-large")


def test_rejection_needs_a_sender_who_is_still_connected(milter, address):
    client = milter('reject_threshold = 0.9999\n[filter]\nblock = ["example.com"]')
    blocked = spam(1000, sender="sales@example.com")
    assert client.send(blocked) == [b"y550 5.7.1 Message refused as spam\0"]
    assert client.send(ham(1000))[-1] == b"c"
    with MilterClient(address, client_port=0) as sendmail:
        assert sendmail.status(blocked).startswith("Yes")


def test_a_dry_run_changes_nothing_and_leaves_a_trial_in_history(milter, trained):
    assert milter(dry_run=True).send(spam(1000)) == [b"c"]
    (entry,) = wait_for(lambda: trained.store.history.search(Search()))
    assert (entry.action, entry.verdict, entry.in_mailbox) == ("trial", "spam", False)


def test_a_mapped_model_judges_once_it_is_trained(milter, trained):
    reverse = {Label.HAM: Label.SPAM, Label.SPAM: Label.HAM}
    record(trained, [Lesson(lesson.extract, reverse[lesson.label]) for lesson in first_lessons()], "odd")
    client = milter(
        '[transit.models]\n"Desk@example.org" = "odd"\n"@sales.example.org" = "odd"\n"@new.example" = "new"'
    )
    for recipients, answer in [
        (["desk@EXAMPLE.org"], "No"),
        (["desk+news@example.org", "any@sales.example.org"], "No"),
        (["me@example.org", "any@new.example"], "Yes"),
        (["me@example.org", "desk@example.org"], "No"),
    ]:
        assert client.status(spam(1000), recipients).startswith(answer)


def test_limits_hang_up(milter, address):
    client = milter("max_connections = 1\nidle_seconds = 1")
    with Client(address) as second:
        assert second.is_hung_up()
    assert client.is_hung_up()


@pytest.mark.parametrize("nonsense", [b"GET / HTTP/1.1\r\n\r\n", b"\0\0\0\0", packet(b"?"), packet(b"O", b"short")])
def test_nonsense_ends_its_own_connection_alone(milter, address, nonsense):
    client = milter()
    with Client(address) as confused:
        confused.socket.sendall(nonsense)
        assert confused.is_hung_up()
    assert client.status(spam(1000)).startswith("Yes")


def in_pieces(stream, chance):
    cuts = sorted(chance.choices(range(len(stream) + 1), k=chance.randrange(12)))
    return [stream[start:end] for start, end in zip([0, *cuts], [*cuts, len(stream)], strict=True)]


def mutated(packets, chance):
    packets = list(packets)
    for _ in range(chance.randrange(1, 5)):
        place = chance.randrange(len(packets))
        command, data = packets[place][4:5], packets[place][5:]
        noise = bytes(chance.choices(b"\0\0\r\n: <>M46\xff", k=chance.randrange(20)))
        packets[place] = chance.choice([
            packet(command, data[: chance.randrange(len(data) + 1)]),
            packet(command, noise),
            packet(command, data + noise),
            packet(bytes([chance.choice(b"ODCHMRTLNBEAUQK")]), data),
            packet(chance.randbytes(1), noise),
            chance.choice(packets),
            chance.randbytes(chance.randrange(9)),
            struct.pack("!I", chance.choice([0, 1, len(data), len(data) + 2, 2**32 - 1])) + command + data,
        ])  # fmt: skip
    return b"".join(packets)


async def test_fuzzed_streams_get_whole_replies_or_a_protocol_error(trained, config_file, state_dir, monkeypatch):
    monkeypatch.setattr("mailfilter.mta.milter.trace._date", lambda _: b"Mon, 16 Jun 2025 10:00:00 +0000")
    checkpoint = Checkpoint(Context(Config(), config_file, state_dir, trained), "milter")
    sound = [
        packet(b"O", struct.pack("!III", 6, 0x1FF, EVERY_OPTION)),
        packet(b"C", b"client\x004\x01\x01192.0.2.1\0"),
        packet(b"D", b"M{auth_authen}\0\0"),
        *(packet(*step) for step in milter_steps(b"X-Spam-Flag: NO\r\n" + spam(1000))),
        packet(b"E"),
    ]

    def answer(pieces):
        dialogue = Dialogue(checkpoint, None)
        try:
            replies = b"".join(dialogue.feed(piece) for piece in pieces)
            return replies + (dialogue.answer(dialogue.ended[0]) if dialogue.ended else b"")
        except packets.ProtocolError:
            return None

    chance, answered = random.Random(4), 0
    for _ in range(3000):
        stream = mutated(sound, chance)
        replies = answer([stream])
        assert answer(in_pieces(stream, chance)) == replies
        if replies:
            answered += 1
            reader = packets.PacketReader()
            for command, data in reader.feed(replies):
                assert command in b"Oc" or data[0 if command == ord("h") else 4 :].count(b"\0") == 2
            assert reader.is_between_packets
    assert 1000 < answered < 2900


def test_messages_that_are_read_together_get_the_verdicts_that_they_would_alone(trained, tmp_path):
    checkpoint = Checkpoint(Context(Config(), tmp_path, tmp_path, trained), "milter")
    messages = [ham(1000), spam(1000), b"", seminar(1)]
    batch = [(Content(each, each, len(each)), Envelope(["me@example.org"])) for each in messages]
    for together, (alone, envelope) in zip(checkpoint.judge.read_together(batch), batch, strict=True):
        assert together.scored
        assert checkpoint.decide(together, envelope, None).edits == checkpoint.decide(alone, envelope, None).edits


def test_each_of_many_connections_gets_its_own_verdicts(milter, address, closes):
    clients = [milter(), *(closes(MilterClient(address)) for _ in range(7))]

    def verdicts(place):
        make = (ham, spam)[place % 2]
        return {clients[place].status(make(number)).split(",")[0] for number in range(1000, 1020)}

    with ThreadPoolExecutor(len(clients)) as threads:
        assert list(threads.map(verdicts, range(len(clients)))) == [{"No"}, {"Yes"}] * 4
