"""Where a password comes from, and that no complaint shows it."""

import pytest

from mailfilter.config.login import Login
from mailfilter.imap.connection import Secret
from mailfilter.login import credentials
from mailfilter.login.credentials import CredentialError, secret_for


@pytest.fixture
def secret(state_dir):
    return lambda **keys: secret_for(Login(name="home", host="127.0.0.1", user="me", **keys), state_dir)


@pytest.mark.parametrize("saved", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", "{}\nlogin: me\n", "{}\n\n"])
def test_a_password_file_is_read_as_editors_save_it(secret, tmp_path, saved):
    (tmp_path / "password").write_bytes(saved.format(' pä"ss ').encode())
    assert secret(password_file=tmp_path / "password") == Secret(' pä"ss ')


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (b"", "first line"),
        (b"\nhunter2", "first line"),
        ("hunter2".encode("utf-16"), "not UTF-8"),
        ("hunter2".encode("utf-16-le"), "plain text"),
        (b"hunter2" * 5000, "over 16 kB"),
    ],
    ids=["empty", "blank line", "utf-16", "utf-16 unmarked", "huge"],
)
def test_an_unusable_password_file_is_named(secret, tmp_path, saved, complaint):
    (tmp_path / "password").write_bytes(saved)
    with pytest.raises(CredentialError, match=complaint) as failure:
        secret(password_file=tmp_path / "password")
    assert f"password_file {tmp_path}" in str(failure.value)
    assert "hunter2" not in str(failure.value)


def test_a_systemd_credential(secret, tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    with pytest.raises(CredentialError, match="cannot read password_credential"):
        secret(password_credential="home")
    (tmp_path / "home").write_text("hunter2")
    assert secret(password_credential="home") == Secret("hunter2")


def test_commands_give_passwords_and_tokens(secret):
    assert secret(password_command="printf 'hunter2\\nnotes' | cat") == Secret("hunter2")
    assert secret(token_command="echo hunter2") == Secret("hunter2", is_token=True)
    assert "hunter2" not in repr(Secret("hunter2"))


@pytest.mark.parametrize(
    ("command", "complaint"),
    [("echo hunter2; echo hunter2 >&2; exit 3", "status 3"), (": hunter2", "first line"), ("cat # hunter2", "first")],
)
def test_a_failing_command_is_not_quoted(secret, command, complaint):
    with pytest.raises(CredentialError, match=complaint) as failure:
        secret(password_command=command)
    assert "hunter2" not in str(failure.value)


def test_a_command_that_hangs_is_given_up(secret, monkeypatch):
    monkeypatch.setattr(credentials, "COMMAND_SECONDS", 0.2)
    with pytest.raises(CredentialError, match="no answer"):
        secret(password_command="exec sleep 60")
