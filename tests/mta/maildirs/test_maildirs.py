import errno
import mailbox
import os
from pathlib import Path

import pytest

from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.mta.maildirs.patterns import expand
from mailfilter.store.layer_names import layer_name
from mailfilter.teach.erasure import forget
from tests.mailbag import ham, spam
from tests.waiting import wait_for

CONFIG = '[transit]\nspam_maildirs = ["Junk"]\nham_maildirs = ["Archive"]'
BY_USER = '[transit]\nspam_maildirs = ["vmail/{domain}/{user}/.Junk"]'
TAGGED = b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=1.0000 verdict=spam\r\n"


@pytest.fixture
def junk(tmp_path):
    return mailbox.Maildir(tmp_path / "Junk")


@pytest.fixture
def label_of(trained):
    def look_up(message):
        key = extract(message).key
        found = trained.store.database.query("SELECT label FROM lessons WHERE key = ? AND label IS NOT NULL", [key])
        return found[-1][0] if found else None

    return look_up


def test_arrivals_are_learned_and_a_move_changes_the_lesson(serve, junk, label_of, tmp_path):
    name = junk.add(ham(1000))
    serve(CONFIG)
    wait_for(lambda: label_of(ham(1000)) == Label.SPAM)
    mailbox.Maildir(tmp_path / "Archive").add(junk.get_bytes(name))  # It need not exist at the start.
    junk.remove(name)
    wait_for(lambda: label_of(ham(1000)) == Label.HAM)


def test_a_run_of_spam_is_mixed_in_at_once(serve, junk, trained):
    for number in range(1000, 1060):
        junk.add(spam(number))
    serve(CONFIG)
    wait_for(lambda: trained.store.lessons.extent("default").horizon)
    assert "ham" in [lesson.label for lesson in trained.store.lessons.latest("default", 10)]


def test_our_own_verdicts_and_links_teach_nothing(serve, junk, label_of, tmp_path):
    junk.add(TAGGED + spam(1000))
    (tmp_path / "private").write_bytes(spam(1001))
    (tmp_path / "Junk/cur/link").symlink_to(tmp_path / "private")
    junk.add(spam(1002))
    serve(CONFIG)
    wait_for(lambda: label_of(spam(1002)))
    assert (label_of(spam(1000)), label_of(spam(1001))) == (None, None)


def test_a_restart_does_not_teach_again_what_was_forgotten(serve, junk, label_of, trained):
    junk.add(spam(1000))
    first = serve(CONFIG)
    wait_for(lambda: label_of(spam(1000)))
    first.close()
    forget(trained, [extract(spam(1000)).key])
    junk.add(spam(1001))
    serve(CONFIG)
    wait_for(lambda: label_of(spam(1001)))
    assert label_of(spam(1000)) is None


def mailbox_of(tmp_path, user, *folders):
    """The inbox and these folders, as Dovecot lays them out."""
    (tmp_path / "vmail/example.org").mkdir(parents=True, exist_ok=True)
    inbox = mailbox.Maildir(tmp_path / "vmail/example.org" / user)
    return inbox, *map(inbox.add_folder, folders)


def move(name, source, target, is_read):
    """Under a new name, as by a client that uploads the message again."""
    moved = target.add(source.get_bytes(name))
    if is_read:
        Path(target._path, "new", moved).rename(Path(target._path, "cur", f"{moved}:2,S"))
    source.remove(name)
    return moved


@pytest.fixture
def seen(trained):
    """Waits until the daemon keeps track of a message in a folder."""
    sql = "SELECT 1 FROM maildir_files WHERE key = ? AND maildir LIKE ?"
    return lambda message, folder: wait_for(
        lambda: trained.store.database.query(sql, [extract(message).key, f"%.{folder}"])
    )


@pytest.mark.parametrize(
    ("way", "origin"),
    [
        (["INBOX"], "rescued"),
        (["Lists.Choir"], "rescued"),
        (["Trash", "INBOX"], "rescued"),
        (["Trash"], None),
        (["Gel&APY-schte Elemente"], None),
        (["Drafts"], None),
        (["Rubbish"], None),
    ],
)
@pytest.mark.parametrize("is_down", [False, True])
def test_where_mail_goes_from_junk(serve, tmp_path, trained, seen, way, origin, is_down):
    names = "Junk", "Trash", "Lists.Choir", "Drafts", "Gel&APY-schte Elemente", "Rubbish"
    folders = dict(zip(["INBOX", *names], mailbox_of(tmp_path, "alice", *names), strict=True))
    place, name = "Junk", folders["Junk"].add(TAGGED + ham(1000))
    running = serve(BY_USER)
    for step in way:
        seen(ham(1000), place)
        if is_down:
            running.close()
        place, name = step, move(name, folders[place], folders[step], is_read=step == "Lists.Choir")
        running = serve(BY_USER) if is_down else running
    folders["Junk"].add(spam(1000))
    seen(spam(1000), "Junk")
    wait_for(lambda: len(trained.store.database.query("SELECT 1 FROM maildir_files WHERE maildir LIKE '%.Junk'")) == 1)
    sql = "SELECT origin, model FROM lessons WHERE key = ? AND label = 'ham' AND teacher = 'alice@example.org'"
    expected = [(origin, layer_name("default", "alice@example.org"))] if origin else []
    wait_for(lambda: sorted(set(trained.store.database.query(sql, [extract(ham(1000)).key]))) == expected)


@pytest.mark.parametrize(
    ("pattern", "users"),
    [
        ("vmail/{domain}/{user}/.Junk", ["alice@example.org", "bob@example.org"]),
        ("vmail/*/{user}/.Junk", ["alice", "bob"]),
        ("vmail/{domain}/a*/.Junk", []),
        ("vmail/example.org/*/.Junk", ["", ""]),
    ],
)
def test_patterns_name_the_user(tmp_path, pattern, users):
    for name in "Alice", "bob":
        mailbox_of(tmp_path, name)
    (tmp_path / "vmail/example.org/.hidden").mkdir()
    found, faults = expand(tmp_path / pattern)
    assert ([each.user for each in found], faults) == (users, [])


@pytest.mark.parametrize("closed", ["vmail", "vmail/example.org", "vmail/example.org/alice"])
def test_feedback_that_cannot_be_read_is_a_problem(serve, tmp_path, trained, command, monkeypatch, closed):
    def guarded(function):
        """Root may read anything."""

        def call(path, *arguments, **keywords):
            if f"{path}/".startswith(f"{tmp_path / closed}/") and not is_open:
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return function(path, *arguments, **keywords)

        return call

    mailbox_of(tmp_path, "alice", "Junk")
    is_open = False
    monkeypatch.setattr("mailfilter.mta.maildirs.feedback.RETRY_SECONDS", 0.1)
    for name in "stat", "scandir":
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    serve(BY_USER)
    assert "Permission denied" in wait_for(trained.store.problems.all)[0]
    assert f"FAILED  Maildirs: cannot read {tmp_path / closed}" in command("check", status=1)
    is_open = True
    wait_for(lambda: not trained.store.problems.all())


@pytest.mark.parametrize("path", ["vmial/{domain}/{user}/.Junk", "vmial/alice/.Junk"])
def test_a_mistyped_path_fails_the_check(config_file, command, path):
    config_file.write_text(f'[transit]\nspam_maildirs = ["{path}"]')
    assert "No such file or directory" in command("check", status=1)


def test_one_command_teaches_a_site_from_its_mailboxes(tmp_path, engine, command):
    def add(folder, message, flags=""):
        name = folder.add(message)
        Path(folder._path, "new", name).rename(Path(folder._path, "cur", f"{name}:2,{flags}"))

    for first, user in (0, "alice"), (100, "bob"):
        inbox, junk, kept, trash, sent = mailbox_of(tmp_path, user, "Spam", "Lists.Choir", "Trash", "Sent")
        for number in range(first, first + 15):
            add(inbox if number % 2 else kept, ham(number), "S")
            add(junk, spam(number))
        for number in range(first + 60, first + 63):
            add(inbox, spam(number), "S")  # Opened.
        add(inbox, spam(first + 50))  # Unread.
        add(inbox, spam(first + 51), "ST")  # Deleted.
        add(trash, spam(first + 52), "S")
        add(junk, TAGGED + ham(first + 53))
        add(sent, ham(first + 54, to=f"friend.of.{user}@example.net"), "S")
    printed = command("train", "--mailboxes", tmp_path / "vmail/{domain}/{user}")
    assert "2 sent and 30 spam" in printed
    opened = [extract(spam(first + 60 + each)).key for first in (0, 100) for each in range(3)]
    assert not engine.store.lessons.find("default", opened)
    assert [engine.judge(make(1000)).verdict for make in (ham, spam)] == ["ham", "spam"]
    from_friend = ham(1000, sender="friend.of.bob@example.net")
    judged = engine.judge_for(from_friend, [layer_name("default", f"{user}@example.org") for user in ("alice", "bob")])
    assert [each.reason for each in judged] == ["score", "correspondent"]
    assert "matches no Maildir" in command("train", "--mailboxes", tmp_path / "vmail/{user}", status=65)
    assert "~{user}" in command("train", "--mailboxes", "~{user}/Maildir", status=65)
