"""Stores and backups that earlier releases wrote must go on working."""

import re
import sqlite3
from contextlib import closing

import psycopg
import pytest

from mailfilter.config.store import StoreSettings
from mailfilter.engine import Engine
from mailfilter.errors import StoreError
from mailfilter.judge import Policy, Verdict
from mailfilter.store import migrations, open_store
from mailfilter.store.postgresql import Postgresql
from mailfilter.store.sqlite import FILE_NAME
from tests.mailbag import ham, spam
from tests.store.store_fixture import FIXTURES

FORMATS = sorted(int(path.stem.removeprefix("format-")) for path in FIXTURES.glob("*.sql"))


def unpack(state_dir, number):
    state_dir.mkdir()
    with closing(sqlite3.connect(state_dir / FILE_NAME)) as database:
        database.executescript((FIXTURES / f"format-{number}.sql").read_text("utf-8"))


def unpack_into_postgresql(url, number):
    """The two kinds of store differ only in these types, and in how bytes are written."""
    script = (FIXTURES / f"format-{number}.sql").read_text("utf-8")
    script = script.replace(" BLOB", " {blob}").replace(" id INTEGER PRIMARY KEY", " id {serial_key}")
    script = re.sub(r"\{(blob|serial_key)\}", lambda found: Postgresql.types[found[1]], script)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(re.sub(r",X'", r",'\\x", script))


def opened(state_dir, url=""):
    return closing(open_store(state_dir, StoreSettings(url=url)))


def shape(state_dir):
    with opened(state_dir) as store:
        query = store.database.query
        columns = {
            "table": 'SELECT name, type, "notnull", pk FROM pragma_table_info(?)',
            "index": "SELECT seqno, name FROM pragma_index_info(?)",
        }
        return {name: set(query(columns[kind], [name])) for kind, name in query("SELECT type, name FROM sqlite_master")}


def shape_in_postgresql(state_dir, url):
    with opened(state_dir, url) as store:
        columns = "table_name, column_name, data_type, is_nullable FROM information_schema.columns WHERE table_schema"
        indexes = "indexname, split_part(indexdef, ' USING ', 2) FROM pg_indexes WHERE schemaname"
        return [set(store.database.query(f"SELECT {each} = current_schema()")) for each in (columns, indexes)]


def check_contents(state_dir, command, url=""):
    with opened(state_dir, url) as store:
        engine = Engine(store, Policy())
        assert [engine.judge(make(2000)).verdict for make in (ham, spam)] == [Verdict.HAM, Verdict.SPAM]
        assert store.database.query("SELECT count(*) FROM imap_places") != [(0,)]
    assert "clues: " in command("history", "--action", "junked", "--clues")


@pytest.mark.parametrize("number", FORMATS)
def test_a_stored_store_is_brought_up_to_date(number, state_dir, tmp_path, command):
    unpack(state_dir, number)
    assert shape(state_dir) == shape(tmp_path / "new"), "a table has changed without a migration"
    check_contents(state_dir, command)


@pytest.mark.parametrize("number", FORMATS)
def test_a_stored_store_is_brought_up_to_date_in_postgresql(number, server, state_dir, config_file, command):
    unpack_into_postgresql(url := server.new_database(), number)
    config_file.write_text(f'[store]\nurl = "{url}"\n')
    assert shape_in_postgresql(state_dir, url) == shape_in_postgresql(state_dir, server.new_database())
    check_contents(state_dir, command, url)


@pytest.mark.parametrize("number", FORMATS)
def test_a_stored_backup_is_imported(number, settings, state_dir, config_file, command):
    config_file.write_text(f'[store]\nurl = "{settings.url}"\n')
    command("import", FIXTURES / f"format-{number}.backup")
    check_contents(state_dir, command, settings.url)


def test_a_migration_runs_once_and_whole_and_older_releases_then_refuse_the_store(state_dir, command, monkeypatch):
    unpack(state_dir, 1)
    before, adding = shape(state_dir), "ALTER TABLE health ADD COLUMN more {blob}"
    with monkeypatch.context() as next_release:
        next_release.setattr(migrations, "FORMATS", [*migrations.FORMATS, [adding, "a mistake"]])
        with pytest.raises(StoreError):
            shape(state_dir)
    assert shape(state_dir) == before
    with monkeypatch.context() as next_release:
        next_release.setattr(migrations, "FORMATS", [*migrations.FORMATS, [adding]])
        assert shape(state_dir)["health"] > before["health"]
        check_contents(state_dir, command)
    for name in ("status", "history"):
        assert "upgrade mailfilter" in command(name, status=75)
