"""An account's model and state follow its mailbox through any edit of the config."""

import json
import signal

import pytest

from mailfilter.login.oauth import token_path
from mailfilter.private_files import write_private
from mailfilter.store import migrations
from mailfilter.store.migrations import format_3
from tests.mailbag import ham, spam
from tests.servers.daemon import daemon, write_config
from tests.waiting import wait_for


@pytest.fixture
def configure(command, config_file):
    """Write these accounts, and return the model of each."""

    def write(*accounts):
        write_config(config_file, accounts)
        return {each["name"]: each["model"] for each in json.loads(command("status", "--json"))["accounts"]}

    return write


@pytest.fixture
def once(cli, config_file):
    return lambda: cli("--config", config_file, "run", "--once")


@pytest.fixture
def home(user, configure, once):
    """A mailbox in which the filter has junked spam(1000)."""
    user.seed(map(ham, range(30)))
    user.seed(map(spam, range(30)), "Junk")
    configure(user.account(name="home"))
    once()
    assert catches(user, once, 1000)
    return user


def catches(user, once, number):
    user.deliver(spam(number))
    once()
    return user.folder_of(spam(number)) == "Junk"


def has_learned_its_own_move(engine):
    return any("promo1000@" in words for (words,) in engine.store.database.query("SELECT words FROM lessons"))


@pytest.mark.parametrize("is_format_1", [False, True])
def test_accounts_come_and_go_and_each_keeps_its_model(server, home, configure, once, engine, is_format_1):
    if is_format_1:
        engine.store.database.query("UPDATE imap_accounts SET host = '', model = ''")
        migrations.run(engine.store.database, [format_3.MODELS_AND_TEACHERS])
    work = server.user()
    assert configure(work.account(name="work"), home.account(name="home")) == {"work": "work", "home": "default"}
    assert catches(home, once, 1001)
    assert configure(work.account(name="job")) == {"job": "work"}
    newcomer = server.user().account(name="work")
    assert configure(newcomer, work.account(name="job"))["work"] not in ("work", "default")


def test_a_renamed_account_keeps_its_moves_and_its_sign_in(home, configure, once, command, engine, state_dir):
    write_private(token_path(state_dir, "home"), b"tokens")
    configure(home.account(name="private", host="localhost"))
    once()
    assert not has_learned_its_own_move(engine)
    command("undo", "--since", "1h", "--account", "private")
    assert home.folder_of(spam(1000)) == "INBOX"
    assert [(path.stem, path.read_bytes()) for path in (state_dir / "tokens").iterdir()] == [("private", b"tokens")]
    query = engine.store.database.query
    for (table,) in query("SELECT name FROM sqlite_master WHERE type = 'table'"):
        assert not [row for row in query(f"SELECT * FROM {table}") if "home" in row], table


def test_names_are_swapped_under_a_running_daemon(server, home, configure, config_file, state_dir, engine):
    work = server.user()
    configure(home.account(name="home"), work.account(name="work"))
    with daemon(config_file, state_dir) as running:
        running.wait_until_watching(2)
        assert configure(home.account(name="work"), work.account(name="home")) == {"work": "default", "home": "work"}
        assert list(engine.store.history.totals()) == ["home"], "nothing is renamed under the daemon's hands"
        before = engine.store.history.totals()["home"]
        running.process.send_signal(signal.SIGHUP)
        running.wait_until_watching(4)
        home.deliver(spam(1001))
        wait_for(lambda: engine.store.history.totals() == {"work": {**before, "junked": 2}})
    assert not has_learned_its_own_move(engine)


def test_a_model_that_is_named_later_learns_from_the_mailbox(home, configure, once, engine):
    assert configure(home.account(name="home", model="fresh")) == {"home": "fresh"}
    assert catches(home, once, 1001)
    assert not has_learned_its_own_move(engine)


def test_another_login_to_the_same_mailbox_keeps_the_filters_moves(home, configure, once, command, engine):
    engine.store.database.query("UPDATE imap_accounts SET login = 'alias'")
    once()
    assert catches(home, once, 1001)
    assert not has_learned_its_own_move(engine)
    command("undo", "--since", "1h")
    assert home.folder_of(spam(1000)) == "INBOX"
