"""What `init` offers to do with an account's folders."""

from collections.abc import Sequence
from typing import Any

from mailfilter.accounts.sync.folders import Layout, Role
from mailfilter.cli.prompts import ask, choose_some, confirm
from mailfilter.config.account import Account
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.imap.connection import Connection, ListedFolder
from mailfilter.imap.failures import Refused
from mailfilter.mail.folder_roles import role_of_path
from mailfilter.mail.printable import printable

NEWSLETTERS, UNSURE = "Newsletters", "Unsure"


def offer_folders(account: Account, layout: Layout) -> dict[str, Any]:
    """Ask about all that the options have left open, and return the keys that the answers set."""
    keys: dict[str, Any] = {}
    if not account.sort_into:
        print("\nmailfilter can also file good mail into your folders, as it sees you do.")
        kept = sorted(name for name in layout.having(Role.KEPT) if name != layout.unsure)
        chosen = choose_some("Sort into which", kept) if kept else []
        if names := list(dict.fromkeys([*chosen, *_new_folders()])):
            keys["sort_into"] = names
    if not account.newsletters_folder and confirm(f"File newsletters and list mail in {NEWSLETTERS}, from today"):
        keys["newsletters_folder"] = NEWSLETTERS
    return keys


def absent_folders(account: Account, listing: Sequence[ListedFolder]) -> list[str]:
    """Of those that the account names."""
    layout = Layout(listing, account)
    junk = [account.junk_folder] if account.junk_folder and not layout.junk else []
    targets = [name for name in account.sort_into if "*" not in name and not layout.target_named(name)]
    return list(dict.fromkeys([*junk, *targets, *layout.missing]))


def layout_once_made(account: Account, listing: Sequence[ListedFolder]) -> Layout:
    """Raises UsageError if the account would not work even with all its folders."""
    made = [ListedFolder(name) for name in absent_folders(account, listing)]
    layout = Layout([*made, *listing], account)
    if layout.complaints:
        raise UsageError(f"{'; '.join(layout.complaints)}. Nothing was written.")
    return layout


def make_folders(connection: Connection, names: list[str]) -> None:
    for name in names:
        try:
            connection.create(name)
        except Refused as error:
            raise MailfilterError(f"cannot make the folder {name!r}: {error}. No config was written.") from None
        print(printable(f"Made the folder {name}"))


def _new_folders() -> list[str]:
    while True:
        answer = ask("New folders to make and sort into (names, with commas between)", "none")
        names = [] if answer.lower() in ("none", "no", "n") else [name.strip() for name in answer.split(",")]
        unfit = [name for name in names if "*" in name or role_of_path(name.split("/")) is not Role.KEPT]
        if not unfit:
            return list(filter(None, names))
        print(printable(f"Mail cannot be sorted into {unfit[0]}."))
