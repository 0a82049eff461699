"""The base of every table of the config file, and the two small ones: [store] and [web]."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from mailfilter.config.address import parse_address


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the config file. Raise ValueError in __post_init__ to refuse it: name the key and the fix."""


class StoreSettings(Section, frozen=True, kw_only=True):
    """Where lessons and history are kept, and for how long."""

    url: str = ""
    lesson_days: Annotated[int, Meta(ge=30, le=36500)] = 730
    history_days: Annotated[int, Meta(ge=0, le=36500)] = 90
    backups: Annotated[int, Meta(ge=0, le=365)] = 3

    def __post_init__(self) -> None:
        # A stray @ or / would make part of the password a host name, which errors quote.
        if self.url and not re.fullmatch(r"postgres(?:ql)?://(?:[^@/?]*@)?[^@]*", self.url):
            raise ValueError(
                'url must look like "postgresql://user:password@host/database", with any other @, / or ? '
                "written as %40, %2F or %3F; leave it out to use SQLite"
            )

    def __repr__(self) -> str:
        return f"StoreSettings({'PostgreSQL' if self.url else 'SQLite'})"


class WebSettings(Section, frozen=True, kw_only=True):
    """The status page."""

    listen: str = "127.0.0.1:8025"
    url: str = ""  # Where browsers find the page, if that is not `listen`.

    def __post_init__(self) -> None:
        address = parse_address(self.listen)
        if self.url and not re.fullmatch(r"https?://(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?/?", self.url, re.ASCII):
            raise ValueError(f'url is {self.url!r}: write a scheme and a host, as in "https://filter.example.org"')
        if not self.url and (address.path or not address.is_local):
            raise ValueError(
                f"listen is {self.listen!r}, which is not a loopback port: the page shows private mail, so put a proxy "
                'with TLS in front of it and add its address, as in url = "https://filter.example.org"'
            )

    @property
    def origin(self) -> str:
        return self.url.rstrip("/").lower() or f"http://{parse_address(self.listen)}"
