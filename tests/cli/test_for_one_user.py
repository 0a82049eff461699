"""`--for ADDRESS`, as the admin of a shared model uses it."""

import json

import pytest

from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.store.history import Action, Entry
from mailfilter.store.sqlite import FILE_NAME
from mailfilter.teach.sharing import agreement
from tests.mailbag import compose, ham, seminar, spam
from tests.records import account
from tests.store.users import let_days_pass

ANN, BOB, CY = "ann@example.org", "bob@example.org", "cy@example.org"


@pytest.fixture
def file(tmp_path):
    def write(message):
        path = tmp_path / f"{len(list(tmp_path.glob('*.eml')))}.eml"
        path.write_bytes(message)
        return path

    return write


@pytest.fixture
def judged(command, file, trained):
    return lambda message, user: json.loads(command("classify", "--json", "--for", user, file(message)))


def test_a_report_is_its_reporters_until_three_agree(command, file, judged):
    command("train", "--for", "Ann+lists@Example.org", "--spam", file(seminar(1)))
    assert [judged(seminar(9), user)["verdict"] == "spam" for user in (ANN, BOB)] == [True, False]
    assert "you junked" not in command("explain", "--for", BOB, file(seminar(9)))
    for number, user in enumerate([BOB, CY], 2):
        command("train", "--for", user, "--spam", file(seminar(number)))
    assert judged(seminar(9), "dee@example.org")["reason"] == "reported-by-others"
    assert judged(seminar(9), "dee@example.org")["verdict"] == "spam"


def test_many_examples_at_once_count_for_their_user(command, file, judged):
    command("train", "--for", ANN, "--spam", file(seminar(1)), *(file(spam(number)) for number in range(100, 110)))
    assert judged(seminar(9), ANN)["verdict"] == "spam"


def test_correspondents_and_folders_are_each_users_own(command, file, judged):
    command("train", "--for", ANN, "--sent", file(compose(sender=ANN, to="colleague0@example.org")))
    assert [judged(ham(1001), user)["reason"] for user in (ANN, BOB)] == ["correspondent", "score"]
    notes = [file(ham(number, sender="choir@example.org")) for number in range(100, 130)]
    command("train", "--for", ANN, "--folder", "Choir", *notes)
    assert [judged(ham(1000, sender="choir@example.org"), user)["folder"] for user in (ANN, BOB)] == ["Choir", None]


def test_a_mapped_user_is_scored_by_the_default_until_their_model_is_trained(command, file, judged, config_file):
    config_file.write_text('[transit.models]\n"@Example.org" = "branch"\n')
    command("train", "--for", ANN, "--spam", file(seminar(1)))
    assert [judged(mail, ANN)["verdict"] for mail in (spam(1000), seminar(2), ham(1000))] == ["spam", "spam", "ham"]
    assert json.loads(command("history", "--for", ANN, "--json"))["model"] == "branch"


@pytest.mark.parametrize("undoing", [["forget"], ["forget", "--for", ANN], ["undo", "--lessons", "--for", ANN]])
def test_a_users_lesson_is_taken_back(command, file, judged, undoing):
    report = file(seminar(1))
    command("train", "--for", ANN, "--spam", report)
    command("forget", "--for", BOB, report)
    assert judged(seminar(2), ANN)["verdict"] == "spam"
    command(*undoing, report)
    assert judged(seminar(2), ANN)["verdict"] != "spam"


def passed(engine, key, recipients):
    engine.store.history.record([Entry(1e9, "lmtp", "default", key, Action.PASSED, "", "", key, recipients=recipients)])


def test_history_shows_one_users_mail_and_lessons(command, file, trained):
    for key, recipients in {"a1": ANN, "a2": "ann+x@example.org", "a3": f"{BOB} {ANN}", "b": f"jo{ANN} {BOB}"}.items():
        passed(trained, key, recipients)
    command("train", "--for", ANN, "--spam", file(seminar(1)))
    command("train", "--for", BOB, "--spam", file(spam(1000)))
    subjects = [json.loads(line)["subject"] for line in command("history", "--json", "--for", ANN).splitlines()]
    assert sorted(subjects) == ["Lakeside leadership seminar", "a1", "a2", "a3"]


def test_purge_leaves_nothing_of_a_user(command, file, judged, trained, state_dir, monkeypatch):
    before = trained.store.lessons.counts("default")
    passed(trained, "a", f"{ANN} ann+lists@example.org {BOB}")
    passed(trained, "b", f"ann+lists@example.org {CY}")
    command("train", "--for", ANN, "--spam", file(seminar(1)), "--ham", file(ham(1000, to=ANN)))
    monkeypatch.setattr(agreement, "SEASONED", 0)
    let_days_pass(trained, 2)
    assert trained.store.lessons.counts("default")[Label.HAM] == before[Label.HAM] + 1
    command("purge", "--for", ANN, "--yes")
    assert trained.store.lessons.counts("default") == before
    assert not any(ANN.encode() in path.read_bytes() for path in state_dir.glob(f"{FILE_NAME}*"))
    assert judged(seminar(2), ANN)["verdict"] != "spam"
    assert json.loads(command("history", "--json", "--for", BOB))["recipients"] == [BOB]
    assert json.loads(command("history", "--json", "--for", CY))["recipients"] == [CY]
    assert "nothing is kept" in command("purge", "--for", ANN, "--yes", status=2)


def test_purge_leaves_no_stale_copy_of_a_row(command, trained, state_dir):
    trained.store.database.query("PRAGMA secure_delete=OFF")  # To leave what SQLite may leave when it moves rows.
    trained.store.database.query("INSERT INTO health VALUES (?, 0, 0, ?)", [ANN, ANN * 10])
    trained.store.database.query("DELETE FROM health WHERE account = ?", [ANN])
    passed(trained, "a", ANN)
    command("purge", "--for", ANN, "--yes")
    assert not any(ANN.encode() in path.read_bytes() for path in state_dir.glob(f"{FILE_NAME}*"))


def test_purge_takes_what_a_listener_keeps_of_someone_whose_account_has_its_own_model(
    command, file, trained, config_file
):
    passed(trained, "a", ANN)
    command("train", "--for", ANN, "--spam", file(seminar(1)))
    config_file.write_text(account(ANN, 'model = "own"'))
    command("purge", "--for", ANN, "--yes")
    assert ANN not in command("history", "--limit", 1000)


def test_explain_says_whose_corrections_a_key_brings(command, file, trained):
    command("train", "--for", ANN, "--spam", file(seminar(1)))
    assert f"For:      {ANN}" in command("explain", extract(seminar(1)).key)


@pytest.mark.parametrize("address", ["", "Ann <ann@example.org>", "a@b,c@d", "a\tb", "@example.org"])
def test_what_is_not_one_address_is_refused(command, capsys, address):
    with pytest.raises(SystemExit):
        command("history", "--for", address)
    assert "not one bare address" in capsys.readouterr().err
