"""[store]: where lessons and history are kept, and for how long."""

import re
from typing import Annotated

from msgspec import Meta

from mailfilter.config.section import Section


class StoreSettings(Section, frozen=True, kw_only=True):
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
