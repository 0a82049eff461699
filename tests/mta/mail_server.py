"""The real daemon between real Postfix and Dovecot, set up by `init-server`'s plan or the snippets of docs/mta.md."""

import grp
import os
import pwd
import re
import shutil
import smtplib
from contextlib import contextmanager
from pathlib import Path

import pytest

from mailfilter.cli import environment
from mailfilter.cli.commands import init_server, install_service
from mailfilter.cli.server import changes
from mailfilter.cli.server.dovecot_setup import Dovecot
from mailfilter.config import load_config
from tests.servers.daemon import daemon
from tests.servers.dovecot import PASSWORD, dovecot
from tests.servers.ports import free_port
from tests.servers.postfix import PATH, postfix
from tests.waiting import wait_for

RECIPE = "A Postfix and Dovecot server"
DOVECOT = """
protocols = imap lmtp
postmaster_address = postmaster@example.org
service auth {
  unix_listener sasl {
    mode = 0666
  }
}
"""
OWN_GROUP = grp.getgrgid(os.getegid()).gr_name


def adapted(text, places):
    return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)


@contextmanager
def as_the_only_servers(store, mta=None, config_file=None):
    """Within this, whatever `init-server` reads or writes belongs to the scratch servers."""
    (programs := store.home / "bin").mkdir(exist_ok=True)
    scripts = {name: f'exec {shutil.which(name, path=PATH)} -c {store.config} "$@"' for name in ("doveconf", "doveadm")}
    for name, script in (scripts | {"systemctl": ":"}).items():
        if not (programs / name).exists():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{programs}:{PATH}")
        patch.setenv("MAIL_CONFIG", str(mta.home if mta else store.home / "no-postfix"))
        patch.setattr(environment, "SYSTEM_CONFIG", config_file or store.home / "config.toml")
        patch.setattr(init_server, "SPOOL", store.home / "spool")
        patch.setattr(install_service, "SYSTEM_UNITS", store.home)
        patch.setattr(install_service, "SERVICE_USER", pwd.getpwuid(os.geteuid()).pw_name)
        patch.setattr(install_service, "SERVICE_GROUP", OWN_GROUP)
        yield


def make(settings):
    for place, value in settings.items():
        if place.kind == "folder" and os.geteuid() != 0:  # Who could not give it away.
            Path(place.name).mkdir(exist_ok=True)
        else:
            changes.write(place, value)


@contextmanager
def mail_store(more=""):
    """Dovecot with init-server's scripts."""
    with dovecot(DOVECOT + more) as server:
        with as_the_only_servers(server):
            make(Dovecot().changes(init_server.SPOOL, OWN_GROUP))
            Dovecot().reload()
        wait_for((server.home / "run/mailfilter-lmtp").exists)
        yield server


class MailServer:
    def __init__(self, running, store, config_file, state_dir):
        self._running, self._config_file, self._state_dir = running, config_file, state_dir
        self.store, self.user = store, store.user()
        self.postfix = running.enter_context(postfix())
        self.submission_port = free_port()
        self._places = {
            **{f":{port}": f":{free_port()}" for port in range(10024, 10028)},
            "smtp/inet": f"127.0.0.1:{self.postfix.port}/inet",
            "/etc/postfix": str(self.postfix.home),
            "private/dovecot-lmtp": f"{store.home}/run/lmtp",
            "/var/vmail/{domain}/{user}": f"{store.home}/mail/{{user}}@{{domain}}",
        }
        submission = f"127.0.0.1:{self.submission_port}"
        self.paste(f"""
            postconf virtual_transport=lmtp:unix:private/dovecot-lmtp smtpd_sasl_auth_enable=yes \\
                     smtpd_sasl_type=dovecot smtpd_sasl_path={store.home}/run/sasl \\
                     default_transport=discard: smtpd_authorized_xclient_hosts=127.0.0.1
            postconf -M '{submission}/inet = {submission} inet n - n - - smtpd -o smtpd_sasl_auth_enable=yes'
            postconf -M 'discard/unix = discard unix - - n - - discard'
        """)

    def paste(self, commands):
        return self.postfix.shell(adapted(commands, self._places))

    def as_the_only_one(self):
        return as_the_only_servers(self.store, self.postfix, self._config_file)

    def init_server(self, config="", shadow=None):
        """Makes the changes that `init-server` plans, and starts. Returns the commands that turn Postfix back."""
        self._config_file.write_text(config, "utf-8")
        with self.as_the_only_one():
            self.plan = init_server.plan(load_config(self._config_file), shadow)
            make({place: value for place, value in self.plan.settings.items() if not place.is_in_postfix})
        # Through the shell, which spares Postfix its wait for a new file to cool down.
        ours = {place: value for place, value in self.plan.settings.items() if place.is_in_postfix}
        flags = {"main.cf": "-e", "master.cf": "-P"}
        self.start("", "\n".join(f"postconf {flags[kind]} '{name}={value}'" for (kind, name), value in ours.items()))
        return "postconf virtual_transport=lmtp:unix:private/dovecot-lmtp"

    def start(self, config, commands):
        if config:
            self._config_file.write_text(adapted(config, self._places), "utf-8")
        self.start_daemon()
        self.paste(commands)
        self.postfix.start()

    def start_daemon(self):
        self.daemon = self._running.enter_context(daemon(self._config_file, self._state_dir))
        self.daemon.wait_for_log("ready:")

    def wait_for_drags(self):
        wait_for(lambda: not list((self.store.home / "spool").iterdir()))

    def send(self, message, recipients=None, sender="a@example.net", login=None, port=None):
        with smtplib.SMTP("127.0.0.1", port or self.postfix.port, "client.example.net", timeout=60) as client:
            if login:
                client.login(login, PASSWORD)
            client.sendmail(sender, recipients or [self.user.name], message, ["BODY=8BITMIME"])

    def arrival(self, message, user=None):
        """The folder in which the message turns up, and its bytes there."""
        user, identifier = user or self.user, re.search(rb"(?i)Message-Id:\s*(\S+)", message)[1]

        def look():
            copies = [(name, copy) for name in user.folders() for copy in user.messages(name) if identifier in copy]
            assert len(copies) < 2 and "status=bounced" not in self.postfix.log(), self.postfix.log()
            return copies

        return wait_for(look)[0]

    def deliver(self, message, **how):
        self.send(message, **how)
        return self.arrival(message)
