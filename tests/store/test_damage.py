"""Damage costs only what was damaged."""

import random
import re
import sqlite3
from contextlib import closing

import pytest

from mailfilter.config.store import StoreSettings
from mailfilter.engine import Engine
from mailfilter.errors import StoreError
from mailfilter.judge import Policy, Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.store import open_store
from mailfilter.store.layer_names import layer_name
from mailfilter.store.lessons import replica
from mailfilter.store.sqlite import PAGE_BYTES
from mailfilter.teach.door import maintain, record
from tests.mailbag import first_lessons, ham, seminar, spam
from tests.records import decision, lesson

LESSONS = 300


@pytest.fixture(scope="module")
def sound_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    with closing(open_store(folder, StoreSettings())) as store:
        engine = Engine(store, Policy())
        record(engine, first_lessons(100))
        # Many different words make a snapshot of several pages.
        wordy = (ham(number, body=random.Random(number).randbytes(400).hex(" ", 4)) for number in range(100, 200))
        record(engine, [lesson(message, "ham") for message in wordy])
        maintain(engine)
        store.history.record([decision(number) for number in range(100)])
    return (folder / "mailfilter.db").read_bytes()


@pytest.fixture
def damage(sound_file, state_dir):
    def overwrite(offset, content):
        state_dir.mkdir()
        (state_dir / "mailfilter.db").write_bytes(sound_file[:offset] + content + sound_file[offset + len(content) :])

    return overwrite


@pytest.fixture
def torn_snapshot(sound_file, damage):
    """A long value lies on a chain of pages, each of which starts with the number of the next."""
    starts = range(0, len(sound_file), PAGE_BYTES)
    chained = (at for page, at in enumerate(starts, 1) if int.from_bytes(sound_file[at : at + 4]) == page + 1)
    damage(next(chained), bytes(4096))


@pytest.fixture
def one_extract(sound_file):
    """Where it lies in the file."""
    return sound_file.rindex(lesson(ham(75)).extract)


@pytest.fixture
def survives(command, tmp_path):
    """Judge, teach, list, export and import. Returns how many lessons are left in the copy."""

    def check():
        (tmp_path / "new.eml").write_bytes(spam(1000))
        (tmp_path / "spam").mkdir()
        for number in range(2000, 2060):  # Enough to have the log mixed, and so read from its start.
            (tmp_path / f"spam/{number}.eml").write_bytes(spam(number))
        copy = ["--state-dir", tmp_path / "copy"]
        assert "spam\t" in command("classify", tmp_path / "new.eml")
        command("export", tmp_path / "backup")
        command("import", tmp_path / "backup", *copy)
        for where in ([], copy):
            command("train", "--spam", tmp_path / "spam", *where)
            assert "spam\t" in command("classify", tmp_path / "new.eml", *where)
            command("history", "--limit", 1000, *where)
        with closing(open_store(tmp_path / "copy", StoreSettings())) as store:
            return sum(store.lessons.counts("default").values()) - 60

    return check


def test_a_snapshot_whose_pages_are_torn_costs_no_lesson(torn_snapshot, survives):
    assert survives() == LESSONS


@pytest.mark.parametrize("is_outdated", [False, True])
def test_nor_does_it_fail_the_next_training(torn_snapshot, command, tmp_path, monkeypatch, is_outdated):
    monkeypatch.setattr(replica, "REVISION", replica.REVISION + is_outdated)
    (tmp_path / "mbox").write_bytes(b"".join(b"From x\n" + spam(number) + b"\n" for number in range(2000, 2120)))
    assert "120 taught" in command("train", "--spam", tmp_path / "mbox")


def test_a_torn_page_of_lessons_costs_those_on_it(damage, one_extract, survives):
    damage(one_extract - one_extract % PAGE_BYTES, bytes(4096))
    assert LESSONS - 50 < survives() < LESSONS


@pytest.mark.parametrize("before_the_extract", [-40, 30, 130, 150])
def test_a_few_bytes_of_a_lesson_cost_that_lesson(damage, one_extract, survives, before_the_extract):
    damage(one_extract - before_the_extract, b"\xff" * 16)
    assert survives() >= LESSONS - 2  # They may reach into its neighbour.


@pytest.mark.parametrize("garbled", [b"\x87\x2c", b"\xff\x2c"], ids=["another row's", "past the last"])
def test_a_garbled_row_number_costs_no_later_page(state_dir, closes, garbled):
    with closing(open_store(state_dir, StoreSettings())) as store:
        store.history.record([decision(number, extract=None) for number in range(1000)])
    path, number = state_dir / "mailfilter.db", b"\x82\x2c"  # 300, as it stands before the row's header.
    content, header = path.read_bytes(), re.escape(number) + rb"(?=.\x00)"
    assert len(re.findall(header, content, re.S)) == 1
    path.write_bytes(re.sub(header, garbled, content, flags=re.S))
    database = closes(open_store(state_dir, StoreSettings())).database
    database.repair()
    assert 900 < database.query("SELECT count(*) FROM history")[0][0] < 1000


@pytest.mark.parametrize("seed", range(4))
def test_damage_anywhere_among_the_rows(damage, sound_file, survives, seed):
    chance = random.Random(seed)
    blocks = len(sound_file) // 4096
    damage(4096 * chance.randrange(blocks * 3 // 4, blocks), chance.choice([bytes(4096), chance.randbytes(4096)]))
    assert survives() > LESSONS - 50


@pytest.mark.parametrize("column", ["extract", "label", "origin"])
def test_a_model_is_rebuilt_without_its_damaged_lesson_which_can_be_taught_again(engine, another_store, column):
    record(engine, first_lessons())
    garbage = b"garbage" if column == "extract" else "garbage"
    engine.store.database.query(f"UPDATE lessons SET {column} = ? WHERE key = ?", [garbage, extract(ham(3)).key])
    assert Engine(another_store(), Policy()).judge(spam(1000)).verdict is Verdict.SPAM
    assert record(engine, [lesson(ham(3), "spam", "reported")]) == 1
    assert engine.judge(spam(1000)).verdict is Verdict.SPAM
    assert engine.store.lessons.counts("default")[Label.SPAM] == 41


def test_damage_that_a_transaction_meets_fails_it_once(torn_snapshot, state_dir, closes):
    store, bystander = (closes(open_store(state_dir, StoreSettings())) for _ in range(2))
    with pytest.raises(StoreError, match="has been repaired: try again"):
        store.lessons.erase("default")
    assert sum(bystander.lessons.counts("default").values()) == LESSONS
    store.lessons.erase("default")
    assert bystander.database.query("PRAGMA integrity_check") == [("ok",)]


def test_an_old_sqlite_is_named(state_dir, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs 3\.35 or later"):
        open_store(state_dir, StoreSettings())


def test_listeners_still_find_the_users_layers_when_the_roster_is_lost(state_dir):
    ann = layer_name("default", "ann@example.org")
    with closing(open_store(state_dir, StoreSettings())) as store:
        record(Engine(store, Policy()), first_lessons())
        store.lessons.add(ann, [lesson(seminar(1), "spam", "reported")])
        [(page,)] = store.database.query("SELECT rootpage FROM sqlite_master WHERE name = 'roster'")
    with (state_dir / "mailfilter.db").open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))
    with closing(open_store(state_dir, StoreSettings())) as store:
        (listener := Engine(store, Policy())).load_layers("default")
        assert listener.judge(seminar(2), ann).verdict is Verdict.SPAM
