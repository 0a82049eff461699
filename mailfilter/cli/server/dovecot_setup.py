"""What this machine's Dovecot is like, and the files that make it file spam and report drags."""

import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from jinja2 import Environment, PackageLoader

from mailfilter.cli.commands.install_service import call
from mailfilter.cli.server.changes import INCLUDE, Place, Settings
from mailfilter.errors import MailfilterError
from mailfilter.mail.folder_roles import Role, role_of_name

MOST_USERS = 1000  # That are looked up, to find who owns their mail.


class Dovecot:
    def __init__(self) -> None:
        listing = call("doveconf", "-n")
        if not (found := re.match(r"# (2\.[34])\.\S*(?: \(\w+\))?: (.+)", listing)):
            raise MailfilterError(f"init-server knows Dovecot 2.3 and 2.4, and this is {listing.split()[1]}")
        if "lmtp" not in call("doveconf", "protocols") or not shutil.which("sievec"):
            raise MailfilterError("Dovecot needs LMTP and Sieve: on Debian, install dovecot-lmtpd and dovecot-sieve")
        self.version, self.config = found[1], Path(found[2])
        self.scripts = self.config.parent / "mailfilter"
        self.socket = Path(call("doveconf", "-h", "base_dir").strip()) / "mailfilter-lmtp"
        self._settings = _flattened(listing)
        self._plugin = {path[-1]: value for path, value in self._settings.items() if path[:-1] in ((), ("plugin",))}
        inboxes = (path[0] for path, value in self._settings.items() if path[1:] == ("inbox",) and value == "yes")
        self._namespace = next(inboxes, "namespace inbox")

    def logins(self) -> list[str]:
        """Addresses first. Some user databases cannot be listed."""
        with suppress(MailfilterError):
            found = sorted(set(call("doveadm", "user", "*").split()) - {"nobody"})
            return [login for login in found if "@" in login] or found
        return []

    def owners(self, logins: list[str]) -> dict[str, int]:
        """The user id under which each one's mail is kept."""
        with suppress(MailfilterError, ValueError):
            uids = call("doveadm", "user", "-f", "uid", *logins[:MOST_USERS]).split()
            return dict(zip(logins[:MOST_USERS], map(int, uids), strict=True))
        return {}

    def maildirs(self, login: str) -> str | None:
        """A pattern for `train --mailboxes`, made from this user's Maildir. None if mail is kept otherwise."""
        with suppress(MailfilterError):
            fields = self._plugin | dict(re.findall(r"(?m)^(\w+)\t(.*)", call("doveadm", "user", login)))
            location = fields.get("mail", f"{fields.get('mail_driver')}:{fields.get('mail_path')}")  # 2.3, or 2.4.
            driver, _, path = location.partition(":")
            path = re.sub("^~", lambda _: fields.get("home", ""), path.partition(":")[0])
            name, _, domain = login.partition("@")
            wildcards = {login: "{user}@{domain}", name: "{user}", domain or "/": "{domain}"}
            pattern = str(Path(*(wildcards.get(part, part) for part in Path(path).parts[1:])))
            return f"/{pattern}" if driver == "maildir" and "{user}" in pattern else None
        return None

    def junk_folders(self) -> list[str]:
        """Spam goes to the first, which is one that every user has if there is such a one."""
        boxes: dict[str, dict[str, str]] = {}
        for (namespace, *rest), value in self._settings.items():
            if namespace == self._namespace and len(rest) == 2 and rest[0].startswith("mailbox "):
                boxes.setdefault(rest[0].removeprefix("mailbox ").strip('"'), {})[rest[1]] = value
        junk = [name for name, box in boxes.items() if "\\Junk" in box.get("special_use", "")]
        junk = junk or [name for name in boxes if role_of_name(name)[1] is Role.JUNK] or ["Junk"]
        return sorted(junk, key=lambda name: boxes.get(name, {}).get("auto", "no") == "no")

    def changes(self, spool: Path, group: str) -> Settings:
        programs = Path(self._plugin.get("sieve_pipe_bin_dir") or self.scripts)
        # Dovecot 2.3 numbers its scripts and rules, and stops at the first gap.
        others = (key for key, value in self._plugin.items() if value and f"{self.scripts}/" not in value)
        taken = {re.sub(r"(?<=\d)_(before|after)$", "", key) for key in others}

        def next_free(key: str, first: object) -> str:
            names = (f"{key}{first if number == 1 else number}" for number in count(1))
            taken.add(name := next(name for name in names if name not in taken))
            return name

        # To name one of these as global would take it away from the users.
        extensions = (f"{path[-1]} {value}" for path, value in self._settings.items() if "sieve_extensions" in path)
        users_extensions = [f"+{word.lstrip('+')}" for word in " ".join(extensions).split()]
        templates = Environment(loader=PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True)
        templates.globals.update(
            scripts=self.scripts, programs=programs, spool=spool, group=group, junk=self.junk_folders(),
            namespace=self._namespace.split()[1], prefix=self._settings.get((self._namespace, "prefix"), ""),
            next_free=next_free, users_extensions=users_extensions,
            words=lambda key, *more: " ".join(dict.fromkeys([*self._plugin.get(key, "").split(), *more])),
        )  # fmt: skip
        has_folder = re.search(r"(?m)^!include(_try)? +\S*conf\.d/\*\.conf", self.config.read_text("utf-8"))
        settings = self.config.parent / ("conf.d/95-mailfilter.conf" if has_folder else "mailfilter/dovecot.conf")
        files = {self.scripts / name: name for name in ("spam.sieve", "folders.sieve", "report.sieve", "rescue.sieve")}
        files |= {programs / "mailfilter-drag": "mailfilter-drag", settings: f"dovecot-{self.version}.conf"}
        return {
            **{Place("folder", str(each)): "root root 755" for each in (self.scripts, programs) if not each.exists()},
            **{Place("file", str(path)): templates.get_template(name).render() for path, name in files.items()},
            **({} if has_folder else {Place("include", str(self.config)): INCLUDE}),
        }

    def reload(self) -> None:
        """Users' processes may not write the compiled scripts. Without -c, sievec asks the Dovecot that is running."""
        if (self.scripts / "spam.sieve").exists():
            call("sievec", "-c", str(self.config), str(self.scripts))
        call("doveadm", "reload")


def _flattened(listing: str) -> dict[tuple[str, ...], str]:
    """Each setting that doveconf prints, by its sections and its name."""
    settings: dict[tuple[str, ...], str] = {}
    sections: list[str] = []
    for line in map(str.strip, listing.splitlines()):
        key, equals, value = line.partition(" =")
        if equals:
            settings[*sections, key] = value.strip(' "')
        elif line.endswith(" {"):
            sections.append(line.removesuffix(" {"))
        elif line == "}":
            sections.pop()
    return settings
