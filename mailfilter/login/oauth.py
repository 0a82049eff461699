"""OAuth2 for an installed application (RFC 8252): a code with PKCE once, then refreshes.

Nothing listens for the redirect. The user copies its address from a browser on any machine, so a server needs no
screen. The device flow would be neater, but Google does not allow it for mail.
"""

import fcntl
import re
import secrets
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import Request, build_opener

import msgspec
from oauthlib.oauth2 import MismatchingStateError, MissingCodeError, OAuth2Error, WebApplicationClient

from mailfilter.config.login import Login
from mailfilter.login.credentials import CredentialError
from mailfilter.private_files import write_private

REDIRECT = "http://localhost:47653"  # Both providers accept any port on localhost.
EARLY_SECONDS = 300
TIMEOUT_SECONDS = 30
MAX_REPLY_BYTES = 1 << 20
SIGN_IN_ERRORS = frozenset({"invalid_grant", "interaction_required", "consent_required", "login_required"})


class Authority(NamedTuple):
    authorize_url: str
    token_url: str
    scope: str
    extras: dict[str, str]


AUTHORITIES = {
    "google": Authority(
        "https://accounts.google.com/o/oauth2/v2/auth",
        "https://oauth2.googleapis.com/token",
        "https://mail.google.com/",
        {"access_type": "offline", "prompt": "consent"},  # Or a second sign-in may bring no refresh token.
    ),
    "microsoft": Authority(
        "https://login.microsoftonline.com/common/oauth2/v2.0/authorize",
        "https://login.microsoftonline.com/common/oauth2/v2.0/token",
        "https://outlook.office.com/IMAP.AccessAsUser.All offline_access",
        {},
    ),
}

_TENANT = (
    "give --authorize-url and --token-url (in the config, authorize_url and token_url) as "
    "https://login.microsoftonline.com/{0}/oauth2/v2.0/authorize and https://login.microsoftonline.com/{0}/oauth2/v2.0/token"
)
# By the numbers of Microsoft's AADSTS errors.
MICROSOFT_REMEDIES = {
    (65001, 65004, 90094, 90095): "the application lacks consent. By default only an administrator can give it: ask "
    "yours to grant admin consent for IMAP.AccessAsUser.All, in Entra under the application's API permissions",
    (50194,): f"the application is for one tenant: {_TENANT.format('TENANT')}, where TENANT is its directory id",
    (9002331, 9002346): f"the application is for personal accounts only: {_TENANT.format('consumers')}",
    (50020, 90002, 700016): "the application, the tenant and your account do not belong together: check the client id "
    "and any tenant in the URLs, and that the application's supported account types in Entra include yours",
    (50011, 500113, 7000218): "in Entra, give the application the redirect URI http://localhost, under the platform "
    '"Mobile and desktop applications" and not under "Web"',
    (50105, 53003): "your organisation blocks this sign-in: ask an administrator to allow you the application",
}


class _Tokens(msgspec.Struct):
    access_token: str
    refresh_token: str = ""
    expires_at: float = 0


def token_path(state_dir: Path, account: str) -> Path:
    return state_dir / "tokens" / f"{quote(account, safe='')}.json"


class Grant:
    """One account's permission to log in, kept in the state folder. Every failure is a CredentialError."""

    def __init__(self, login: Login, state_dir: Path) -> None:
        assert login.oauth
        self._login = login
        self._application = login.oauth
        self._authority = AUTHORITIES[login.oauth.provider]
        self._client = WebApplicationClient(login.oauth.client_id)
        self._path = token_path(state_dir, login.name)
        self._advice = f"run `mailfilter sign-in {shlex.quote(login.name)}`"

    def sign_in(self, visit: Callable[[str], str]) -> None:
        """`visit` takes the address for the user to open, and returns the one where their browser ended."""
        state, verifier = secrets.token_urlsafe(), self._client.create_code_verifier(64)
        address = self._client.prepare_request_uri(
            self._application.authorize_url or self._authority.authorize_url,
            redirect_uri=REDIRECT,
            scope=self._authority.scope,
            state=state,
            code_challenge=self._client.create_code_challenge(verifier, "S256"),
            code_challenge_method="S256",
            login_hint=self._login.user,
            **self._authority.extras,
        )
        code = self._code_in(visit(address), state)
        secret = self._application.client_secret or None
        tokens = self._request(
            self._client.prepare_request_body(code, REDIRECT, code_verifier=verifier, client_secret=secret)
        )
        if not tokens.refresh_token:
            raise CredentialError("the provider gave no refresh token: allow the application offline access")
        with self._locked():
            write_private(self._path, msgspec.json.encode(tokens))

    def access_token(self, *, refresh: bool = False) -> str:
        with self._locked():
            try:
                tokens = msgspec.json.decode(self._path.read_bytes(), type=_Tokens)
            except (FileNotFoundError, msgspec.DecodeError):
                raise CredentialError(f"this account is not signed in: {self._advice}") from None
            if refresh or tokens.expires_at < time.time() + EARLY_SECONDS:
                try:
                    tokens = self._refreshed(tokens.refresh_token)
                except CredentialError:
                    if refresh or tokens.expires_at < time.time():
                        raise
                    return tokens.access_token
                write_private(self._path, msgspec.json.encode(tokens))
            return tokens.access_token

    def _refreshed(self, refresh_token: str) -> _Tokens:
        body = self._client.prepare_refresh_body(
            refresh_token=refresh_token,
            scope=self._authority.scope,
            client_id=self._application.client_id,
            client_secret=self._application.client_secret or None,
        )
        tokens = self._request(body)
        tokens.refresh_token = tokens.refresh_token or refresh_token  # Microsoft sends a new one; Google does not.
        return tokens

    def _code_in(self, address: str, state: str) -> str:
        _raise_microsofts_error(address)
        try:
            # oauthlib insists on https, which a loopback redirect does not have (RFC 8252, 7.3).
            secure = f"https://localhost/?{urlsplit(address.strip()).query}"
            return str(self._client.parse_request_uri_response(secure, state)["code"])
        except (MismatchingStateError, MissingCodeError, ValueError):
            raise CredentialError(
                f"that address is not from this sign-in: try again, and paste all of the one that starts {REDIRECT}"
            ) from None
        except OAuth2Error as error:
            raise CredentialError(f"the sign-in was refused: {_reason(error)}") from None

    def _request(self, body: str) -> _Tokens:
        url = self._application.token_url or self._authority.token_url
        try:
            return msgspec.convert(dict(self._client.parse_request_body_response(_post(url, body))), _Tokens)
        except OAuth2Error as error:
            _raise_microsofts_error(error.description)
            if error.error in SIGN_IN_ERRORS:
                raise CredentialError(f"the provider wants a new sign-in ({_reason(error)}): {self._advice}") from None
            raise CredentialError(f"{url} gave no token ({_reason(error)}): check the account's oauth keys") from None
        except (OSError, HTTPException) as error:
            raise CredentialError(f"cannot get a token from {url}: {error}") from None
        except (ValueError, TypeError, AttributeError):
            raise CredentialError(f"{url} did not answer as a token server does") from None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Among threads and processes alike, since a refresh can replace the refresh token."""
        try:
            for folder in (self._path.parent.parent, self._path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.with_suffix(".lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise CredentialError(f"cannot keep tokens in {self._path}: {error.strerror}") from None


def _post(url: str, body: str) -> str:
    request = Request(url, body.encode(), {"Accept": "application/json"})
    try:
        reply = build_opener().open(request, timeout=TIMEOUT_SECONDS)  # urlopen would keep the first certificates.
    except HTTPError as error:
        if error.code not in (400, 401):  # These carry an OAuth2 error (RFC 6749, 5.2).
            raise
        reply = error
    with reply:
        return str(reply.read(MAX_REPLY_BYTES), "utf-8")


def _raise_microsofts_error(text: str) -> None:
    for code in re.findall(r"AADSTS(\d{1,9})", text):
        for codes, remedy in MICROSOFT_REMEDIES.items():
            if int(code) in codes:
                raise CredentialError(f"Microsoft refused with AADSTS{code}: {remedy}. Then sign in again")


def _reason(error: OAuth2Error) -> str:
    return " ".join(f"{error.error} {error.description}".split())[:300]
