"""train, forget, classify and explain, as a user runs them."""

import json
import mailbox
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.mailbag import SPAM_SENTENCES, compose, ham, spam
from tests.waiting import wait_for

BORING = (
    "Could you look over the second draft before we meet? We should agree on the agenda by Wednesday. "
    "Our bureau translates brochures overnight."
)


def write_mbox(path, messages):
    with closing(mailbox.mbox(path)) as box:
        for message in messages:
            box.add(message.replace(b"\r\n", b"\n"))
    return path


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def sources(tmp_path):
    return [write_mbox(tmp_path / make.__name__, map(make, range(30))) for make in (ham, spam)]


@pytest.fixture
def taught(command, sources):
    return command("train", "--ham", sources[0], "--spam", sources[1])


@pytest.fixture
def bulky(tmp_path):
    """Large enough to be shared out among workers."""
    padding = b"\n" * 3000
    return [
        write_mbox(tmp_path / f"{make.__name__}s", (make(n) + padding for n in range(1200))) for make in (ham, spam)
    ]


def test_train_says_what_it_learned(cli, sources):
    taught = cli("train", "--ham", sources[0], "--spam", sources[1])
    assert b"Read 30 good and 30 spam, of which 60 taught something new" in taught.stdout
    [again] = lines(cli("train", "--json", "--ham", sources[0]))
    assert (again["read"], again["learned"], again["lessons"]["ham"]) == (30, 0, 30)


def test_an_untrained_filter_says_what_it_needs(cli, sources):
    assert b"needs 5 more spam" in cli("train", "--ham", sources[0]).stdout
    done = cli("classify", "--json", "-", stdin=spam(1000))
    assert b"needs 5 more spam" in done.stderr
    assert [(line["verdict"], line["reason"]) for line in lines(done)] == [("unsure", "untrained")]


def test_classify_prints_a_line_for_each_message(taught, cli, tmp_path):
    (tmp_path / "one.eml").write_bytes(spam(1000))
    box = write_mbox(tmp_path / "box", [ham(1000), spam(1001)])
    rows = [row.split("\t") for row in cli("classify", tmp_path / "one.eml", box).stdout.decode().splitlines()]
    assert [(row[0], row[2]) for row in rows] == [
        ("spam", f"{tmp_path}/one.eml"),
        ("ham", f"{box}:1"),
        ("spam", f"{box}:2"),
    ]


def test_bulk_work_keeps_count_and_order(cli, bulky):
    assert lines(cli("train", "--json", "--ham", bulky[0], "--spam", bulky[1]))[0]["learned"] == 2400
    judged = [(line["source"], line["verdict"]) for line in lines(cli("classify", "--json", *bulky))]
    assert judged == [(f"{box}:{n}", box.name[:-1]) for box in bulky for n in range(1, 1201)]
    assert lines(cli("forget", "--json", bulky[1])) == [{"read": 1200, "forgotten": 1200}]


def test_a_killed_train_can_be_run_again(cli, bulky, state_dir, engine):
    arguments = ["train", "--json", "--ham", bulky[0], "--spam", bulky[1]]
    with subprocess.Popen(
        [sys.executable, "-m", "mailfilter", "--state-dir", state_dir, *arguments], stdout=subprocess.PIPE
    ) as train:
        wait_for(lambda: engine.store.lessons.extent("default").head)
        train.kill()
        train.communicate(timeout=30)  # Ends only when the workers have gone too.
    assert lines(cli(*arguments))[0]["lessons"] == {"ham": 1200, "spam": 1200, "sent": 0}


def test_training_on_one_missed_spam_is_a_correction(taught, cli):
    missed, sibling = (ham(900, subject="Offer", sender=f"{n}@{n}.example", body=f"{BORING} {n}") for n in "ab")
    assert lines(cli("classify", "--json", "-", stdin=sibling))[0]["verdict"] == "ham"
    cli("train", "--spam", "-", stdin=missed)
    assert lines(cli("classify", "--json", "-", stdin=sibling))[0]["verdict"] == "spam"


def test_mail_given_as_both_counts_as_ham(cli, sources):
    [summary] = lines(cli("train", "--json", "--spam", sources[0], "--ham", sources[0]))
    assert (summary["in_both"], summary["lessons"]["ham"], summary["lessons"]["spam"]) == (30, 30, 0)


def test_folders_are_taught_and_shown(taught, cli, tmp_path):
    def receipt(number):
        return compose(f"Receipt {number}", f"Order {number} was paid and has shipped.", "till@shop.example")

    cli("train", "--folder", "Receipts", write_mbox(tmp_path / "r", map(receipt, range(40))),
        "--folder", "inbox", write_mbox(tmp_path / "i", map(ham, range(100, 140))))  # fmt: skip
    assert lines(cli("classify", "--json", "-", stdin=receipt(99)))[0]["folder"] == "Receipts"
    assert lines(cli("classify", "--json", "-", stdin=ham(1000)))[0]["folder"] is None
    assert b"Folder:   Receipts" in cli("explain", "-", stdin=receipt(99)).stdout


def test_explain_shows_words_and_no_control_characters(taught, cli):
    message = spam(1000, subject="WINNER \x1b[2J", body=f"{SPAM_SENTENCES[2]} casino \x1b[2J")
    shown = cli("explain", "-", stdin=message).stdout
    assert b"Verdict:  spam" in shown
    assert b"jackpot" in shown
    assert b"\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["train"], 2, b"name some mail"),
        (["train", "--folder", "Receipts"], 2, b"--folder takes"),
        (["train", "--ham", "-", "--spam", "-"], 2, b"only once"),
        (["train", "--ham", "-"], 65, b"no mail in -"),
        (["train", "--ham", "missing.mbox"], 65, b"missing.mbox"),
        (["classify", "missing.mbox"], 65, b"missing.mbox"),
        (["explain", "-"], 65, b"no message"),
    ],
)
def test_bad_input_gets_a_clear_error(cli, arguments, status, complaint):
    assert complaint in cli(*arguments, status=status).stderr


def test_explain_takes_the_names_that_classify_prints(taught, cli, tmp_path):
    box = write_mbox(tmp_path / "box", [ham(1000), spam(1001)])
    for line in lines(cli("classify", "--json", box)):
        assert lines(cli("explain", "--json", line["source"]))[0]["score"] == pytest.approx(line["score"])
    assert b"holds no message" in cli("explain", f"{box}:3", status=65).stderr


def test_shared_options_may_follow_the_command(taught, cli):
    assert lines(cli("classify", "--json", "-", stdin=spam(1000)))[0]["verdict"] == "spam"
    assert lines(cli("classify", "--model", "other", "--json", "-", stdin=spam(1000)))[0]["reason"] == "untrained"


@pytest.mark.parametrize("command", ["filter", "status"])
def test_output_to_a_full_disk_is_a_temporary_failure(command, state_dir):
    with Path("/dev/full").open("wb") as full:
        arguments = [sys.executable, "-m", "mailfilter", "--state-dir", state_dir, command]
        done = subprocess.run(arguments, input=ham(1), stdout=full, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (75, b"mailfilter: [Errno 28] No space left on device\n")


def test_a_damaged_store_is_named_with_a_remedy(taught, cli, state_dir):
    with (state_dir / "mailfilter.db").open("r+b") as file:
        file.write(bytes(4096))
    assert b"`mailfilter repair`" in cli("classify", "-", status=75).stderr


@pytest.mark.parametrize("sender", ["Ann <a@x.org>", "<a@x.org>", "a@x.org,b@x.org", "mailto:a@x.org", "a@", "ann", ""])
@pytest.mark.parametrize("setting", ["[filter]\nallow = [{!r}]", "[filter]\nblock = [{!r}]"])
def test_a_listed_sender_that_can_never_match_is_refused(command, config_file, setting, sender):
    config_file.write_text(setting.format(sender))
    assert "matches no sender" in command("status", status=78)
