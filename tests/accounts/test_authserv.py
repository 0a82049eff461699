"""An account with no `authserv_ids`, or with those that an older `init` wrote, finds its own server's."""

import pytest

from tests.mail.receivers import RECEIVERS, with_results
from tests.mailbag import compose, ham, spam

ADDRESSES = {"aol": "me@aol.com", "fastmail": "me@fastmail.fm", "icloud": "me@me.com", "gmail": "me@gmail.com"}


def from_friend(number, *results):
    return with_results(spam(number, sender="kim@far.example"), *results)


def folder_after(site, message):
    site.user.deliver(message)
    site.run_once()
    return site.user.folder_of(message)


def start(site, results, sent_marks=(), spam_results=(), **keys):
    """`results` are the headers of all good mail, or a function that makes each such message."""
    site.user.seed(
        results(number) if callable(results) else with_results(ham(number), *results) for number in range(25)
    )
    site.user.seed((with_results(spam(number), *spam_results) for number in range(25)), "Junk", flags=())
    site.user.deliver(compose(sender=site.user.name, to="kim@far.example", **dict(sent_marks)), "Sent")
    site.configure(**keys)
    site.run_once()


@pytest.mark.parametrize("name", RECEIVERS)
def test_a_correspondent_is_proven_at_each_receiver(site, name):
    receiver, written = RECEIVERS[name], {"authserv_ids": ["bimi.icloud.com"]} if name == "icloud" else {}
    start(site, receiver.results("example.org", "pass"), addresses=[ADDRESSES.get(name, "me@example.org")], **written)
    assert folder_after(site, from_friend(1000, *receiver.results("far.example", "pass"))) == "INBOX"
    assert folder_after(site, from_friend(1001, *receiver.results("far.example", "fail"))) == "Junk"


@pytest.mark.parametrize("usual", [[], ["lists.example.net; spf=pass"], ["dkim=none; dmarc=none action=none"]])
def test_a_server_that_does_not_check_is_not_believed(site, usual):
    start(site, usual)
    for number, name in enumerate(["microsoft", "opendmarc"]):
        assert folder_after(site, from_friend(1000 + number, *RECEIVERS[name].results("far.example", "pass"))) == "Junk"


SIGNED = "mx.example.org; dkim=pass header.d=near.example"
CHECKED = f"{SIGNED}; spf=pass smtp.mailfrom=near.example"
OPEN_TO_FORGERY = {
    "below From": lambda number, mail: mail.replace(
        b"\r\nTo:", f"\r\nAuthentication-Results: {CHECKED}\r\nTo:".encode()
    ),
    "not on all mail": lambda number, mail: mail if number == 20 else with_results(mail, CHECKED),
    "only on signed mail": lambda number, mail: with_results(mail, SIGNED) if number % 2 else mail,
}


@pytest.mark.parametrize("written", [[], ["mx.example.org"]], ids=["found", "written by init"])
@pytest.mark.parametrize("deliver", OPEN_TO_FORGERY.values(), ids=OPEN_TO_FORGERY)
def test_a_header_that_a_sender_can_precede_proves_nobody(site, command, deliver, written):
    start(site, lambda number: deliver(number, ham(number, sender="lou@near.example")), authserv_ids=written)
    assert folder_after(site, from_friend(1000, "mx.example.org; dmarc=pass header.from=far.example")) == "Junk"
    assert "No sender can be proven" in command("status")


def test_a_server_must_be_seen_to_check_unsigned_mail(site):
    start(site, [SIGNED])
    assert folder_after(site, from_friend(1000, "mx.example.org; dkim=pass header.d=far.example")) == "Junk"


def test_a_hoster_is_known_by_its_last_hop_and_by_no_other_name(site, command):
    hop = "Received: from out.near.example by store4.hoster.example"
    results = [hop, "mx.hoster.example; spf=none"]
    start(site, results, spam_results=results)
    assert folder_after(site, from_friend(1000, hop, "mx.hoster.example; dkim=pass header.d=far.example")) == "INBOX"
    assert folder_after(site, from_friend(1001, hop, "a.mx.hoster.example; dkim=pass header.d=far.example")) == "Junk"
    assert "No sender can be proven" not in command("status")


@pytest.mark.parametrize(
    "marks",
    [{"auto_submitted": "auto-replied"}, {"x_autoreply": "yes"}, {"precedence": "auto_reply"}, {"return_path": "<>"}],
    ids=str,
)
def test_a_vacation_reply_makes_nobody_a_correspondent(site, marks):
    start(site, [CHECKED], sent_marks=marks)
    assert folder_after(site, from_friend(1000, "mx.example.org; dmarc=pass header.from=far.example")) == "Junk"


def test_what_was_found_outlasts_an_empty_inbox_and_serves_explain(site, command):
    start(site, RECEIVERS["microsoft"].results("example.org", "pass"))
    site.user.imap.create_folder("Archive")
    site.user.imap.select_folder("INBOX")
    site.user.imap.move(site.user.imap.search(), "Archive")
    assert folder_after(site, from_friend(1000, *RECEIVERS["microsoft"].results("far.example", "pass"))) == "INBOX"

    because = "you have written to the sender, and the sender is proven"
    [key] = [line.split()[2] for line in command("history", "kim@far.example", "--action", "kept").splitlines()[:1]]
    assert f"spam ({because})" in command("explain", key)
    assert f"reasons now: {because}; " in command("history", key, "--clues")
