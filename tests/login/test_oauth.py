"""Signing in and staying signed in, against a token server on loopback."""

import stat
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from msgspec.structs import replace

from mailfilter.config.login import Login, OAuth
from mailfilter.imap.connection import Secret
from mailfilter.login.credentials import CredentialError, secret_for
from mailfilter.login.oauth import Grant, token_path


@pytest.fixture
def login(authority):
    return Login(name="my mail", host="127.0.0.1", user="me@example.org", oauth=OAuth(**authority.keys))


@pytest.fixture
def token(login, state_dir, authority):
    """Sign in, and return a function that gives the token for a login."""
    Grant(login, state_dir).sign_in(authority.consent)
    return lambda **options: secret_for(login, state_dir, **options).value


@pytest.fixture
def skip_ahead(monkeypatch):
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def test_a_current_token_is_kept_privately_and_used_again(token, login, state_dir, authority):
    assert secret_for(login, state_dir) == Secret(authority.access_tokens[0], is_token=True)
    assert authority.requests == 1
    path = token_path(state_dir, login.name)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent, state_dir)] == [0o600, 0o700, 0o700]


@pytest.mark.parametrize("seconds", [3500, 30 * 86400], ids=["before", "after"])
def test_a_token_is_refreshed_before_and_after_it_expires(token, authority, skip_ahead, seconds):
    for turn in (1, 2, 3):
        skip_ahead(turn * seconds)
        assert token() == token() == authority.access_tokens[turn]


def test_a_token_that_the_mail_server_refused_is_replaced(token, authority):
    assert token(refresh=True) == authority.access_tokens[1]


def test_logins_at_the_same_time_share_one_refresh(token, authority, skip_ahead):
    skip_ahead(4000)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: token(), range(4))) == {authority.access_tokens[1]}


def test_a_revoked_grant_asks_for_a_new_sign_in(token, login, state_dir, authority):
    authority.refresh_tokens.clear()
    with pytest.raises(CredentialError, match=r"expired or revoked.*run `mailfilter sign-in 'my mail'`"):
        token(refresh=True)
    Grant(login, state_dir).sign_in(authority.consent)
    assert token(refresh=True) == authority.access_tokens[-1]


def test_missing_or_damaged_tokens_ask_for_a_sign_in(token, login, state_dir):
    path = token_path(state_dir, login.name)
    for damage in (lambda: path.write_text('{"access_to'), path.unlink):
        damage()
        with pytest.raises(CredentialError, match="not signed in: run `mailfilter sign-in"):
            token()


def test_an_outage_does_not_cost_the_sign_in(token, authority):
    for authority.outage in [(503, b"busy"), (429, {}), (200, b"<html>"), (200, []), (400, b"\xff"), (200, {})]:
        with pytest.raises(CredentialError) as failure:
            token(refresh=True)
        assert "sign-in" not in str(failure.value)
    authority.outage = None
    assert token(refresh=True) == authority.access_tokens[1]


def test_a_token_with_minutes_left_outlasts_an_outage(token, authority, skip_ahead):
    authority.outage = 503, b"busy"
    skip_ahead(3400)
    assert token() == authority.access_tokens[0]
    skip_ahead(3700)
    with pytest.raises(CredentialError, match="503"):
        token()


def test_a_wrong_client_is_named(login, state_dir, authority):
    wrong = replace(login, oauth=replace(login.oauth, client_secret="hunter2"))
    with pytest.raises(CredentialError, match=r"invalid_client.*oauth keys") as failure:
        Grant(wrong, state_dir).sign_in(authority.consent)
    assert "hunter2" not in f"{failure.value} {wrong}"


@pytest.mark.parametrize(
    ("pasted", "complaint"),
    [
        ("", "not from this sign-in"),
        ("http://[", "not from this sign-in"),
        ("http://localhost:47653/?code=theirs&state=other", "not from this sign-in"),
        ("http://localhost:47653/?error=access_denied&state={state}", "refused: access_denied"),
    ],
)
def test_a_wrong_address_is_not_traded_for_a_token(login, state_dir, authority, pasted, complaint):
    with pytest.raises(CredentialError, match=complaint):
        Grant(login, state_dir).sign_in(lambda url: pasted.format(state=parse_qs(urlsplit(url).query)["state"][0]))
    assert authority.requests == 0


def test_an_address_is_taken_as_browsers_show_it(login, state_dir, authority):
    Grant(login, state_dir).sign_in(lambda url: f" {authority.consent(url).removeprefix('http://')}#\r")
    assert secret_for(login, state_dir).value == authority.access_tokens[0]


def test_the_token_server_must_prove_who_it_is(token, authority, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(CredentialError, match="certificate"):
        token(refresh=True)
    assert authority.requests == 1


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        (65001, "grant admin consent for IMAP.AccessAsUser.All"),
        (90094, "grant admin consent"),
        (50194, "--token-url .* https://login.microsoftonline.com/TENANT/oauth2/v2.0/token"),
        (9002331, "/consumers/oauth2/v2.0/authorize"),
        (700016, "check the client id"),
        (7000218, "Mobile and desktop"),
    ],
)
def test_microsofts_errors_come_with_their_remedy_wherever_they_show(token, login, state_dir, authority, code, remedy):
    for pasted in (
        f"http://localhost:47653/?error=access_denied&error_description=AADSTS{code}%3a+No",
        f"AADSTS{code}",
    ):
        with pytest.raises(CredentialError, match=remedy):
            Grant(login, state_dir).sign_in(lambda _, pasted=pasted: pasted)
    authority.outage = 400, {"error": "invalid_grant", "error_description": f"AADSTS{code}: No. Trace ID: 1"}
    with pytest.raises(CredentialError, match=remedy):
        token(refresh=True)
