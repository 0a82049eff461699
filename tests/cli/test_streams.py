"""Commands whose standard streams are closed or full, and what `--json` sends to a terminal."""

import json
import subprocess
import sys

import pytest

from mailfilter.cli.output import json_line
from tests.mailbag import spam


@pytest.fixture
def shell(trained, state_dir, tmp_path):
    (tmp_path / "spam.eml").write_bytes(spam(1000))

    def run(line):
        script = f'"$0" -m mailfilter --state-dir "$1" {line}'
        command = ["sh", "-c", script, sys.executable, state_dir]
        return subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, check=False)

    return run


@pytest.mark.parametrize("line", ["status >&-", "classify spam.eml >&-", "export - >&-", "import - <&-"])
def test_output_that_would_be_lost_or_input_that_is_missing_is_an_error(shell, line):
    done = shell(line)
    assert done.returncode in (1, 65, 75)
    assert done.stderr.startswith(b"mailfilter: ") and done.stderr.count(b"\n") == 1


def test_streams_that_are_not_needed_may_be_closed(shell):
    done = shell("classify spam.eml <&- 2>&-")
    assert (done.returncode, done.stdout.split()[0]) == (0, b"spam")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_complaint_that_cannot_be_written_changes_neither_output_nor_status(shell, redirection):
    done = shell(f"classify missing.eml {redirection}")
    assert (done.returncode, done.stdout) == (65, b"")


def test_json_holds_no_character_that_could_act_on_a_terminal():
    text = "\x1b[2J\x7f\x9b2J \u202egpj.exe \u2028 Büro \U0001f600"
    line = json_line({text: [text]})
    assert line.isascii() and line.isprintable()
    assert json.loads(line) == {text: [text]}
