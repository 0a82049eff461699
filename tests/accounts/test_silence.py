"""Users who open everything and report nothing, and those who archive on Gmail."""

import pytest

from mailfilter.lesson import Label
from tests.login.providers import Gmail
from tests.mailbag import ham, spam
from tests.servers.dovecot import SEEN
from tests.servers.quirks import quirk_proxy


@pytest.mark.parametrize("habit", ["opens", "archives"])
def test_silence_makes_no_spam_good(site, habit):
    site.user.imap.create_folder("Archive")
    site.configure(settle_days=0 if habit == "opens" else 3)
    site.seed().run_once()
    opened = site.user.seed([*map(spam, range(100, 140)), *map(ham, range(100, 110))])
    site.run_once()
    if habit == "archives":
        site.user.imap.select_folder("INBOX")
        site.user.imap.move(site.user.imap.search(), "Archive")
    site.run_once()
    assert [(site.lesson(each) or [None])[0] for each in opened] == [None] * 40 + ["ham"] * 10
    message = site.user.deliver(spam(1000))
    site.run_once()
    assert site.user.folder_of(message) == "Junk"


@pytest.mark.parametrize("way", ["to Trash", "flagged", "expunged"])
def test_deleting_unread_makes_spam_only_of_what_leans_to_spam(site, way):
    imap = site.user.imap
    if not imap.folder_exists("Trash"):
        imap.create_folder("Trash")
    site.configure(settle_days=0)
    site.seed().run_once()
    imap.select_folder("INBOX")
    old = imap.search()
    unread = site.user.seed([spam(100), ham(100)], flags=())
    site.run_once(dry_run=True)  # So that the spam stays, as a miss would.
    site.store.database.query("UPDATE imap_places SET awaits = NULL")
    site.store.database.query("UPDATE imap_messages SET hand = 'server', due = 0 WHERE hand = 'unjudged'")
    read = site.user.deliver(spam(101), flags=[SEEN])
    site.run_once()
    assert site.user.folder_of(unread[0]) == "INBOX"
    imap.select_folder("INBOX")
    new = [uid for uid in imap.search() if uid not in old]
    if way == "to Trash":
        imap.move(new, "Trash")
    else:
        imap.delete_messages(new)
    if way == "expunged":
        imap.expunge()
    if way == "flagged":  # The folder looks the same, so this shows at the next look at its unread mail.
        site.store.database.query("UPDATE imap_messages SET due = 0 WHERE due IS NOT NULL")
    site.run_once()
    assert [site.lesson(each) for each in (*unread, read)] == [("spam", "kept", None), None, None]


def test_what_we_junk_teaches_once_it_has_stayed_and_a_rescue_takes_that_back(site):
    site.configure(settle_days=0)
    site.seed().run_once()
    message = site.user.deliver(spam(100))
    site.run_once()
    site.run_once()
    assert site.lesson(message)[:2] == ("spam", "kept")
    site.user.move(message, "Junk", "INBOX")
    site.run_once()
    assert site.lesson(message)[:2] == ("ham", "rescued")


def test_a_reply_is_not_silence(site):
    site.configure(settle_days=0)
    site.seed().run_once()
    answered = site.user.deliver(spam(100), flags=[SEEN, "\\Answered"])
    site.run_once()
    site.run_once()
    assert site.lesson(answered)[:2] == ("ham", "kept")


def test_mail_that_gmail_has_archived_teaches_at_the_first_start_and_later(server, site):
    user = site.user
    user.seed([*map(ham, range(300)), ham(300, sender="me@example.org")], Gmail.all_mail)
    user.seed(map(spam, range(30)), "Junk")
    with quirk_proxy(server.port, Gmail) as proxy:
        site.configure(port=proxy.port, addresses=["me@example.org"], settle_days=0)
        site.run_once()
        assert site.store.lessons.counts("default")[Label.HAM] == 300
        odd_id = ham(1003).replace(b"Message-Id: <", b'Message-Id: <")\\')
        read, unread, deleted, _ = later = user.seed([*map(ham, range(1000, 1003)), odd_id], flags=())
        junk = user.deliver(spam(1000))
        site.configure(port=proxy.port, settle_days=0, poll_seconds=0.1)
        site.run_once()
        user.imap.select_folder("INBOX")
        user.imap.delete_messages(user.imap.search())
        user.imap.expunge()
        user.seed([read, odd_id], Gmail.all_mail)
        user.seed([unread], Gmail.all_mail, flags=())
        site.store.database.query("UPDATE imap_messages SET due = 0 WHERE due IS NOT NULL")
        site.run_once()
    assert [site.lesson(each) for each in later] == [("ham", "kept", None), None, None, None]
    assert (user.folder_of(junk), site.problem(), site.lesson(deleted)) == ("Junk", "", None)
