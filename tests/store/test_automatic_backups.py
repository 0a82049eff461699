"""The daily copies of a SQLite store, and what erases them."""

import os
import shutil
import stat
import time
from contextlib import closing
from datetime import date

import pytest

from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.errors import StoreError
from mailfilter.judge import Policy
from mailfilter.store import open_store
from mailfilter.store.clock import DAY
from mailfilter.store.sqlite import FILE_NAME
from mailfilter.store.sqlite.backups import Backups
from mailfilter.store.sqlite.repairing import damaged_files
from mailfilter.teach.door import record
from tests.mailbag import first_lessons, ham
from tests.records import account

SECRET = "A boat for sale"
TODAY = f"{date.today()}.db"


@pytest.fixture
def backups(state_dir):
    with closing(open_store(state_dir, StoreSettings())) as store:
        record(Engine(store, Policy()), first_lessons())
    return Backups(state_dir, 3)


def leave_older(state_dir, name, days):
    shutil.copy(state_dir / FILE_NAME, path := state_dir / "backups" / name)
    os.utime(path, (time.time() - days * DAY,) * 2)


def holding_the_secret(state_dir):
    return [path.name for path in state_dir.rglob("*") if path.is_file() and b"boat for sale" in path.read_bytes()]


def test_one_is_made_a_day_and_the_newest_are_kept(backups, state_dir):
    backups.take_daily()
    [first] = backups.all()
    made = first.stat()
    assert stat.S_IMODE(made.st_mode) == 0o600
    for name, days in {"a.db": 1, "b.db": 2, "c.db": 3, "by-a-wrong-clock.db": -900, "before-upgrade.db": 20}.items():
        leave_older(state_dir, name, days)
    backups.take_daily()
    assert [each.name for each in backups.all()] == [TODAY, "a.db", "b.db", "before-upgrade.db"]
    assert first.stat().st_ino == made.st_ino
    leave_older(state_dir, "before-upgrade.db", 31)
    Backups(state_dir, 0).take_daily()
    assert backups.all() == []


def test_a_backup_never_takes_the_room_that_the_store_needs(backups, state_dir, monkeypatch):
    nearly_full = shutil.disk_usage(state_dir)._replace(free=(state_dir / FILE_NAME).stat().st_size + 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(StoreError, match="MB free"):
        backups.take_daily()
    assert not any((state_dir / "backups").iterdir())


@pytest.fixture
def letter(backups, state_dir, tmp_path, command, config_file):
    """It is in the store, in backups, and in a damaged file."""

    def teach(*whose):
        config_file.write_text(account("home"))
        (path := tmp_path / "letter.eml").write_bytes(ham(1000, subject=SECRET))
        command("train", "--ham", path, *whose)
        backups.take_daily()
        leave_older(state_dir, "before-upgrade.db", 1)
        with (state_dir / FILE_NAME).open("r+b") as file:
            file.write(bytes(100))
        command("repair")
        assert len(holding_the_secret(state_dir)) == 4
        return path

    return teach


@pytest.mark.parametrize("whose", [[], ["--for", "ann@example.org"]])
def test_purge_covers_every_copy(letter, backups, state_dir, command, whose):
    letter(*whose)
    [old] = damaged_files(state_dir)
    assert str(old) in command("purge", *(whose or ["home"]), status=2), "the question names it"
    command("purge", *(whose or ["home"]), "--yes")
    assert holding_the_secret(state_dir) == []
    assert [each.name for each in backups.all()] == [TODAY]
    assert "The old file has been erased" in command("status")


def test_forget_renews_the_backups_and_names_the_damaged_file(letter, backups, state_dir, command):
    assert "may still hold this mail" in command("forget", letter())
    assert [each.name for each in backups.all()] == [TODAY]
    command("repair", "--discard")
    assert holding_the_secret(state_dir) == []
