"""What each folder of an account is for. No I/O."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mailfilter.config.account import Account
from mailfilter.imap.connection import ListedFolder
from mailfilter.lesson import INBOX
from mailfilter.mail.folder_roles import Role as Role
from mailfilter.mail.folder_roles import folded, role_of_name
from mailfilter.store.mailbox.messages import JUNK

# RFC 6154, and the XLIST names before it.
_ATTRIBUTES = {
    "\\junk": Role.JUNK, "\\spam": Role.JUNK, "\\trash": Role.TRASH, "\\sent": Role.SENT, "\\drafts": Role.DRAFTS,
    **dict.fromkeys(["\\all", "\\allmail", "\\flagged", "\\starred", "\\important", "\\inbox"], Role.IGNORED),
    **dict.fromkeys(["\\snoozed", "\\scheduled"], Role.IGNORED),
}  # fmt: skip
_UNSELECTABLE = {"\\noselect", "\\nonexistent"}
_ARCHIVE = re.compile(r"(archives?|archiv|archivo|archivio|archief|arquivo|arkiv|архив|归档|アーカイブ)(/|$)")

_GMAIL = ("[gmail]", "[google mail]")
_CONTAINERS = ("inbox", *_GMAIL)  # Some servers keep their special folders inside these.


class Layout:
    def __init__(
        self,
        listing: Sequence[ListedFolder],
        account: Account | None = None,
        first_names: Mapping[str, str] | None = None,
    ) -> None:
        """`first_names` has the earlier names of renamed folders, by which the config may still know them."""
        self._listed = {folder.name: folder for folder in listing if not folder.attributes & _UNSELECTABLE}
        self._first_names = first_names or {}
        self._containers = [folder for folder in listing if folder.name not in self._listed]
        self.complaints: list[str] = []
        self.junk = self._find_junk(account.junk_folder if account else "")
        self.roles = self._assign_roles(account)
        self.targets: list[str] = []
        self.keywords: dict[str, str] = {}  # For the targets that tag.
        self.unsure: str | None = None
        self.newsletters: str | None = None
        self.missing: list[str] = []  # Of the folders that the filter makes.
        if account:
            self.unsure = self._find_own("unsure_folder", account.unsure_folder)
            self.newsletters = self._find_own("newsletters_folder", account.newsletters_folder)
            self._find_targets(account)
        kept = [self._listed[name] for name in self.having(Role.KEPT) if name not in (*self.targets, self.unsure)]
        self.archives = {folder.name for folder in kept if _is_archive(folder)}

    def having(self, *roles: Role) -> list[str]:
        return [name for role in roles for name, found in self.roles.items() if found is role]

    def leave_out(self, name: str) -> None:
        self.roles[name] = Role.IGNORED
        self.targets = [target for target in self.targets if target != name]
        self.unsure, self.newsletters = (None if each == name else each for each in (self.unsure, self.newsletters))

    def label(self, name: str) -> str:
        """The folder as the store's messages name it."""
        return JUNK if name == self.junk else name

    def target_named(self, name: str) -> str | None:
        """The kept folder that a rule or a request means."""
        kept = self.having(Role.KEPT)
        return name if name in kept else next(iter(self._matching([name], kept)), None)

    def _find_junk(self, configured: str) -> str | None:
        if configured:
            found = [configured] if configured in self._listed else self._matching([configured], self._listed)
            if not found:
                self.complaints.append(f"junk_folder is {configured!r}, and there is no such folder: create it")
            elif (role := _guess(self._listed[found[0]])[1]) in (Role.TRASH, Role.SENT, Role.DRAFTS):
                harm = "all that goes there would be learned as spam"
                self.complaints.append(f"junk_folder is the {role} folder, and {harm}: name another")
                return None
            return next(iter(found), None)
        guesses = [(_guess(folder), name) for name, folder in self._listed.items() if folder.is_personal]
        return min(((rank, name) for (rank, role), name in guesses if role is Role.JUNK), default=(0, None))[1]

    def _assign_roles(self, account: Account | None) -> dict[str, Role]:
        roles: dict[str, Role] = {}
        for folder in [*self._listed.values(), *self._containers]:
            role = _guess(folder)[1] if folder.is_personal else Role.IGNORED
            roles[folder.name] = Role.IGNORED if role is Role.JUNK else role  # A second Junk is no place for ham.
        if account:
            # A folder of the user's own may happen to be called Notes.
            named = self._matching([name for name in account.sort_into if "*" not in name], self._listed)
            roles |= {name: Role.KEPT for name in named if _is_ignored_by_name(self._listed[name])}
        if self.junk:
            roles[self.junk] = Role.JUNK
        for name in sorted(roles):
            separator = self._listed[name].separator if name in self._listed else ""
            parent = roles.get(name.rpartition(separator)[0] if separator else "", Role.KEPT)
            if roles[name] is Role.KEPT and parent not in (Role.KEPT, Role.INBOX):
                roles[name] = parent if parent in (Role.TRASH, Role.SENT) else Role.IGNORED
        for name in self._matching(account.ignore_folders if account else (), self._listed):
            if roles[name] in (Role.KEPT, Role.SENT, Role.ALL_MAIL):
                roles[name] = Role.IGNORED
        return {INBOX: Role.INBOX} | {name: roles[name] for name in self._listed if name != INBOX}

    def _find_own(self, key: str, configured: str) -> str | None:
        if not configured:
            return None
        if found := self.target_named(configured):
            return found
        if self._matching([configured], self._listed):
            self.complaints.append(f"{key} is {configured!r}, which is no folder for good mail: name another")
        else:
            self.missing.append(configured)
        return None

    def _find_targets(self, account: Account) -> None:
        kept = [name for name in self.having(Role.KEPT) if name != self.unsure]
        self.targets = self._matching([*account.sort_into, *account.sort_keywords], kept)
        if self.newsletters and self.newsletters not in self.targets:
            self.targets.append(self.newsletters)
        for pattern, keyword in account.sort_keywords.items():
            self.keywords |= dict.fromkeys(self._matching([pattern], kept), keyword)
        for key, patterns in (("sort_into", account.sort_into), ("sort_keywords", account.sort_keywords)):
            for pattern in patterns:
                if "*" not in pattern and not self._matching([pattern], kept):
                    self.complaints.append(f"{key} names {pattern!r}, which is no folder that mail can be sorted into")

    def _matching(self, patterns: Iterable[str], names: Iterable[str]) -> list[str]:
        """Only * is special, since folder names have brackets. A name follows its folder through a renaming."""
        wanted = set(map(folded, patterns))
        if not wanted:
            return []
        matches = re.compile("|".join(re.escape(each).replace(r"\*", ".*") for each in wanted), re.S).fullmatch

        def is_wanted(folder: ListedFolder) -> bool:
            first_name = self._first_names.get(folder.name, "")
            was_wanted = first_name not in self._listed and wanted & _spellings(first_name, folder.separator)
            return bool(was_wanted) or any(map(matches, _spellings(folder.name, folder.separator)))

        return [name for name in names if is_wanted(self._listed[name])]


def _spellings(name: str, separator: str) -> set[str]:
    """The config may write any separator as /, and leave out the inbox under which some servers keep all folders."""
    path = folded(name).replace(separator or "/", "/")
    return {folded(name), path, path.removeprefix("inbox/")}


def _guess(folder: ListedFolder) -> tuple[int, Role]:
    """A role, after the rank of the evidence for it: the lower, the surer."""
    if folder.name == INBOX:
        return 0, Role.INBOX
    parent, _, leaf = folded(folder.name).rpartition(folder.separator or "\0")
    if parent in _GMAIL and not folder.attributes.isdisjoint({"\\all", "\\allmail"}):
        return 0, Role.ALL_MAIL
    for attribute, role in _ATTRIBUTES.items():
        if attribute in folder.attributes:
            return 0, role
    return role_of_name(leaf) if not parent or parent in _CONTAINERS else (0, Role.KEPT)


def _is_archive(folder: ListedFolder) -> bool:
    paths = _spellings(folder.name, folder.separator)
    return "\\archive" in folder.attributes or any(_ARCHIVE.match(path) for path in paths)


def _is_ignored_by_name(folder: ListedFolder) -> bool:
    rank, role = _guess(folder)
    return rank > 0 and role is Role.IGNORED
