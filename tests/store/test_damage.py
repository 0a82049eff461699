"""Damage is never made worse, costs only what was damaged, and is reported truly."""

import errno
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.errors import StoreError
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.status.attention import loss_notices
from mailfilter.store import open_store, schema
from mailfilter.store.layer_names import layer_name
from mailfilter.store.sender_lists import ListedSender, SenderLists
from mailfilter.store.sqlite import FILE_NAME, is_marked, soundness
from mailfilter.store.sqlite.backups import Backups
from mailfilter.store.sqlite.plain_database import PAGE_BYTES, Sqlite
from mailfilter.store.sqlite.rebuilding import DERIVED
from mailfilter.store.sqlite.repairing import CONTENTS, damaged_files, repair
from mailfilter.teach.door import maintain, record
from tests.mailbag import first_lessons, ham, seminar, spam
from tests.records import decision, lesson

FRIEND = "friend@example.net"
FROM_FRIEND = spam(1001, sender=FRIEND)
ANN = layer_name("default", "ann@example.org")


def opened(folder):
    return closing(open_store(folder, StoreSettings()))


def contents(folder):
    """The rows that cannot be made anew, by table."""
    with closing(Sqlite(folder / FILE_NAME)) as database:
        return {name: set(database.query(each.select)) for name, each in schema.tables().items() if name not in DERIVED}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A small store, with tables of several pages and a backup."""
    folder = tmp_path_factory.mktemp("sound")
    with opened(folder) as store:
        engine = Engine(store, Policy())
        record(engine, first_lessons(60))
        maintain(engine)
        store.lessons.add(ANN, [lesson(seminar(1), "spam", "reported")])
        store.history.record([decision(number) for number in range(50)])
        SenderLists(store.database).exchange([], [ListedSender("", FRIEND, "allow")])
        store.database.query("INSERT INTO web_tokens VALUES ('digest', '')")
        Backups(folder, 3).take_daily()
    return folder


@pytest.fixture
def damage(sound, state_dir):
    """Makes `state_dir` a damaged copy of the store, and returns the bytes of its file."""

    def overwrite(offset, content, *, with_backup=False):
        shutil.rmtree(state_dir, ignore_errors=True)
        shutil.copytree(sound, state_dir, ignore=None if with_backup else shutil.ignore_patterns("backups"))
        with (state_dir / FILE_NAME).open("r+b") as file:
            file.seek(offset)
            file.write(content)
        return (state_dir / FILE_NAME).read_bytes()

    return overwrite


@pytest.fixture
def root_of(sound):
    def offset(table):
        with closing(Sqlite(sound / FILE_NAME)) as database:
            [(page,)] = database.query("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
        return (page - 1) * PAGE_BYTES

    return offset


def verdicts(store):
    engine = Engine(store, Policy())
    return [engine.judge(each).verdict for each in (ham(1000), spam(1000), FROM_FRIEND)]


HARMS = {
    "header zeroed": lambda chance: (0, bytes(8)),
    "page zeroed": lambda chance: (0, bytes(PAGE_BYTES)),
    "block garbled": lambda chance: (4096 * chance.choice([0, 3]), chance.randbytes(4096)),
}


@pytest.mark.parametrize("with_backup", [False, True], ids=["alone", "with a backup"])
@pytest.mark.parametrize("harm", HARMS)
def test_each_page_in_turn(sound, damage, state_dir, harm, with_backup):
    whole, repairs = contents(sound), 0
    for start in range(0, (sound / FILE_NAME).stat().st_size, PAGE_BYTES):
        offset, garbage = HARMS[harm](random.Random(start))
        damaged, page = damage(start + offset, garbage, with_backup=with_backup), start // PAGE_BYTES + 1
        if not repair(state_dir):  # It hit bytes that nothing uses.
            assert contents(state_dir) == whole, page
            continue
        repairs += 1
        assert [path.read_bytes() for path in damaged_files(state_dir)] == [damaged], page
        assert soundness.is_sound(state_dir / FILE_NAME), page
        with opened(state_dir) as store:
            notice, *_ = loss_notices(store)
            judged = verdicts(store)
        told = dict(re.findall(r"(?:Lost: |, )([\w ]+) \(up to (\d+)\)", notice))
        unknown = "".join(re.findall(r"may be lost of: [^.]+", notice))
        assert page == 1 or not unknown, page  # Without the schema, two tables of one shape cannot be told apart.
        for name, rows in contents(state_dir).items():
            assert all("lost" in row for row in rows - whole[name]), (page, name)
            what = CONTENTS.get(name, f"records in {name}")
            assert what in unknown or int(told.get(what, 0)) == len(whole[name] - rows), (page, notice)
            if with_backup and name != "web_tokens":
                assert rows == whole[name], (page, name)
        assert judged[:2] == [Verdict.HAM, Verdict.SPAM] and judged[2] is not Verdict.SPAM, page
    assert repairs > 20


@pytest.mark.parametrize("table", ["lessons", "listed_senders", "history"])
def test_commands_tell_of_damage_and_change_nothing(sound, damage, root_of, state_dir, config_file, command, table):
    config_file.write_text("")
    damaged = damage(root_of(table), bytes(8))
    assert "`mailfilter repair`" in command("status", status=75)
    assert "`mailfilter repair`" in command("check", status=1)
    assert "`mailfilter repair`" in command("block", "someone@example.com", status=75)
    assert (state_dir / FILE_NAME).read_bytes() == damaged
    assert "Nothing was lost" in command("repair")
    assert contents(state_dir) == contents(sound)
    [old] = damaged_files(state_dir)
    assert all(str(old) in command(name) for name in ("status", "check", "repair"))
    assert "\nNOTE    losses: " in command("check")
    command("repair", "--discard")
    assert not old.parent.exists() and "damaged" not in command("status")
    assert command("repair").strip() == "The store is sound."


def test_a_lost_entry_keeps_its_senders_mail_out_of_junk_until_the_user_answers(damage, root_of, command, tmp_path):
    (letter := tmp_path / "letter.eml").write_bytes(FROM_FRIEND)
    damage(root_of("listed_senders"), bytes(PAGE_BYTES))
    assert f"No mail from {FRIEND} is junked" in command("repair")
    assert json.loads(command("classify", "--json", letter))["verdict"] == "unsure"
    command("block", FRIEND)
    assert json.loads(command("classify", "--json", letter))["verdict"] == "spam"
    assert "No mail from" not in command("status")


def test_nothing_is_junked_while_nothing_tells_who_was_allowed(damage, root_of, state_dir, command):
    assert root_of("sqlite_autoindex_listed_senders_1") == root_of("listed_senders") + PAGE_BYTES
    damage(root_of("listed_senders"), bytes(2 * PAGE_BYTES))
    assert "Some may be lost of: allowed or blocked senders" in command("repair")
    assert "No mail from anyone is junked" in command("status")
    with opened(state_dir) as store:
        assert verdicts(store) == [Verdict.HAM, Verdict.UNSURE, Verdict.UNSURE]
        command("repair", "--discard")
        assert verdicts(store) == [Verdict.HAM, Verdict.SPAM, Verdict.SPAM]


def test_a_backup_fills_gaps_but_brings_back_nothing_that_was_removed(damage, root_of, state_dir, command):
    damage(0, b"", with_backup=True)
    command("allow", "--remove", FRIEND)
    command("block", "later@example.com")
    with (state_dir / FILE_NAME).open("r+b") as file:
        file.seek(root_of("listed_senders"))
        file.write(bytes(PAGE_BYTES))
    assert "allowed or blocked senders (up to 1)" in command("repair")
    assert "empty" in command("allow")


def test_a_garbled_extract_is_found_and_restored(sound, damage, state_dir, command):
    damage((sound / FILE_NAME).read_bytes().rindex(lesson(ham(55)).extract) + 50, b"\xff" * 8, with_backup=True)
    assert "Restored from the last backup: learned messages (1)" in command("repair")
    assert contents(state_dir) == contents(sound)


@pytest.mark.parametrize("pages", [0, 1, 30])
def test_a_file_that_is_cut_short_comes_back_from_the_backup(sound, damage, state_dir, command, pages):
    damage(0, b"", with_backup=True)
    os.truncate(state_dir / FILE_NAME, pages * PAGE_BYTES)
    assert "damaged" in command("status", status=75)
    assert "Restored from the last backup" in command("repair")
    assert contents(state_dir)["lessons"] == contents(sound)["lessons"]


def test_a_damaged_backup_is_passed_over_and_a_damaged_store_is_never_backed_up(sound, damage, root_of, state_dir):
    damage(root_of("listed_senders"), bytes(PAGE_BYTES), with_backup=True)
    backups = Backups(state_dir, 1)
    good = backups.all()[0].rename(state_dir / "backups/2000-01-01.db")
    with pytest.raises(StoreError, match="damaged"):
        backups.take_daily()
    assert backups.all() == [good] and is_marked(state_dir)
    (state_dir / "backups/2000-01-02.db").write_bytes(good.read_bytes()[:100_000])
    repair(state_dir)
    assert contents(state_dir) == contents(sound)


@pytest.mark.parametrize("where", ["header", "lessons"])
def test_what_is_only_in_the_log_is_kept_and_not_written_into_the_damaged_file(
    damage, root_of, state_dir, tmp_path, command, where
):
    damage(0, b"")
    with opened(state_dir) as store:
        SenderLists(store.database).exchange([], [ListedSender("", "new@example.com", "block")])
        subprocess.run(["cp", "-r", state_dir, tmp_path / "crashed"], check=True)
    shutil.rmtree(state_dir)
    (tmp_path / "crashed").rename(state_dir)
    with (state_dir / FILE_NAME).open("r+b") as file:
        file.seek(0 if where == "header" else root_of(where))
        file.write(bytes(100 if where == "header" else 8))
    before = [(state_dir / name).read_bytes() for name in (FILE_NAME, f"{FILE_NAME}-wal")]
    command("status", status=75)
    assert "Nothing was lost" in command("repair")
    [old] = damaged_files(state_dir)
    assert [old.read_bytes(), old.with_name(f"{FILE_NAME}-wal").read_bytes()] == before
    assert "new@example.com" in command("block")


@pytest.mark.parametrize("table", ["lessons", "models", "roster"])
def test_another_process_stops_writing_and_then_follows_the_repair(damage, root_of, state_dir, cli, closes, table):
    damage(0, b"")
    store = closes(open_store(state_dir, StoreSettings()))
    (listener := Engine(store, Policy())).load("default")
    listener.load_layers("default")
    zeroing = ["dd", "if=/dev/zero", f"of={state_dir / FILE_NAME}", "conv=notrunc", "count=1", f"bs={PAGE_BYTES}"]
    subprocess.run([*zeroing, f"seek={root_of(table) // PAGE_BYTES}"], check=True, capture_output=True)
    assert not soundness.examine(state_dir / FILE_NAME)
    with pytest.raises(StoreError, match="damaged"):
        store.history.record([decision(99)])
    assert listener.judge(spam(1000)).verdict is Verdict.SPAM
    cli("repair")
    [old] = damaged_files(state_dir)
    set_aside = old.read_bytes()
    store.history.record([decision(99)])
    with opened(state_dir) as other:
        assert len(other.history.of_message("home", decision(99).key)) == 1
        record(Engine(other, Policy()), [lesson(ham(1000), "spam", "reported")])
    listener.refresh()
    fresh = Engine(store, Policy())
    assert listener.judge(ham(1000)).log_odds == fresh.judge(ham(1000)).log_odds
    assert listener.judge(seminar(2), ANN).verdict is Verdict.SPAM
    assert old.read_bytes() == set_aside


KILLED_AT_STEP = """
import os, sys, itertools, pathlib
from mailfilter.store.sqlite.repairing import repair
steps = itertools.count(1)
def count(event, arguments):
    if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "sqlite3.connect") and next(steps) == last:
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
for line in sys.stdin:
    last = int(line)
    if not (child := os.fork()):
        steps = itertools.count(1)
        repair(pathlib.Path(sys.argv[1]))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_a_repair_that_is_killed_at_any_step_loses_nothing(sound, damage, root_of, state_dir):
    whole, program = contents(sound), [sys.executable, "-c", KILLED_AT_STEP, state_dir]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as repairer:
        for step in range(1, 200):
            damaged = damage(root_of("listed_senders"), bytes(PAGE_BYTES), with_backup=True)
            print(step, file=repairer.stdin, flush=True)
            status = int(repairer.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            with opened(state_dir) as store:  # As any command would, before the next repair.
                assert store.lessons.counts("default")[Label.SPAM] == 60
            repair(state_dir)
            assert [path.read_bytes() for path in damaged_files(state_dir)] == [damaged], step
            assert contents(state_dir) == whole and not is_marked(state_dir), step
            assert not (state_dir / "repairing").exists()
            if not status:
                break
    assert 15 < step < 199


@pytest.mark.parametrize("failure", [MemoryError(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_repair_that_lacks_memory_or_room_changes_nothing(damage, root_of, state_dir, monkeypatch, failure):
    def fail(*_):
        raise failure

    damaged = damage(root_of("lessons"), bytes(8))
    with monkeypatch.context() as patched, pytest.raises(StoreError):
        patched.setattr("mailfilter.store.sqlite.rebuilding._rows", fail)
        repair(state_dir)
    assert (state_dir / FILE_NAME).read_bytes() == damaged
    assert not damaged_files(state_dir) and not (state_dir / "repairing").exists()
    assert repair(state_dir)


def test_running_out_of_memory_is_no_damage(damage, state_dir):
    damage(0, b"")
    program = (
        "import sys, pathlib; from mailfilter.store.sqlite import StoreFile;"
        "file = StoreFile(pathlib.Path(sys.argv[1]));"
        "file.query('PRAGMA hard_heap_limit = 5000000'); file.query('SELECT randomblob(10000000) FROM lessons')"
    )
    failed = subprocess.run([sys.executable, "-c", program, state_dir], capture_output=True, text=True)
    assert "StoreError" in failed.stderr and "out of memory" in failed.stderr
    assert not is_marked(state_dir)


def test_sqlites_own_tables_are_no_damage(sound, damage, state_dir, command, tmp_path):
    damage(0, b"")
    with closing(sqlite3.connect(state_dir / FILE_NAME)) as database:
        database.execute("ANALYZE")
    assert "Exported what 121 messages" in command("export", tmp_path / "backup")
    assert "sound" in command("repair")


@pytest.mark.parametrize("column", ["extract", "label", "origin"])
def test_a_model_is_rebuilt_without_its_damaged_lesson_which_can_be_taught_again(engine, another_store, column):
    record(engine, first_lessons())
    garbage = b"garbage" if column == "extract" else "garbage"
    engine.store.database.query(f"UPDATE lessons SET {column} = ? WHERE key = ?", [garbage, extract(ham(3)).key])
    assert Engine(another_store(), Policy()).judge(spam(1000)).verdict is Verdict.SPAM
    assert record(engine, [lesson(ham(3), "spam", "reported")]) == 1
    assert engine.judge(spam(1000)).verdict is Verdict.SPAM
    assert engine.store.lessons.counts("default")[Label.SPAM] == 41


def test_an_old_sqlite_is_named(state_dir, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs 3\.35 or later"):
        open_store(state_dir, StoreSettings())


def test_nothing_is_written_to_a_store_that_has_been_deleted(state_dir):
    with opened(state_dir) as store:
        (state_dir / FILE_NAME).unlink()
        with pytest.raises(StoreError, match="No such file"):
            store.history.record([decision(1)])
