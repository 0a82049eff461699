import io
import random
import stat

import pytest
import zstandard

from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.errors import InputError
from mailfilter.judge import Policy
from mailfilter.mail.extract import extract
from mailfilter.store import open_store
from mailfilter.store.backup.exporting import carried_tables, pages, write_backup
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests
from mailfilter.teach.door import record
from mailfilter.teach.erasure import forget
from tests.mailbag import first_lessons, ham, spam
from tests.records import account, decision, lesson
from tests.store.backups import backup_of, restore


def judgements(engine):
    engine.refresh()
    judged = [engine.judge(make(number)) for number in range(1000, 1010) for make in (ham, spam)]
    return [(each.log_odds, each.verdict, each.folder) for each in judged]


def contents(store):
    return {
        name: [row for page in pages(store.database, table) for row in page] for name, table in carried_tables().items()
    }


@pytest.fixture
def source(tmp_path, closes):
    """A SQLite install with a past: a snapshot, then lessons that were changed and taken back."""
    engine = Engine(closes(open_store(tmp_path / "source", StoreSettings())), Policy())
    record(engine, first_lessons(60))
    forget(engine, [extract(spam(3)).key])
    record(engine, [lesson(ham(number), "ham", "filed", "Chöre") for number in range(0, 60, 7)] + [lesson(ham(1))])
    record(engine, first_lessons(2), "other")
    engine.store.history.record([decision(1, subject='"\\\n 发票'), decision(2, "passed", extract=None, score=None)])
    MoveRequests(engine.store.database).ask([MoveRequest("home", decision(1).key, "INBOX")])
    return engine


@pytest.fixture
def backup(source, tmp_path, config_file, settings):
    config_file.write_text(f'[store]\nurl = "{settings.url}"\n{account("home")}')
    (tmp_path / "backup").write_bytes(backup_of(source.store))
    return tmp_path / "backup"


def test_carries_an_install_there_and_back_with_equal_scores(source, backup, engine, command, tmp_path, closes):
    assert "Imported what 123 messages taught" in command("import", backup)
    assert judgements(engine) == judgements(source)
    assert "Exported what 123 messages taught, and 2 decisions" in command("export", tmp_path / "again")
    assert stat.S_IMODE((tmp_path / "again").stat().st_mode) == 0o600
    back = Engine(closes(open_store(tmp_path / "back", StoreSettings())), Policy())
    restore(back.store, (tmp_path / "again").read_bytes())
    assert judgements(back) == judgements(source)
    assert contents(back.store) == contents(source.store)


def test_an_import_into_a_used_store_needs_replace_and_reaches_a_running_daemon(source, backup, engine, command):
    record(engine, [lesson(ham(number)) for number in range(200)])
    engine.store.history.record([decision(7)])
    assert engine.store.claims.acquire("home")
    before = judgements(engine), contents(engine.store)
    assert "add --replace" in command("import", backup, status=2)
    assert (judgements(engine), contents(engine.store)) == before
    assert "keeps its own IMAP state and history" in command("import", backup, "--replace")
    assert judgements(engine) == judgements(source)
    assert contents(engine.store)["history"] == before[1]["history"]
    record(engine, [lesson(ham(1000))])
    assert judgements(engine) != judgements(source)


def test_replace_restores_history_and_imap_state_too_when_no_daemon_runs(source, backup, store, command):
    store.history.record([decision(7)])
    MoveRequests(store.database).ask([MoveRequest("home", decision(7).key, "INBOX")])
    command("import", backup, "--replace")
    assert contents(store) == contents(source.store)


def test_an_export_shows_one_moment_while_others_write(store, another_store):
    store.lessons.add("default", [lesson(spam(1))])
    writer, before = another_store(), contents(store)

    def write_meanwhile(rows):
        writer.lessons.add("default", [lesson(spam(2))])
        writer.history.record([decision(2)])

    file = io.BytesIO()
    write_backup(store.database, file, write_meanwhile)
    assert contents(store) != before
    restore(store, file.getvalue())
    assert [contents(store)[name] for name in ("lessons", "history")] == [before["lessons"], []]


def test_a_damaged_backup_changes_nothing(backup, store):
    store.lessons.add("default", [lesson(spam(1))])
    before, whole, chance = contents(store), backup.read_bytes(), random.Random(1)
    text = zstandard.ZstdDecompressor().stream_reader(whole).read()
    lines = text.splitlines(keepends=True)
    damaged = [b"", b"From someone\n", text, *(whole[: chance.randrange(len(whole))] for _ in range(5))]
    for place in chance.sample(range(len(lines)), 8):
        damaged.append(zstandard.compress(b"".join(lines[:place] + lines[place + 1 :])))
        damaged.append(zstandard.compress(b"".join([*lines[:place], b"[null]\n", *lines[place:]])))
    damaged.append(zstandard.compress(text.replace(b'"name":"history"', b'"name":"web_tokens"')))
    damaged.append(zstandard.compress(text.replace(b'"sender"', b'"sender) --"')))
    for each in damaged:
        with pytest.raises(InputError):
            restore(store, each)
    assert contents(store) == before


def test_a_backup_from_a_newer_release_is_refused(backup, command):
    text = zstandard.ZstdDecompressor().stream_reader(backup.read_bytes()).read()
    backup.write_bytes(zstandard.compress(text.replace(b'"format":', b'"format":9', 1)))
    assert "upgrade mailfilter" in command("import", backup, status=65)


def test_backups_pass_through_pipes(backup, cli, config_file):
    cli("--config", config_file, "import", "-", stdin=backup.read_bytes())
    exported = cli("--config", config_file, "export", "-").stdout
    assert (
        b"Imported what 123 messages" in cli("--config", config_file, "import", "--replace", "-", stdin=exported).stdout
    )


def test_an_export_overwrites_nothing_but_a_backup(backup, command, config_file, tmp_path):
    assert "this store is empty" in command("export", backup, status=2)
    command("import", backup)
    command("export", backup)
    assert "is not a backup" in command("export", config_file, status=2)
    assert "[store]" in config_file.read_text()
    for place in (tmp_path, tmp_path / "not-mounted" / "backup"):
        assert "cannot write" in command("export", place, status=1)
