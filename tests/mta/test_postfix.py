"""Each set-up of docs/mta.md, on real Postfix and Dovecot."""

import base64
import json
import re
import signal
import smtplib
import time
from contextlib import ExitStack

import dkim
import pytest
import tomlkit
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract
from mailfilter.store.layer_names import layer_name
from mailfilter.teach.door import record
from tests.mailbag import ham, seminar, spam
from tests.mta.guide import snippets
from tests.mta.mail_server import RECIPE, MailServer, mail_store
from tests.mta.tags import status_of
from tests.waiting import wait_for

MILTER, CONTENT_FILTER = "Postfix milter", "Postfix content filter"
KINDS = (ham, Label.HAM), (spam, Label.SPAM)
RULES = "".join(f'[[rule]]\nfolder = "{folder}"\nsubject = "{folder}"\n' for folder in ("Büro", "Absent"))


@pytest.fixture(scope="module")
def store():
    with mail_store() as running:
        yield running


@pytest.fixture
def site(trained, store, config_file, state_dir):
    with ExitStack() as running:
        made = MailServer(running, store, config_file, state_dir)
        yield made
        print(made.postfix.log(), made.daemon.log())


def set_up(site, mode, more_config="", config=None):
    """Returns the commands that take it out again."""
    if mode == RECIPE:
        return site.init_server(more_config)
    commands, removal = snippets(mode, "sh")
    site.start(f"{config or snippets(mode, 'toml')[0]}\n{more_config}", commands)
    return removal


@pytest.fixture(scope="module")
def signer():
    """A function that signs a message, and one that verifies it. Under "simple" rules, any changed byte shows."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    encoding, plain = serialization.Encoding, serialization.NoEncryption()
    private = key.private_bytes(encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, plain)
    public = key.public_key().public_bytes(encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    record = b"v=DKIM1; p=" + base64.b64encode(public)
    return (
        lambda message: (
            dkim.sign(message, b"s", b"example.org", private, canonicalize=(b"simple", b"simple")) + message
        ),
        lambda message: dkim.verify(message, dnsfunc=lambda *_, **__: record),
    )


@pytest.mark.parametrize("mode", [RECIPE, MILTER, CONTENT_FILTER])
def test_a_day_with_each_set_up_and_its_removal(site, signer, mode):
    removal = set_up(site, mode, RULES)
    site.user.imap.create_folder("Büro")
    assert site.deliver(spam(1000), sender="")[0] == "Junk"
    assert site.deliver(ham(1000, subject="Aus dem Büro"))[0] == "Büro"
    folder, unfiled = site.deliver(ham(1001, subject="Absent"))
    assert folder == "INBOX" and b"X-Mailfilter-Folder: Absent" in unfiled

    sign, verifies = signer
    awkward = b"Cc:\t caf\xe9 <desk@example.org>\r\n" + ham(1002) + b".\r\n..\r\n\xe2\x82\xac  \r\n"
    forgeries = b"x-spam-flag: YES\r\nX-SPAM-FLAG: YES\r\nX-Mailfilter-Folder:\r\n Receipts\r\n"
    folder, arrived = site.deliver(forgeries + sign(awkward))
    assert folder == "INBOX" and status_of(arrived).startswith("No")
    assert verifies(arrived) and not verifies(arrived.replace(b"caf\xe9", b"cafe"))
    assert sorted(re.findall(rb"(?m)^X-Original-(?:[Ss]|M).*", arrived)) == [
        *[b"X-Original-Mailfilter-Folder:\r"] * (mode != MILTER),  # Postfix drops it ahead of the milter.
        b"X-Original-SPAM-FLAG: YES\r",
        b"X-Original-spam-flag: YES\r",
    ]

    folder, own = site.deliver(b"X-Mailfilter-Folder: Junk\r\n" + spam(1001), login=site.user.name)
    assert folder == "INBOX" and b"X-Spam-Flag" not in own

    assert site.daemon.stop() == 0
    site.send(spam(1002))
    if mode == MILTER:
        assert site.deliver(b"X-Mailfilter-Folder: Trash\r\nx-mailfilter-folder : Sent\r\n" + ham(1003))[0] == "INBOX"
    else:
        wait_for(lambda: "status=deferred" in site.postfix.log())
    site.paste(removal)
    site.postfix.reload()
    for _, arrived in site.arrival(spam(1002)), site.deliver(spam(1003)):
        assert b"X-Spam-Flag" not in arrived


def test_no_mail_passes_untagged_during_a_reload(site):
    set_up(site, MILTER)
    with smtplib.SMTP("127.0.0.1", site.postfix.port, "client.example.net", timeout=60) as early:
        early.ehlo()
        site.daemon.process.send_signal(signal.SIGHUP)
        for number in range(1000, 1005):
            site.send(spam(number))
        site.daemon.wait_for_log("reloaded:")
        early.sendmail("a@example.net", [site.user.name], spam(1005))
    assert [site.arrival(spam(number))[0] for number in range(1000, 1006)] == ["Junk"] * 6


def test_the_milter_rejects_in_the_dialogue(site):
    set_up(site, MILTER, '[filter]\nblock = ["example.com"]', snippets("Rejecting", "toml")[0])
    with pytest.raises(smtplib.SMTPDataError, match=r"550.*refused as spam"):
        site.send(spam(1000, sender="sales@example.com"))
    assert site.deliver(ham(1000))[0] == "INBOX"


def test_a_proxy_rejects_in_the_dialogue(site):
    set_up(site, CONTENT_FILTER, 'before_queue = true\nreject_threshold = 0.9999\n[filter]\nblock = ["example.com"]')
    site.paste(snippets("Rejecting", "sh")[0])
    site.postfix.reload()
    with pytest.raises(smtplib.SMTPDataError, match=r"550.*refused as spam"):
        site.send(spam(1000, sender="sales@example.com"))
    assert status_of(site.deliver(ham(1000))[1]).startswith("No")
    assert b"X-Spam-Flag" not in site.deliver(spam(1001), login=site.user.name)[1]


@pytest.mark.parametrize("mode", [RECIPE, MILTER])
def test_history_finds_mail_by_what_postfix_knew_and_it_scores_alike_once_delivered(site, trained, command, mode):
    set_up(site, mode)
    record(
        trained, [Lesson(extract(site.deliver(make(n))[1]), label) for n in range(900, 905) for make, label in KINDS]
    )
    trained.refresh()
    time.sleep(1)  # The promise: every process uses a lesson within a second.
    _, delivered = site.deliver(seminar(1000), sender="bounces@deals1.example")
    in_transit = float(re.search(r"score=([\d.]+)", status_of(delivered))[1])
    assert in_transit == pytest.approx(trained.judge(delivered).score, rel=0.1, abs=0.0001)

    _, junked = site.deliver(spam(1000))
    queue_id = re.search(rb"with ESMTP id (\w+)", junked)[1].decode()
    entry = json.loads(wait_for(lambda: command("history", "--json", "--clues", queue_id)))
    assert (entry["recipients"], entry["client"]) == ([site.user.name], "unknown[127.0.0.1]")
    for word in entry["message_id"], site.user.name, "127.0.0.1", entry["clues"][0][0]:
        assert queue_id in command("history", word)


@pytest.mark.parametrize("feedback", ["account", "maildir"])
def test_a_drag_to_junk_changes_the_milters_verdict_on_a_sibling(site, trained, feedback):
    account = tomlkit.dumps({"account": [site.user.account()]})
    set_up(site, MILTER, account if feedback == "account" else snippets("Feedback from Maildirs", "toml")[0])
    if feedback == "account":
        site.daemon.wait_until_watching()
    folder, missed = site.deliver(seminar(1000))
    assert folder == "INBOX"
    if feedback == "account":
        wait_for(lambda: trained.store.database.query("SELECT 1 FROM history WHERE action = 'kept'"))
    site.user.move(missed, "INBOX", "Junk")
    wait_for(lambda: trained.store.lessons.find(layer_name("default", site.user.name), [extract(missed).key]))
    time.sleep(1)  # The promise: every process uses a lesson within a second.
    folder, sibling = site.deliver(seminar(1001))
    assert folder == "Junk" and status_of(sibling).startswith("Yes")
