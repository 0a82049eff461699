"""A key from `history` stands for its message."""

import pytest

from mailfilter.mail.extract import extract
from mailfilter.teach.door import record
from tests.mailbag import first_lessons, ham, seminar
from tests.records import account, decision, lesson

MISSED = decision(seminar(1), "kept", account="work", model="work")
KEY = MISSED.key[:12]


@pytest.fixture(autouse=True)
def two_accounts(engine, config_file):
    config_file.write_text(account("home", 'model = "home"') + account("work", 'model = "work"'))
    record(engine, first_lessons(), "work")
    engine.store.history.record([MISSED])


def test_it_is_explained_taught_and_forgotten_in_its_own_model(engine, command):
    assert "Lakeside leadership seminar" in command("explain", KEY.upper())
    assert command("classify", KEY).split()[::2] == ["ham", KEY]
    command("train", "--spam", KEY)
    assert engine.store.lessons.find("work", [MISSED.key])[MISSED.key].origin == "reported"
    assert command("classify", KEY).startswith("spam")
    assert "forgot 1" in command("forget", KEY)
    assert "whose text is kept" in command("explain", KEY, status=65)


def test_a_lesson_has_a_key_too(engine, command):
    record(engine, [lesson(ham(500, subject="Only taught"), "ham")], "work")
    assert "Only taught" in command("explain", extract(ham(500, subject="Only taught")).key[:8])


def test_what_is_unclear_is_refused(engine, command):
    engine.store.history.record([MISSED._replace(account="home", model="home")])
    assert "choose one" in command("train", "--spam", KEY, status=2)
    command("train", "--spam", KEY, "--model", "home")
    engine.store.history.record([MISSED._replace(key=KEY + "0" * 20)])
    assert "more digits" in command("explain", KEY, status=2)


def test_a_file_of_that_name_comes_first(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / KEY).write_bytes(ham(1, subject="From the file"))
    assert "From the file" in command("explain", KEY)
