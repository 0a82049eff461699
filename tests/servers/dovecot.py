"""A throwaway Dovecot on loopback, and users who handle their mail as a mail client would."""

import grp
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import trustme
from imapclient import IMAPClient

from tests.servers.ports import free_port
from tests.waiting import wait_for

PASSWORD = "secret"
SEEN, DELETED = "\\Seen", "\\Deleted"

CONFIG = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap
listen = 127.0.0.1
auth_failure_delay = 0
mail_fsync = never
first_valid_uid = 1
default_process_limit = 500
default_client_limit = 2500
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  {never_restart}
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
namespace inbox {{
  inbox = yes
  separator = /
{folders}
}}
"""
CONFIG_2_3 = """
disable_plaintext_auth = no
mail_location = {storage}:{home}/mail/%u
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={owner} gid={group} home={home}/mail/%u
}}
"""
CONFIG_2_4 = """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
auth_allow_cleartext = yes
mail_driver = {storage}
mail_path = {home}/mail/%{{user}}
passdb static {{
  password = {password}
}}
userdb static {{
  fields {{
    uid = {owner}
    gid = {group}
    home = {home}/mail/%{{user}}
  }}
}}
"""
SPECIAL_FOLDER = "  mailbox {0} {{\n    auto = subscribe\n    special_use = \\{0}\n  }}\n"
AS_ORDINARY_USER = "default_login_user = {owner}\ndefault_internal_user = {owner}\ndefault_internal_group = {group}\n"


@cache
def program():
    found = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
    assert found, "Dovecot is not installed: run .ci/install-servers"
    return found


@cache
def by_version(for_2_3, for_2_4):
    """Dovecot 2.4, as in Debian 13, has a new syntax for its settings."""
    return for_2_3 if subprocess.check_output([program(), "--version"]).startswith(b"2.3") else for_2_4


def never_restart():
    return by_version("service_count = 0", "restart_request_count = unlimited")


class User:
    """Messages are named by their bytes."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.maildir = server.home / "mail" / name
        self._log_in()

    def _log_in(self):
        self.imap = IMAPClient("127.0.0.1", self.server.port, ssl=False, timeout=120)
        self.imap.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.imap.login(self.name, PASSWORD)

    def account(self, **keys):
        """An [[account]] table. A key given as None is left out."""
        login = {
            "name": self.name.partition("@")[0],
            "user": self.name,
            "password_file": str(self.server.password_file),
        }
        table = {**login, "host": "127.0.0.1", "port": self.server.port, "security": "none", **keys}
        return {key: value for key, value in table.items() if value is not None}

    def deliver(self, message, folder="INBOX", flags=()):
        self.imap.append(folder, message, flags)
        return message

    def seed(self, messages, folder="INBOX", flags=(SEEN,)):
        if not self.imap.folder_exists(folder):
            self.imap.create_folder(folder)
        return [self.deliver(message, folder, flags) for message in messages]

    def folders(self):
        return [name for flags, _, name in self.imap.list_folders() if b"\\Noselect" not in flags]

    def contents(self, folder):
        """Selects the folder, and gives each message's UID, bytes and flags, even if it is flagged as deleted."""
        self.imap.select_folder(folder)
        fetched = self.imap.fetch(self.imap.search(), ["BODY.PEEK[]", "FLAGS"])
        return [(uid, got[b"BODY[]"], {flag.decode() for flag in got[b"FLAGS"]}) for uid, got in fetched.items()]

    def messages(self, folder):
        return [message for _, message, flags in self._steady_contents(folder) if DELETED not in flags]

    def folders_of(self, message):
        """One name for each copy."""
        return sorted(folder for folder in self.folders() for found in self.messages(folder) if found == message)

    def folder_of(self, message):
        """None unless there is exactly one copy."""
        folders = self.folders_of(message)
        return folders[0] if len(folders) == 1 else None

    def flags_of(self, message, folder="INBOX"):
        return next(flags - {"\\Recent"} for _, found, flags in self._steady_contents(folder) if found == message)

    def uid_of(self, message, folder):
        """Selects the folder."""
        contents = self._steady_contents(folder)
        return next(uid for uid, found, flags in contents if found == message and DELETED not in flags)

    def move(self, message, source, target):
        self.imap._imap.uid("MOVE", str(self.uid_of(message, source)), self.imap._normalise_folder(target))

    def copy(self, message, source, target):
        self.imap.copy([self.uid_of(message, source)], target)

    def flag(self, message, folder, *flags):
        self.imap.add_flags([self.uid_of(message, folder)], flags)

    def delete(self, message, folder):
        uid = self.uid_of(message, folder)
        self.imap.add_flags([uid], [DELETED])
        self.imap._imap.uid("EXPUNGE", str(uid))

    def renumber(self, folder):
        """Give the folder a new UIDVALIDITY, as a server does when it rebuilds its index."""
        validity = self.imap.folder_status(folder, ["UIDVALIDITY"])[b"UIDVALIDITY"]
        self.imap.logout()
        self.server.set_validity(self.name, folder, validity + 1000)
        self._log_in()

    def _steady_contents(self, folder):
        """The daemon may move a message between our SEARCH and our FETCH."""
        for _ in range(10):
            with suppress(IMAPClient.Error, KeyError):
                return self.contents(folder)
        return self.contents(folder)


class Server:
    """Any user name logs in with PASSWORD."""

    def __init__(self, home, extra, tls, storage, special_folders):
        self.home = home
        self.port, self.tls_port = free_port(), free_port() if tls else 0
        self.ca_file, self.password_file, self.config = home / "ca.pem", home / "password", home / "dovecot.conf"
        self._numbers = itertools.count(1)
        self._users = []
        self._process = None
        owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.owner = {"user": owner.pw_name, "group": grp.getgrgid(owner.pw_gid).gr_name}
        home.chmod(0o755)
        (home / "mail").mkdir()
        shutil.chown(home / "mail", **self.owner)
        self.password_file.write_text(PASSWORD + "\n")
        config = (by_version(CONFIG_2_3, CONFIG_2_4) + CONFIG + (AS_ORDINARY_USER if os.geteuid() else "")).format(
            home=home,
            port=self.port,
            tls_port=self.tls_port,
            password=PASSWORD,
            storage=storage,
            never_restart=never_restart(),
            owner=self.owner["user"],
            group=self.owner["group"],
            folders="".join(map(SPECIAL_FOLDER.format, special_folders)),
        )
        self.config.write_text(f"{config}{self._certify() if tls else 'ssl = no'}\n{extra}\n")

    def user(self, name=None):
        """A new user with an empty mailbox, unless a name is given."""
        self._users.append(User(self, name or f"user{next(self._numbers)}@example.org"))
        return self._users[-1]

    def log(self):
        return (self.home / "log").read_text()

    def logins(self, user):
        return self.log().count(f"{by_version('Login', 'Logged in')}: user=<{user.name}>")

    def set_validity(self, user, folder, validity):
        mail = self.home / "mail" / user
        location = by_version("mail_location=maildir:{}", "mail_path={}").format(mail)
        command = ["doveadm", "-c", self.config, "-o", location, "mailbox", "update"]
        command += [*by_version((), ("--no-userdb-lookup",)), "--uid-validity", str(validity), folder]
        identity = self.owner if os.geteuid() == 0 else {}
        environment = {"USER": user, "HOME": str(mail), "PATH": os.environ["PATH"]}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False, **identity)
        assert done.returncode == 0, done.stderr

    def start(self):
        self._process = subprocess.Popen([program(), "-F", "-c", self.config])
        wait_for(self._is_listening)

    def stop(self):
        """Its users' connections end too: ask for them again by name."""
        while self._users:
            with suppress(OSError):
                self._users.pop().imap.shutdown()
        self._process.terminate()
        self._process.wait()

    def _is_listening(self):
        assert self._process.poll() is None, "Dovecot did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _certify(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        pem = self.home / "server.pem"
        authority.issue_cert(
            "127.0.0.1", "*.example.org", "*.example.net"
        ).private_key_and_cert_chain_pem.write_to_path(pem)
        files = by_version("ssl_cert = <{0}\nssl_key = <{0}", "ssl_server_cert_file = {0}\nssl_server_key_file = {0}")
        return f"ssl = yes\n{files.format(pem)}"


@contextmanager
def dovecot(extra="", capabilities=None, tls=False, storage="maildir", special_folders=("Junk", "Trash", "Sent")):
    """Yield a running Server. `extra` is more config; `capabilities="IMAP4rev1 UIDPLUS"` hides all others."""
    if capabilities:
        extra += f"\nimap_capability = {capabilities}"
    with tempfile.TemporaryDirectory(prefix="dovecot-", ignore_cleanup_errors=True) as home:
        server = Server(Path(home), extra, tls, storage, special_folders)
        server.start()
        try:
            yield server
        except Exception:
            print(*(line for line in server.log().splitlines() if " Info: " not in line), sep="\n")
            raise
        finally:
            server.stop()
