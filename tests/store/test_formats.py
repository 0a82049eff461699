"""Stores and backups that earlier releases wrote must go on working."""

import re
import sqlite3
from contextlib import closing

import psycopg
import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.errors import StoreError
from mailfilter.judge import Policy, Verdict
from mailfilter.store import migrations, open_store
from mailfilter.store.backup.exporting import carried_tables
from mailfilter.store.postgresql import Postgresql
from mailfilter.store.searching import Search
from mailfilter.store.sqlite import FILE_NAME
from mailfilter.store.sqlite.plain_database import Sqlite
from mailfilter.store.sqlite.repairing import damaged_files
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
    """With the order of the columns, by which a repair reads rows."""
    with opened(state_dir) as store:
        query = store.database.query
        columns = {
            "table": 'SELECT cid, name, type, "notnull", pk FROM pragma_table_info(?)',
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
    assert shape(state_dir) == shape(tmp_path / "new"), "a migration has changed since this sample was made"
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


@pytest.mark.parametrize("source", ["sql", "backup"])
@pytest.mark.parametrize("number", FORMATS)
def test_every_row_of_a_release_is_still_there(number, source, settings, state_dir, tmp_path, config_file, command):
    unpack(tmp_path / "old", number)
    config_file.write_text(f'[store]\nurl = "{settings.url}"\n')
    if source == "backup":
        command("import", FIXTURES / f"format-{number}.backup")
    elif settings.url:
        unpack_into_postgresql(settings.url, number)
    else:
        unpack(state_dir, number)
    old_tables = carried_tables(number)
    with opened(state_dir, settings.url) as store, closing(Sqlite(tmp_path / "old" / FILE_NAME)) as old:
        for name in old_tables.keys() & carried_tables().keys():
            kept = old_tables[name].types.keys() & carried_tables()[name].types.keys() - {"words"}
            select = f"SELECT {', '.join(kept)} FROM {name}"
            assert set(store.database.query(select)) == set(old.query(select)), name
        assert store.database.query("SELECT model FROM imap_accounts") == [("default",)]
        assert store.database.query("SELECT DISTINCT teacher FROM lessons") == [("home",)]


def test_what_format_1_kept_with_accents_is_found_without(settings, state_dir, config_file, command):
    config_file.write_text(f'[store]\nurl = "{settings.url}"\n')
    unpack_into_postgresql(settings.url, 1) if settings.url else unpack(state_dir, 1)
    with closing(Postgresql(settings.url) if settings.url else Sqlite(state_dir / FILE_NAME)) as old:
        for table in ("history", "lessons"):
            old.query(f"UPDATE {table} SET words = words || ' «crème»'")
    with opened(state_dir, settings.url) as store:
        assert store.history.search(Search("Crème")) == store.history.search(Search()) != []
        assert not store.database.query("SELECT 1 FROM lessons WHERE words NOT LIKE ?", ["% 'creme'"])


@pytest.mark.parametrize("number", FORMATS)
@pytest.mark.parametrize("table", ["lessons", "store_format"])
def test_a_damaged_store_of_any_format_is_repaired_and_not_migrated(number, table, state_dir, command):
    unpack(state_dir, number)
    with closing(Sqlite(state_dir / FILE_NAME)) as old:
        old.query("PRAGMA journal_mode = WAL")
        [(page, size)] = old.query(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size() WHERE name = ?", [table]
        )
    with (state_dir / FILE_NAME).open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(8))
    damaged = (state_dir / FILE_NAME).read_bytes()
    assert "damaged" in command("status", status=75)
    assert "Nothing was lost" in command("repair")
    assert [path.read_bytes() for path in damaged_files(state_dir)] == [damaged]
    check_contents(state_dir, command)


def test_a_migration_is_backed_up_first(state_dir, command):
    unpack(state_dir, 2)
    command("status")
    with closing(Sqlite(backup := state_dir / "backups/before-upgrade.db")) as old:
        assert old.query("SELECT * FROM store_format") == [(2,)]
    command("import", "--replace", backup)
    check_contents(state_dir, command)


def test_a_migration_in_postgresql_may_take_longer_than_a_statement(server):
    with closing(Postgresql(server.new_database(), patience=1)) as database:
        with database.altering():
            database.query("SELECT pg_sleep(1.2)")
        with pytest.raises(StoreError):
            database.query("SELECT pg_sleep(1.2)")


def test_held_lessons_become_questions_and_a_hold_off_a_new_first_start(state_dir, command):
    unpack(state_dir, 2)
    with closing(sqlite3.connect(state_dir / FILE_NAME)) as database, database:
        columns = "model, key, 'spam', 'reported', NULL, strftime('%s'), 'spamd', words, extract"
        good = "FROM lessons WHERE label = 'ham' AND model = 'default' AND taken_back IS NULL"
        [(before,)] = database.execute(f"SELECT count(*) {good}")
        database.execute(f"INSERT INTO held_lessons SELECT {columns} {good} LIMIT 12")
        database.execute("""REPLACE INTO imap_hold_offs SELECT account, '{"disputed": ["a"]}' FROM imap_folders""")
    assert "move 12 messages to Junk" in command("held")
    with opened(state_dir) as store:
        assert Engine(store, Policy()).load().spam.lessons[0] == before
        assert store.database.query("SELECT max(studied) FROM imap_folders") == [(0,)]
    command("held", "--drop")
    with opened(state_dir) as store:
        assert store.database.query(f"SELECT count(*) {good}") == [(before,)]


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
