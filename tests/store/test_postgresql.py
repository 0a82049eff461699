"""What only PostgreSQL can do: go away, come back, and be reached by a URL."""

import time

import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.errors import StoreError
from mailfilter.store.postgresql import Postgresql, _connection_parameters
from tests.servers.postgresql import link
from tests.waiting import wait_for


@pytest.fixture
def url(server):
    return server.new_database()


@pytest.fixture
def database(url, closes):
    database = closes(Postgresql(url))
    database.query("CREATE TABLE things (word TEXT UNIQUE)")
    return database


def answers(database):
    try:
        return database.query("SELECT 1") == [(1,)]
    except StoreError:
        return False


def test_a_restart_between_statements_goes_unnoticed(server, database):
    server.stop()
    server.start()
    assert database.query("SELECT count(*) FROM things") == [(0,)]


def test_a_transaction_does_not_carry_on_after_a_restart(server, database):
    with pytest.raises(StoreError), database.transaction():
        database.query("INSERT INTO things VALUES ('before')")
        server.stop("immediate")
        server.start()
        database.query("INSERT INTO things VALUES ('after')")
    assert database.query("SELECT * FROM things") == []


def test_a_transaction_that_swallowed_an_error_does_not_pretend_to_commit(database):
    with pytest.raises(StoreError, match="rolled back"), database.transaction():
        with pytest.raises(StoreError) as refusal:
            database.query("INSERT INTO things VALUES (?), (?)", ["private"] * 2)
        assert "private" not in str(refusal.value)


def test_a_cut_link_holds_no_caller_for_long(server, url, closes):
    with link(server, url) as way:
        database = closes(Postgresql(f"{way.url}&connect_timeout=2", patience=1))
        way.is_cut = True
        with pytest.raises(StoreError, match="no answer in 1 s"):
            database.query("SELECT 1")
        started = time.monotonic()
        assert not any(answers(database) for _ in range(20))
        assert time.monotonic() - started < 20, "each caller waited for a connection of its own"
        way.is_cut = False
        wait_for(lambda: answers(database))


def test_a_slow_statement_fails_and_the_next_works(url, closes):
    database = closes(Postgresql(url, patience=1))
    with pytest.raises(StoreError):
        database.query("SELECT pg_sleep(60)")
    assert answers(database)


def test_a_database_that_cannot_hold_all_text_is_refused(server):
    with pytest.raises(StoreError, match="createdb -E UTF8"):
        Postgresql(server.new_database("ENCODING LATIN1 TEMPLATE template0"))


@pytest.mark.parametrize(
    ("url", "status", "complaint"),
    [
        ("postgresql://me:hunter2@/mail?host={nowhere}", 75, "cannot use the PostgreSQL store"),
        ("postgresql:///mail?host={nowhere}&password=hunter2", 75, "cannot use the PostgreSQL store"),
        ("postgresql://me:hunter2%zz@/mail?host={nowhere}", 78, "write % as %25"),
        ("postgresql:///mail?host={nowhere}&password=a&hunter2", 78, "not a valid PostgreSQL URL"),
        ("postgresql://me:a@hunter2@/mail?host={nowhere}", 78, "%40"),
        ("postgresql://me:hunter2/a@/mail?host={nowhere}", 78, "%2F"),
        ("mysql://me:hunter2@localhost/mail", 78, "url must look like"),
    ],
)
def test_a_bad_url_shows_no_password_and_makes_no_local_store(cli, tmp_path, state_dir, url, status, complaint):
    config = tmp_path / "config.toml"
    config.write_text(f'[store]\nurl = "{url.format(nowhere=tmp_path)}"\n')
    said = cli("--config", config, "forget", "-", stdin=b"Subject: a\n\nb\n", status=status).stderr.decode()
    assert complaint in said
    assert "hunter2" not in said
    assert not list(state_dir.glob("*.db"))


def test_settings_do_not_show_the_url():
    assert "hunter2" not in repr(StoreSettings(url="postgresql://me:hunter2@localhost/mail"))


@pytest.mark.parametrize(
    ("url", "mode"),
    [
        ("postgresql://db.example.org/mail", "verify-full"),
        ("postgresql://localhost,db.example.org/mail", "verify-full"),
        ("postgresql://db.example.org/mail?sslmode=disable", "disable"),
        ("postgresql://127.0.0.1/mail", None),
        ("postgresql:///mail", None),
    ],
)
def test_another_machine_must_prove_who_it_is(url, mode):
    assert _connection_parameters(url).get("sslmode") == mode


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_a_pooler_that_shares_sessions_is_refused(server, mode):
    with server.pooler(mode) as url, pytest.raises(StoreError, match="set its pool_mode to session"):
        Postgresql(url)


def test_a_pooler_in_session_mode_is_used(server, closes):
    with server.pooler("session") as url:
        assert answers(closes(Postgresql(url)))


def test_a_read_only_server_is_named(database):
    assert database.why_unwritable() == ""
    database.query("SET default_transaction_read_only = on")
    assert "read-only" in database.why_unwritable()
