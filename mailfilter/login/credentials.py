"""Logs in with a password or token that is fetched afresh each time. No error, log line or repr holds a secret."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mailfilter.config.login import Login
from mailfilter.errors import MailfilterError
from mailfilter.imap.connection import Connection, Secret
from mailfilter.imap.failures import LoginRefused

COMMAND_SECONDS = 60
MAX_SECRET_BYTES = 16 * 1024  # Microsoft's tokens take a few kB.
CREDENTIAL_STORE = "/etc/credstore"  # Where LoadCredential=NAME looks, and so where we look outside the service.


class CredentialError(MailfilterError):
    """There is no secret to log in with. The mail server has not been asked."""


def configured_secret(login: Login) -> Secret:
    """May block for a minute."""
    if login.token_command:
        return Secret(_from_command(login.token_command, "token_command"), is_token=True)
    if login.password_command:
        return Secret(_from_command(login.password_command, "password_command"))
    if login.password_file:
        return Secret(_from_file(login.password_file, "password_file"))
    folder = Path(os.environ.get("CREDENTIALS_DIRECTORY", CREDENTIAL_STORE))
    return Secret(_from_file(folder / login.password_credential, "password_credential"))


def _from_file(path: Path, key: str) -> str:
    try:
        with path.open("rb") as file:
            return first_line(file.readline(MAX_SECRET_BYTES + 1), f"{key} {path}")
    except OSError as error:
        raise CredentialError(f"cannot read {key} {path}: {error.strerror}") from None


def _from_command(command: str, key: str) -> str:
    # Neither the command nor its output is quoted in errors: either may hold the secret.
    try:
        done = subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, timeout=COMMAND_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise CredentialError(f"{key} gave no answer in {COMMAND_SECONDS} s: it must not wait for input") from None
    except (OSError, ValueError) as error:
        raise CredentialError(f"cannot run {key}: {error}") from None
    if done.returncode:
        raise CredentialError(f"{key} exited with status {done.returncode}: run it by hand to see why")
    return first_line(done.stdout, f"the output of {key}")


def first_line(content: bytes, source: str) -> str:
    """The secret in `content`. Spaces count; the line end does not."""
    line = content.partition(b"\n")[0].removesuffix(b"\r")
    if len(line) > MAX_SECRET_BYTES:
        raise CredentialError(f"the first line of {source} is over {MAX_SECRET_BYTES >> 10} kB: is it the secret?")
    try:
        secret = line.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CredentialError(f"{source} is not UTF-8: save it in that encoding") from None
    if not secret or "\0" in secret or "\r" in secret:
        raise CredentialError(f"{source} must hold the secret as plain text on its first line")
    return secret


@contextmanager
def connect(login: Login, state_dir: Path, timeout: float = 60) -> Iterator[Connection]:
    secret = secret_for(login, state_dir)
    try:
        connection = Connection(login, secret, timeout)
    except LoginRefused:
        if not secret.is_token:
            raise
        connection = Connection(login, secret_for(login, state_dir, refresh=True), timeout)
    try:
        yield connection
        connection.log_out()
    finally:
        connection.close()


def secret_for(login: Login, state_dir: Path, *, refresh: bool = False) -> Secret:
    """May block for a minute. Pass `refresh` after the server has refused a token that seemed current."""
    if login.oauth:
        from mailfilter.login.oauth import Grant

        return Secret(Grant(login, state_dir).access_token(refresh=refresh), is_token=True)
    return configured_secret(login)
