import json
import mailbox

import pytest

from mailfilter.lesson import Origin
from mailfilter.mail.extract import extract
from mailfilter.store.searching import Search
from mailfilter.store.web_tokens import WebTokens
from tests.mailbag import ham, seminar, spam
from tests.mta.clients import Client, MilterClient
from tests.servers.ports import free_port
from tests.waiting import wait_for
from tests.web.page import fetch

SHADOW = "[transit]\nshadow = true\ntag_subject = true\n"
BY_RSPAMD = b"X-Spam: Yes\r\n"
BY_SPAMASSASSIN = b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=7.1 required=5.0\r\n"
CLEARED = b"X-Spam-Status: No, score=0.3 required=5.0\r\n"


@pytest.mark.parametrize("protocol", ["smtp", "lmtp"])
@pytest.mark.parametrize("padding", [0, 30_000])
def test_a_relay_adds_one_field_and_changes_nothing_else(relay, next_hop, padding):
    message = BY_RSPAMD + b"X-Pad: %b\r\n" % (b"x" * 60) * padding + BY_SPAMASSASSIN + spam(1000)
    relay(SHADOW).send(message)
    ours, _, rest = next_hop.deliveries[0].message.partition(b"\r\n")
    assert ours.startswith(b"X-Mailfilter-Shadow: ")
    assert ours.endswith(b" earlier=spam")
    assert rest == message


def test_the_milter_refuses_nothing_and_records_what_it_did(serve, address, closes, trained, command):
    serve(f'[milter]\nlisten = "{address}"\nworkers = 1\nreject_threshold = 0.991\n{SHADOW}')
    added, last = closes(MilterClient(address)).send(CLEARED + spam(1000))
    assert added.startswith(b"i\0\0\0\0X-Mailfilter-Shadow\0 Yes, score=")
    assert last == b"c"
    (entry,) = wait_for(lambda: trained.store.history.search(Search()))
    assert (entry.action, entry.verdict, entry.earlier) == ("passed", "spam", "ham")
    assert "spam, passed in shadow" in command("history", "--action", "passed")
    assert "in shadow" in command("status")


def test_spamd_calls_nothing_spam(serve, address, closes):
    serve(f'[spamd]\nlisten = "{address}"\nworkers = 1\n{SHADOW}')
    client = closes(Client(address))
    client.socket.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(spam(1000)), spam(1000)))
    assert b"Spam: False ; 0.0 /" in client.socket.recv(1000)


def test_compare_tells_who_was_right_by_the_users_moves(relay, next_hop, tmp_path, trained, command):
    (tmp_path / "vmail").mkdir()
    inbox = mailbox.Maildir(tmp_path / "vmail/me")
    junk = inbox.add_folder("Junk")
    client = relay(f'{SHADOW}spam_maildirs = ["vmail/{{user}}/.Junk"]')
    ours, theirs, wrongly_theirs = spam(1000), BY_RSPAMD + seminar(1001), BY_SPAMASSASSIN + ham(1002)
    for message in ours, theirs, wrongly_theirs, spam(1003), BY_RSPAMD + spam(1004), CLEARED + ham(1005):
        client.send(message)
    ours, theirs, wrongly_theirs, *_ = (each.message for each in next_hop.deliveries)

    def origin_of(message):
        key = extract(message).key
        return trained.store.database.query("SELECT origin FROM lessons WHERE key = ? AND model LIKE '%me'", [key])

    junk.add(theirs)
    filed = junk.add(wrongly_theirs)
    wait_for(lambda: len(trained.store.database.query("SELECT * FROM maildir_files")) == 2)
    junk.add(ours)
    inbox.add(wrongly_theirs)
    junk.remove(filed)
    wait_for(lambda: (origin_of(ours), origin_of(wrongly_theirs)) == ([(Origin.REPORTED,)], [(Origin.RESCUED,)]))
    assert not origin_of(theirs), "The earlier filter's filing is no report."
    wait_for(lambda: len(trained.store.history.search(Search())) == 6)

    found = json.loads(command("compare", "--json"))
    totals = [found[name] for name in ("messages", "both_spam", "both_good", "mailfilter_right", "earlier_right")]
    assert totals == [6, 1, 1, 2, 0]
    assert [each["users"] for each in found["only_earlier"]["newest"]] == ["rescued", "left alone"]
    assert "Spam only to mailfilter: 2 (1 reported, 0 rescued, 1 left alone)" in command("compare")
    assert "No mail has passed" in command("compare", "--since", "2099-01-01")


def test_a_verdict_that_we_kept_is_not_ours(relay, trained, command):
    relay("[transit]\nkeep_upstream_spam = true").send(BY_RSPAMD + ham(1000))
    wait_for(lambda: trained.store.history.search(Search()))
    assert "Spam only to the earlier filter: 1 " in command("compare")


def test_compare_says_when_it_sees_no_earlier_filter(relay, trained, command):
    relay(SHADOW).send(spam(1000))
    wait_for(lambda: trained.store.history.search(Search()))
    assert "No earlier filter" in command("compare")


def test_the_page_compares_for_the_admin_alone(relay, trained):
    port, tokens = free_port(), WebTokens(trained.store.database)
    relay(f'{SHADOW}[web]\nlisten = "127.0.0.1:{port}"').send(BY_RSPAMD + ham(1000, subject="<b>Rota</b>"))
    wait_for(lambda: trained.store.history.search(Search()))
    page = fetch(port, "/compare", Authorization=f"Bearer {tokens.issue()}").text
    assert "Spam only to the earlier filter: 1 " in page
    assert "&lt;b&gt;Rota" in page
    refused = fetch(port, "/compare", Authorization="Bearer " + tokens.issue("default\tann@example.org"))
    assert (refused.status, "Rota" in refused.text) == (400, False)
    assert fetch(port, "/healthz").status == 200
