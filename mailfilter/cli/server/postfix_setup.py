"""What this machine's Postfix is like, and the settings that send its mail through mailfilter."""

import re
from pathlib import Path

from mailfilter.cli.commands.install_service import call
from mailfilter.cli.server.changes import Place, Settings, read
from mailfilter.errors import MailfilterError

_LOCAL_LMTP = re.compile(r"lmtp:(unix:|(inet:)?\[?(127\.0\.0\.1|::1|localhost)\b)")
_SUBMISSION = re.compile(r"(\S*:)?(submissions?|smtps|587|465) |.*smtpd_sasl_auth_enable ?= ?yes")


class Postfix:
    def __init__(self) -> None:
        lines = (line.partition("=") for line in call("postconf", "-x").splitlines())
        self._main = {key.strip(): value.strip() for key, _, value in lines}
        self._master = call("postconf", "-Mx")
        self.sockets = Path(self._main["queue_directory"]) / "mailfilter"  # Within Postfix's chroot.
        self.group = call("id", "-gn", self._main["mail_owner"]).strip()

    def lmtp_transports(self) -> list[str]:
        keys = "virtual_transport", "mailbox_transport", "local_transport"
        return [key for key in keys if _LOCAL_LMTP.match(self._main[key])]

    def other_transport(self) -> str:
        """The setting by which Postfix itself, or dovecot-lda, writes to the mailboxes."""
        is_virtual = self._main["virtual_mailbox_domains"]
        keys = ["virtual_transport"] if is_virtual else ["mailbox_transport", "mailbox_command", "local_transport"]
        key = next(key for key in keys if self._main[key])
        if not re.match(r"(virtual|local)(:|$)|.*dovecot", self._main[key]) or self._main[key].startswith("lmtp:"):
            raise MailfilterError(
                f"Postfix has {key} = {self._main[key]}, which is not this machine's Dovecot: "
                'set mailfilter up by hand, as "Beside a mail server" in the manual says'
            )
        return keys[0]

    def domain(self, logins: list[str]) -> str:
        """The likeliest one of the users."""
        named = f"{self._main['virtual_mailbox_domains']} {self._main['mydestination']}".replace(",", " ").split()
        domains = [login.partition("@")[2] for login in logins[:1] if "@" in login]
        domains = domains or [name for name in named if re.fullmatch(r"(?!localhost)[\w-]+(\.[\w-]+)+", name)]
        return min(domains, key=len, default=self._main["mydomain"])

    def mentions(self, address: str) -> bool:
        return any(address in text for text in (self._master, *self._main.values()))

    def delivery(self, transports: list[str], listen: str) -> Settings:
        return {
            Place("main.cf", "lmtp_send_xforward_command"): "yes",
            **{Place("main.cf", key): f"lmtp:{self._spelled(listen)}" for key in transports},
        }

    def submission(self, listen: str) -> Settings:
        """A service's own list of milters cannot refer to the general one, so that is copied."""
        settings: Settings = {}
        milter = f"{{ {self._spelled(listen)}, default_action=accept }}"
        for line in self._master.splitlines():
            if (words := line.split())[1] == "inet" and words[7] == "smtpd" and _SUBMISSION.match(line):
                own = read(place := Place("master.cf", f"{words[0]}/inet/smtpd_milters"))
                own = "$mailfilter_general_milters" if own is None else own.removesuffix(",$mailfilter_milter")
                settings[Place("main.cf", "mailfilter_milter")] = milter
                if own == "$mailfilter_general_milters":
                    settings[Place("main.cf", own[1:])] = read(Place("main.cf", "smtpd_milters")) or ""
                settings[place] = f"{own},$mailfilter_milter"
        return settings

    def _spelled(self, listen: str) -> str:
        return listen.replace(f"{self.sockets.parent}/", "") if listen.startswith("unix:") else f"inet:{listen}"
