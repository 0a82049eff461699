"""An account's folders, as `init` lists them, offers to use them and makes them."""

from collections.abc import Iterator, Sequence
from typing import Any

from mailfilter.accounts.sync.layout import Layout, Role
from mailfilter.cli.prompts import ask, choose_some, confirm
from mailfilter.config.account import Account
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.imap.connection import Connection, ListedFolder
from mailfilter.imap.failures import Refused
from mailfilter.mail.folder_roles import role_of_path
from mailfilter.mail.printable import printable

_USES = {
    Role.INBOX: "watched for new mail",
    Role.JUNK: "where spam goes",
    Role.TRASH: "what you delete unread may count as spam",
    Role.SENT: "shows whom you write to",
    Role.DRAFTS: "left alone",
    Role.KEPT: "good mail to learn from",
    Role.ALL_MAIL: "archived mail to learn from",
    Role.IGNORED: "left alone",
}
NO_JUNK_YET = "there is no Junk folder yet, so the filter will make one"
NEWSLETTERS, UNSURE = "Newsletters", "Unsure"


def folder_lines(layout: Layout) -> Iterator[str]:
    width = min(40, max(map(len, layout.roles)))
    special: dict[str | None, str] = dict.fromkeys(layout.targets, "good mail is sorted into it")
    special |= {layout.newsletters: "where bulk mail goes", layout.unsure: "where unsure mail goes"}
    for role, use in _USES.items():
        for name in sorted(layout.having(role)):
            yield f"  {name:<{width}}  {special.get(name, use)}"
    for name in layout.missing:
        yield f"  {name:<{width}}  not there yet, so the filter will make it"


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
