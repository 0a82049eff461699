"""What `init-server` plans, at work on real Postfix and Dovecot. tests/vm runs the command itself, under systemd."""

import re
import time
from contextlib import ExitStack

import pytest

from mailfilter.cli.commands.init_server import plan
from mailfilter.cli.server import changes, trial_delivery
from mailfilter.cli.server.changes import Place
from mailfilter.cli.server.dovecot_setup import Dovecot
from mailfilter.config import Config, load_config
from mailfilter.errors import MailfilterError
from mailfilter.mail.extract import extract
from mailfilter.store.layer_names import layer_name
from tests.mailbag import compose, ham, seminar, spam
from tests.mta.mail_server import DOVECOT, MailServer, as_the_only_servers, mail_store
from tests.mta.tags import status_of
from tests.servers.dovecot import SEEN, by_version, dovecot
from tests.waiting import wait_for

ODD_TRASH = "namespace inbox {\n  mailbox Skip {\n    auto = create\n    special_use = \\Trash\n  }\n}\n"


@pytest.fixture
def unfiltered(config_file, state_dir):
    with ExitStack() as running:
        yield MailServer(running, running.enter_context(mail_store(ODD_TRASH)), config_file, state_dir)


@pytest.fixture
def server(unfiltered, command):
    """A site whose users have sorted their own mail."""
    store = unfiltered.store
    unfiltered.users = [unfiltered.user, store.user(), store.user()]
    for place, user in enumerate(unfiltered.users):
        user.seed(map(ham, range(place * 15, place * 15 + 15)))
        user.seed(map(spam, range(place * 15, place * 15 + 15)), "Junk")
    unfiltered.init_server()
    command("train", "--mailboxes", unfiltered.plan.mailboxes)
    earlier = len(store.log())
    yield unfiltered
    print(unfiltered.postfix.log(), unfiltered.daemon.log())
    assert not re.search("(imap|lmtp).*Error", store.log()[earlier:])


def deliver(server, message, users=None):
    """The folder and the copy of each user."""
    server.wait_for_drags()
    time.sleep(1)  # The promise: every process uses a lesson within a second.
    users = users or server.users
    server.send(message, [user.name for user in users])
    return zip(*(server.arrival(message, user) for user in users), strict=True)


def offer(number):
    """Reads like spam, and yet someone wants it."""
    return spam(2000, sender="offers@casino.example", message_id=f"<{number}@casino.example>")


def test_a_week_on_the_server(server, command):
    alice, bob, carol = server.users
    assert next(deliver(server, ham(1000))) == ("INBOX",) * 3

    folders, copies = deliver(server, seminar(1000))
    assert folders == ("INBOX",) * 3
    alice.move(copies[0], "INBOX", "Junk")
    folders, copies = deliver(server, offer(1))
    assert folders == ("Junk",) * 3
    bob.move(copies[1], "Junk", "INBOX")
    carol.imap.create_folder("Éléments supprimés")  # Outlook names Trash in the user's language.
    carol.move(copies[2], "Junk", "Éléments supprimés")

    assert next(deliver(server, seminar(1001))) == ("Junk", "INBOX", "INBOX")
    assert next(deliver(server, offer(2))) == ("Junk", "INBOX", "Junk")

    letter = compose("Your talk", "Thank you for coming.", carol.name, to="speaker@example.net")
    server.send(letter, ["speaker@example.net"], carol.name, login=carol.name, port=server.submission_port)
    wait_for(lambda: "learned sent" in command("history", "--for", carol.name))
    _, copies = deliver(server, ham(1001, sender="speaker@example.net"))
    assert ["reason=correspondent" in status_of(copy) for copy in copies] == [False, False, True]

    assert "All is well" in command("check")
    assert "Nothing needs attention" in command("status")


def test_drags_wait_for_the_daemon_and_only_those_that_keep_mail_are_rescues(server, engine):
    user = server.user
    for name in "Rubbish", "Receipts":
        user.imap.create_folder(name)
    ways = [("INBOX", False), ("Receipts", True), ("Rubbish", False), ("Skip", True), ("Trash", True), ("Sent", True)]
    time.sleep(1)  # The promise: every process uses a lesson within a second.
    junked = [server.deliver(spam(1000 + number))[1] for number in range(len(ways))]
    server.daemon.kill()
    for message, (folder, is_read) in zip(junked, ways, strict=True):
        user.flag(message, "Junk", SEEN if is_read else "\\Draft")
        user.move(message, "Junk", folder)
    server.start_daemon()
    server.wait_for_drags()
    keys = [extract(message).key for message in junked]
    lessons = engine.store.lessons.find(layer_name("default", user.name), keys)
    assert [key in lessons for key in keys] == [True] * 2 + [False] * 4
    assert {lesson.origin.removeprefix("doubted-") for lesson in lessons.values()} == {"rescued"}


def test_spam_is_filed_before_a_users_own_script_sees_it(server):
    script = server.user.maildir / ".dovecot.sieve"
    script.write_text('require "fileinto"; fileinto "Sent";')
    time.sleep(1)  # The promise: every process uses a lesson within a second.
    assert [server.deliver(make(1000))[0] for make in (ham, spam)] == ["Sent", "Junk"]


def test_in_shadow_no_field_files_mail(unfiltered, trained):
    unfiltered.init_server(shadow=True)
    folder, text = unfiltered.deliver(b"X-Spam-Flag: YES\r\nX-Mailfilter-Folder: Sent\r\n" + spam(1000))
    assert folder == "INBOX" and b"X-Mailfilter-Shadow: Yes" in text


def test_the_test_message_comes_back_and_no_user_sees_it(unfiltered, config_file, state_dir, monkeypatch):
    def by_smtp(*command, stdin=""):
        """sendmail would hand it to this machine's own Postfix."""
        return unfiltered.send(stdin.replace("\n", "\r\n").encode(), sender="") if stdin else call(*command)

    call = trial_delivery.call
    monkeypatch.setattr(trial_delivery, "call", by_smtp)
    unfiltered.user.seed([], "Receipts")  # A user is found by their Maildir, where Dovecot cannot list them.
    going_round = unfiltered.init_server()
    with unfiltered.as_the_only_one():
        assert unfiltered.user.name in trial_delivery.send_test_message(load_config(config_file), state_dir, None)
        unfiltered.paste(going_round)
        unfiltered.postfix.reload()
        with pytest.raises(MailfilterError, match="goes round mailfilter"):
            trial_delivery.send_test_message(load_config(config_file), state_dir, None)
    assert unfiltered.user.messages("INBOX") == []


def test_a_second_run_changes_only_what_is_out_of_date(unfiltered, config_file):
    unfiltered.init_server()
    unfiltered.paste("postconf smtpd_milters=inet:127.0.0.1:8891")
    with unfiltered.as_the_only_one():
        settings = plan(load_config(config_file)).settings
    assert {place: value for place, value in settings.items() if place.kind != "folder"} == {
        Place("main.cf", "mailfilter_general_milters"): "inet:127.0.0.1:8891"
    }


@pytest.mark.parametrize(
    ("settings", "transport"),
    [
        ("virtual_transport=dovecot", "virtual_transport"),
        ("virtual_transport=virtual", "virtual_transport"),
        ("virtual_transport=virtual mailbox_transport=lmtp:inet:localhost:24", "mailbox_transport"),
        ("virtual_transport=virtual virtual_mailbox_domains=", "mailbox_transport"),
        ("virtual_transport=virtual virtual_mailbox_domains= mailbox_command=procmail", None),
        ("virtual_transport=lmtp:inet:dovecot.example.org:24", None),
    ],
)
def test_it_finds_the_transport_or_refuses(unfiltered, settings, transport):
    unfiltered.paste(f"postconf {settings}")
    with unfiltered.as_the_only_one():
        if transport:
            assert [name for _, name in plan(Config()).settings if name.endswith("_transport")] == [transport]
        else:
            with pytest.raises(MailfilterError, match="not this machine's Dovecot"):
                plan(Config())


def test_it_uses_the_sites_own_junk_folder_and_leaves_its_settings_as_they_were(tmp_path):
    own = "namespace inbox {\n  prefix = INBOX/\n  mailbox Quarantine {\n    special_use = \\Junk\n  }\n}\n"
    own += by_version("plugin {\n  sieve_before = /a.sieve\n  sieve_plugins = sieve_imapsieve\n}", "")
    with dovecot(DOVECOT + own, special_folders=()) as store, as_the_only_servers(store):
        text, wanted = store.config.read_text(), Dovecot().changes(tmp_path, "mail")
        written = "".join(wanted.values())
        assert 'fileinto :create "INBOX/Quarantine"' in written
        assert by_version("sieve_before2 =", "sieve_script mailfilter-spam") in written
        include = Place("include", str(store.config))
        for value in wanted[include], None:
            changes.write(include, value)
            assert changes.read(include) == value
        assert store.config.read_text() == text
