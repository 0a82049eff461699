"""Buttons, undo, moving house and purge, with the real daemon on a real Dovecot."""

import json
from contextlib import ExitStack

import pytest

from mailfilter.mail.extract import extract
from mailfilter.store.mailbox.requests import MoveRequests
from tests.mailbag import compose, ham, spam
from tests.servers.daemon import daemon, write_config
from tests.servers.dovecot import dovecot
from tests.servers.ports import free_port
from tests.waiting import wait_for
from tests.web.page import fetch


@pytest.fixture(scope="module")
def server():
    with dovecot() as running:
        yield running


@pytest.fixture
def user(server, config_file):
    user = server.user()
    user.seed(map(ham, range(40)))
    user.seed(map(spam, range(40)), "Junk")
    write_config(config_file, [user.account(name="home")])
    return user


@pytest.fixture
def watch(config_file, state_dir):
    with ExitStack() as stack:

        def start():
            running = stack.enter_context(daemon(config_file, state_dir))
            running.wait_until_watching()
            return running

        yield start


@pytest.fixture
def trail(command):
    """The actions in a message's history, lessons included."""
    return lambda message: sorted(
        json.loads(line)["action"] for line in command("history", "--json", extract(message).key[:12]).splitlines()
    )


@pytest.fixture
def once(cli, config_file):
    return lambda: cli("--config", config_file, "run", "--once")


def test_buttons_teach_and_move(user, config_file, watch, command, trail):
    port = free_port()
    user.imap.create_folder("Chöre")
    write_config(config_file, [user.account(name="home", sort_into=["Chöre"])], web={"listen": f"127.0.0.1:{port}"})
    watch()
    token = command("web-link").strip().partition("token=")[2]
    message = user.deliver(spam(1000))
    wait_for(lambda: trail(message) == ["junked"])
    for button, folder in [
        ({"label": "ham"}, "INBOX"),
        ({"label": "ham", "folder": "Chöre"}, "Chöre"),
        ({"label": "spam"}, "Junk"),
    ]:
        form = {"account": "home", "key": extract(message).key, **button}
        assert fetch(port, "/correct", form, Authorization=f"Bearer {token}").status == 303
        wait_for(lambda folder=folder: user.folder_of(message) == folder)
    assert trail(message) == ["junked", "learned", "refiled", "reported", "rescued"]
    status = json.loads(command("status", "--json"))
    assert (status["daemon_running"], status["attention"]) == (True, [])
    assert status["accounts"][0]["mail"].items() >= {"judged": 1, "junked": 1, "filed": 0, "corrected": 0}.items()


def test_undo_leaves_filed_mail_that_the_user_has_since_archived(site, command):
    for folder in ("Choir", "Archive"):
        site.user.imap.create_folder(folder)
    site.configure(sort_into=["Choir"])
    site.config_path.write_text(site.config_path.read_text() + '[[rule]]\nfolder = "Choir"\nsubject = "Rehearsal"\n')
    site.seed().run_once()
    message = site.user.deliver(ham(1000, subject="Rehearsal"))
    site.run_once()
    site.user.move(message, "Choir", "Archive")
    assert "you have placed it since" in command("undo", "--since", "1h", status=1)
    assert site.user.folder_of(message) == "Archive"
    assert "Nothing needs attention" in command("status")


def test_undo_goes_through_a_running_daemon_which_then_leaves_the_mail_alone(user, watch, command, trail):
    watch()
    junked = [user.deliver(spam(number)) for number in (1000, 1001)]
    wait_for(lambda: all(trail(message) == ["junked"] for message in junked))
    command("undo", "--since", "1h")
    assert list(map(user.folder_of, junked)) == ["INBOX", "INBOX"]
    later = user.deliver(spam(1002))
    wait_for(lambda: user.folder_of(later) == "Junk")
    assert [(user.folder_of(message), trail(message)) for message in junked] == [("INBOX", ["junked", "restored"])] * 2


def test_undo_logs_in_by_itself_and_removes_a_tag(user, config_file, once, command):
    write_config(config_file, [user.account(name="home", spam_action="tag")])
    once()
    message = user.deliver(spam(1000))
    once()
    assert user.flags_of(message) == {"$Junk"}
    command("undo", extract(message).key)
    once()
    assert "$Junk" not in user.flags_of(message)


def test_undo_keeps_its_moves_queued_while_the_server_is_away(user, config_file, once, command, engine):
    once()
    message = user.deliver(spam(1000))
    once()
    write_config(config_file, [user.account(name="home", port=free_port())])
    assert "stay queued" in command("undo", "--since", "1h", status=1)
    write_config(config_file, [user.account(name="home")])
    once()
    assert (user.folder_of(message), MoveRequests(engine.store.database).counts()) == ("INBOX", {})


def test_a_lesson_that_is_taken_back_stays_so(user, config_file, once, command, trail):
    write_config(config_file, [user.account(name="home", settle_days=0)])
    once()
    user.move(ham(1), "INBOX", "Junk")
    once()
    assert "For 1 of them" in command("undo", "--lessons", extract(ham(1)).key)
    once()
    assert "learned good mail" in command("history", extract(ham(1)).key[:12])


def test_another_machine_goes_on_from_a_backup_of_a_running_daemon(user, watch, command, cli, config_file, tmp_path):
    running = watch()
    rescued = user.deliver(spam(1000))
    wait_for(lambda: user.folder_of(rescued) == "Junk")
    user.move(rescued, "Junk", "INBOX")
    wait_for(lambda: "rescued" in command("history"))
    command("export", tmp_path / "backup")
    assert running.stop() == 0
    meanwhile = user.deliver(spam(1001))
    elsewhere = ["--config", config_file, "--state-dir", tmp_path / "elsewhere"]
    cli(*elsewhere, "import", tmp_path / "backup")
    cli(*elsewhere, "run", "--once")
    assert (user.folder_of(rescued), user.folder_of(meanwhile)) == ("INBOX", "Junk")


@pytest.mark.parametrize("is_shared", [False, True])
def test_purge_leaves_no_row_of_the_account(server, user, config_file, once, command, engine, is_shared):
    user.seed([compose("To a friend", sender=user.name, to="friend@example.net")], "Sent")
    others = [server.user().account(name="work", model="default")] if is_shared else []
    write_config(config_file, [user.account(name="home", model="default"), *others])
    once()
    user.deliver(spam(1000))
    once()
    command("purge", "home", "--yes")
    query = engine.store.database.query
    for (table,) in query("SELECT name FROM sqlite_master WHERE type = 'table'"):
        assert not [row for row in query(f"SELECT * FROM {table}") if "home" in row], table
    assert query("SELECT count(*) FROM lessons") == [(0,)]
    assert len(user.messages("INBOX")) == 40
