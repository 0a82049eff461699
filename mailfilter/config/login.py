"""The keys of an [[account]] that say where and how to log in."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from mailfilter.config.address import Address
from mailfilter.config.sections import Section

SECRET_KEYS = ("password_file", "password_command", "password_credential", "token_command", "oauth")
MAX_NAME_BYTES = 80  # Names become file names, where a byte can take three characters.

Text = Annotated[str, Meta(min_length=1)]


class OAuth(Section, frozen=True, kw_only=True):
    """The application that the user registered with their provider."""

    provider: Literal["google", "microsoft"]
    client_id: Text
    client_secret: str = ""
    authorize_url: str = ""
    token_url: str = ""

    def __post_init__(self) -> None:
        for key, url in (("authorize_url", self.authorize_url), ("token_url", self.token_url)):
            if url and not (url.startswith("https://") and urlsplit(url).hostname):
                raise ValueError(f"{key} is {url!r}: write an address that starts with https://")

    def __repr__(self) -> str:
        return f"OAuth({self.provider}, {self.client_id})"


class Login(Section, frozen=True, kw_only=True):
    name: Text
    host: str
    user: Text
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    security: Literal["tls", "starttls", "none"] = "tls"
    ca_file: Path | None = None
    password_file: Path | None = None
    password_command: str = ""
    password_credential: str = ""
    token_command: str = ""
    oauth: OAuth | None = None

    def __post_init__(self) -> None:
        if not self.name.isprintable() or len(self.name.encode()) > MAX_NAME_BYTES:
            raise ValueError(f"name is {self.name!r}: choose a printable one of up to {MAX_NAME_BYTES} bytes")
        if not self.user.isprintable():
            raise ValueError(f"user is {self.user!r}: remove the control characters")
        if not re.fullmatch(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*", self.host):
            raise ValueError(f'host is {self.host!r}: write the name alone, as in "imap.example.org"; port is a key')
        if self.security == "none" and not Address(self.host.lower()).is_local:
            raise ValueError(
                f'security = "none" would send the password to {self.host} in the clear: use "tls" or "starttls"'
            )
        if "/" in self.password_credential:
            raise ValueError("password_credential is the name in LoadCredential=; for a path, use password_file")
        given = [key for key in SECRET_KEYS if getattr(self, key)]
        if not given:
            raise ValueError(f"there is no way to log in: add one of {', '.join(SECRET_KEYS)}")
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are alternatives: keep one")

    @property
    def effective_port(self) -> int:
        return self.port or (993 if self.security == "tls" else 143)
