import time
from itertools import count
from unittest.mock import Mock

from mailfilter.accounts.learning import first_start
from mailfilter.accounts.sync import inventory
from mailfilter.lesson import Label
from tests.mailbag import ham, spam
from tests.servers.dovecot import SEEN, dovecot


def test_learns_from_what_is_there_and_moves_none_of_it(site):
    user = site.seed().user
    user.seed([ham(100)], "Archive/2025")
    user.seed([ham(101)], "Archive/2025", flags=())
    user.seed([spam(102)], "Trash")
    user.seed([ham(103)], "Trash/Old project")
    user.seed([ham(104)], "Drafts")
    user.seed([ham(105)], "Private")
    unread, opened, mistaken = user.deliver(spam(106)), user.deliver(spam(107), flags=[SEEN]), ham(108)
    user.deliver(mistaken, "Junk")
    site.configure(ignore_folders=["private"])
    before = {folder: user.messages(folder) for folder in user.folders()}
    site.run_once()
    site.run_once()
    assert {folder: user.messages(folder) for folder in user.folders()} == before
    assert site.lesson(ham(100)) == ("ham", "found", None)
    assert site.store.lessons.counts("default") == {Label.HAM: 31, Label.SPAM: 30, Label.SENT: 0}
    assert [site.lesson(each) for each in (unread, opened, mistaken)] == [None] * 3


def test_the_budget_goes_to_the_newest_mail_of_both_kinds(site):
    site.seed(120).configure(download_budget_mb=0.05)
    site.run_once()
    assert site.lesson(ham(119)) and site.lesson(spam(119))
    assert not site.lesson(ham(0)) and not site.lesson(spam(0))
    learned = [each for number in range(120) for each in (ham(number), spam(number)) if site.lesson(each)]
    assert sum(map(len, learned)) < 0.05 * 2**20 + 1000


def test_on_a_slow_server_new_mail_does_not_wait_for_all_the_lessons(site, monkeypatch):
    site.seed(120)
    monkeypatch.setattr(first_start, "time", Mock(time=time.time, monotonic=count(step=10).__next__))
    monkeypatch.setattr(first_start, "LATER_SECONDS", 15)
    monkeypatch.setattr(first_start, "teaching", taught := Mock(wraps=first_start.teaching))
    site.run_once()
    assert sum(bool(call.args[1]) for call in taught.call_args_list) == 2
    assert site.store.lessons.counts("default") == {Label.HAM: 120, Label.SPAM: 120, Label.SENT: 0}


def test_moves_of_old_mail_that_was_never_downloaded_are_recognised(site, monkeypatch):
    monkeypatch.setattr(inventory, "OLD_MAIL_STEP", 7)
    user = site.seed().user
    site.configure({"filter": {"block": ["*.example"]}}, download_budget_mb=0)
    site.run_once()
    user.move(spam(0), "Junk", "INBOX")
    user.move(ham(0), "INBOX", "Junk")
    site.run_once()
    assert (site.lesson(spam(0)), site.lesson(ham(0))) == (("ham", "rescued", None), ("spam", "reported", None))
    assert user.folder_of(spam(0)) == "INBOX"


def test_old_unread_mail_teaches_once_it_is_read(site):
    site.configure(settle_days=0, poll_seconds=0.1)
    site.user.deliver(ham(0))
    site.run_once()
    site.user.flag(ham(0), "INBOX", SEEN)
    while not site.lesson(ham(0)):
        site.run_once()
    assert site.lesson(ham(0)) == ("ham", "kept", None)


def test_another_users_mailbox_is_a_first_start(server, site):
    site.configure({"filter": {"block": ["*.example"]}})
    site.run_once()
    site.user = server.user()
    site.user.deliver(spam(0))
    site.configure({"filter": {"block": ["*.example"]}}, name=site.name)
    site.run_once()
    assert site.user.folder_of(spam(0)) == "INBOX"


def test_junk_is_found_by_name_or_made(site_on):
    with dovecot(special_folders=()) as server:
        for existing, configured, expected in (
            ("垃圾邮件", None, "垃圾邮件"),
            ("Mull", "mull", "Mull"),
            ("A", None, "Junk"),
        ):
            site = site_on(server)
            site.user.imap.create_folder(existing)
            site.configure({"filter": {"block": ["*.example"]}}, junk_folder=configured)
            site.run_once()
            site.user.deliver(spam(0))
            site.run_once()
            assert site.user.folder_of(spam(0)) == expected


def test_folders_may_have_any_name(site):
    names = ["a[b", "[x] y", "007", "12", "NIL", 'a"b', "a\\b", "{3}", "a (MESSAGES 9)", "R&D", "50%", "Büro/日本語"]
    for number, name in enumerate(names):
        site.user.imap.create_folder(name)
        site.user.deliver(ham(number), name, [SEEN])
    site.run_once()
    assert site.store.lessons.counts("default")[Label.HAM] == len(names)
    assert site.problem() == ""
