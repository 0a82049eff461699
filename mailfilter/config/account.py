"""[[account]]: an IMAP mailbox to watch."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from mailfilter.config.login import Login, Text

_KEYWORD = re.compile(r"[A-Za-z0-9$&'+,./:;<=>?@^_|~!#-]{1,50}")  # An atom (RFC 3501, 9) that Dovecot takes.


class Account(Login, frozen=True, kw_only=True):
    model: str = ""
    learn_from_first_account: bool = True
    junk_folder: str = ""
    spam_action: Literal["move", "tag"] = "move"
    spam_keyword: str = "$Junk"
    rescue: Literal["trusted", "sure", "off"] = "trusted"
    unsure_folder: str = ""
    newsletters_folder: str = ""
    sort_into: tuple[Text, ...] = ()
    sort_keywords: dict[str, str] = {}  # By folder: tag mail with this, and leave it in the inbox.  # noqa: RUF012
    ignore_folders: tuple[Text, ...] = ()
    addresses: tuple[str, ...] = ()
    authserv_ids: tuple[str, ...] = ()
    digest: bool = False
    poll_seconds: Annotated[float, Meta(ge=0.1, le=240)] = 60  # Each poll renews IDLE, which Yahoo ends at 300 s.
    timeout_seconds: Annotated[float, Meta(ge=1, le=300)] = 60
    settle_days: Annotated[float, Meta(ge=0, le=60)] = 3
    download_budget_mb: Annotated[float, Meta(ge=0, le=1e6)] = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        named = [
            ("spam_keyword", self.spam_keyword),
            *(("sort_keywords", each) for each in self.sort_keywords.values()),
        ]
        for key, keyword in named:
            if not _KEYWORD.fullmatch(keyword):
                raise ValueError(f"{key} has {keyword!r}: write one word of up to 50 ASCII letters, digits, $, - or _")
        uses = {"inbox": "the inbox"}
        for key, name in {"junk_folder": self.junk_folder, **self.own_folders}.items():
            if name and uses.setdefault(name.casefold(), key) != key:
                raise ValueError(f"{key} is {uses[name.casefold()]}: name another folder, or leave the key out")
        for key, name in self.own_folders.items():
            if "*" in name or not name.isprintable():
                raise ValueError(f"{key} is {name!r}: write the name of one folder")

    @property
    def mail_addresses(self) -> list[str]:
        """The login too, if it is one."""
        return [address for address in (self.user, *self.addresses) if "@" in address]

    @property
    def sorts(self) -> bool:
        return bool(self.sort_into or self.sort_keywords or self.newsletters_folder)

    @property
    def own_folders(self) -> dict[str, str]:
        """By key: the folders that the filter makes if they are missing."""
        named = {"unsure_folder": self.unsure_folder, "newsletters_folder": self.newsletters_folder}
        return {key: name for key, name in named.items() if name}


def check_accounts(accounts: Sequence[Account]) -> None:
    if len({account.name for account in accounts}) < len(accounts):
        raise ValueError("two accounts have the same name: rename one")
