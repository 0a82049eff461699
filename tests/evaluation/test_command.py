import re

import pytest

from mailfilter.errors import InputError
from mailfilter.evaluation.corpus import read_index
from mailfilter.lesson import Label, Lesson
from mailfilter.teach.door import record
from tests.mailbag import compose, ham, spam


@pytest.fixture
def evaluate(cli, tmp_path):
    """The printed figures by name, and the fields of each results line."""

    def run(*arguments, before=()):
        printed = cli(*before, "evaluate", *arguments, "--results", tmp_path / "results").stdout.decode()
        figures = dict(re.split(" {2,}", line, maxsplit=1) for line in printed.splitlines())
        lines = [f"path={line}".split() for line in (tmp_path / "results").read_text().splitlines()]
        return figures, [dict(field.split("=", 1) for field in line) for line in lines]

    return run


def test_results_are_what_the_daemons_engine_would_say(evaluate, index, engine):
    figures, results = evaluate(index)
    for result, (_, label, path) in zip(results, read_index(index), strict=True):
        judgement = engine.judge((index.parent / path).read_bytes())
        decision = "spam" if judgement.verdict == "spam" else "ham"
        assert result == {"path": path, "judge": label, "class": decision, "score": repr(judgement.log_odds)}
        record(engine, [Lesson(judgement.extract, Label(label))])
        engine.refresh()
    missed = sum(result["judge"] != result["class"] for result in results)
    assert 0 < missed < 40
    assert figures["ham lost"] == "0 of 40 (0.00%)"
    assert figures["spam missed"].startswith(f"{missed} of 40")
    assert float(figures["(1-ROCA)%"]) < 5


def test_it_leaves_nothing_behind(evaluate, index, state_dir, tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    evaluate(index)
    assert not state_dir.exists()
    assert list(scratch.iterdir()) == []


def test_only_a_named_config_changes_the_policy(evaluate, index, tmp_path):
    config = tmp_path / "xdg-config/mailfilter/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text('[filter]\nblock = ["example.org"]\n')
    assert evaluate(index)[0]["ham lost"].startswith("0 of")
    assert evaluate(index, before=["--config", config])[0]["ham lost"].startswith("40 of")


@pytest.mark.parametrize("method", ["classic", "fisher"])
def test_textbook_methods(evaluate, index, method):
    figures, results = evaluate(index, "--method", method)
    assert float(figures["(1-ROCA)%"]) < 5
    assert all(result["judge"] == result["class"] for result in results[-20:])


@pytest.mark.parametrize("method", ["default", "classic", "fisher"])
def test_folders(evaluate, write_index, tmp_path, method):
    topics = {"Choir notes": "rehearsal alto hymn", "Receipts": "invoice order total", "Garden": "seeds compost beans"}
    index = write_index(
        [
            (folder, compose(words, words, f"{words.split()[0]}@example.org", number=number))
            for number in range(20)
            for folder, words in topics.items()
        ]
    )
    figures, results = evaluate(index, "--batch", 15, "--method", method, "--plot", tmp_path / "curves.svg")
    assert figures["best guess right"] == "45 of 45 (100.00%)"
    assert figures["filed"].startswith(f"{sum(result['filed'] == 'yes' for result in results)} of 45")
    assert {(result["class"], result["filed"]) for result in results[:15]} == {("-", "no")}
    assert results[15]["class"] == results[15]["judge"] == "Choir%20notes"
    assert "Learning curve" in (tmp_path / "curves.svg").read_text()


def test_own_mail_with_repeated_holdouts(evaluate, tmp_path):
    for make in (ham, spam):
        mail = [b"From - Sat Mar 01 09:30:00 2025\n" + make(number) for number in [*range(50), 0]]
        (tmp_path / make.__name__).write_bytes(b"".join(mail))
    sources = "--ham", tmp_path / "ham", "--spam", tmp_path / "spam"
    figures, results = evaluate(*sources, "--holdout", 0.2, "--repeats", 3, "--plot", tmp_path / "curves.png")
    assert figures["messages"] == "60 (30 ham, 30 spam)"
    assert figures["(1-ROCA)%"].startswith("0.0000 (mean of 3 runs")
    assert re.match(r"spam_threshold = 0\.9\d+ \(would lose 0 ham", figures["suggested threshold"])
    assert all(result["path"].startswith(f"{tmp_path}/{result['judge']}:") for result in results)
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--ham", "x"], "not both"),
        (["--batch", "0"], "1 or more"),
        (["--holdout", "20"], "between 0 and 1"),
        (["--repeats", "3"], "needs --holdout"),
        (["--holdout", "0.2", "--feedback", "realistic"], "neither --batch nor --feedback"),
        (["--plot", "curves.doc"], ".png"),
        (["--results", "no/such/folder"], "cannot write"),
    ],
)
def test_options_that_make_no_sense(command, index, options, complaint):
    assert complaint in command("evaluate", index, *options, status=2)


def test_results_never_overwrite_the_index(cli, index):
    assert b"would be overwritten" in cli("evaluate", index, "--results", index, status=2).stderr
    assert len(read_index(index)) == 80


def test_a_missing_message_is_named_with_its_line(cli, index):
    (index.parent / "data/2.eml").unlink()
    assert b"line 3: cannot read" in cli("evaluate", index, status=65).stderr


def test_a_message_with_both_labels_is_named(cli, index):
    path = index.parent / "data/0.eml"
    assert b"both ham and spam" in cli("evaluate", "--ham", path, "--spam", path, status=65).stderr


@pytest.mark.parametrize(
    "saved", [b"ham a b\nspam c", b"\xef\xbb\xbfHam  a b \r\n\r\nSPAM\tc\r\n", b"# my mail\rham a b\r  spam c\r\r"]
)
def test_an_index_as_people_save_it(tmp_path, saved):
    (tmp_path / "index").write_bytes(saved)
    assert [line[1:] for line in read_index(tmp_path / "index")] == [("ham", "a b"), ("spam", "c")]


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (b"\n", "lists no messages"),
        (b"ham a\nspam\n", "line 2: expected LABEL PATH"),
        (b"ham a\nspam b\nspm c\n", "line 3: the label 'spm'"),
        ("ham a\n".encode("utf-16"), "not UTF-8"),
        (b"From - Sat Mar 01 09:30:00 2025\n", "use --ham and --spam"),
    ],
)
def test_a_bad_index_is_named(tmp_path, saved, complaint):
    (tmp_path / "index").write_bytes(saved)
    with pytest.raises(InputError, match=complaint):
        read_index(tmp_path / "index")
