"""The real daemon between real Postfix and Dovecot, set up by the snippets of docs/mta.md."""

import re
import shlex
import smtplib
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import tomlkit

from tests.mta.guide import snippets
from tests.servers.daemon import daemon
from tests.servers.dovecot import PASSWORD, by_version, dovecot
from tests.servers.ports import free_port
from tests.servers.postfix import postfix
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


def adapted(text, places):
    return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)


@contextmanager
def mail_store():
    """Dovecot after the recipe's second and third steps. Its `places` say where the guide's paths and ports are."""
    with tempfile.TemporaryDirectory() as etc:
        Path(etc).chmod(0o755)
        places = {"/etc/dovecot": etc, "10028": str(free_port())}
        subprocess.run(["sh", "-ec", adapted(snippets(RECIPE, "sh")[0], places)], check=True)
        with dovecot(DOVECOT + adapted(by_version(*snippets(RECIPE, "dovecot")), places)) as server:
            server.places = places
            yield server


class MailServer:
    def __init__(self, running, store, config_file, state_dir):
        self._running, self._config_file, self._state_dir = running, config_file, state_dir
        self.user = store.user()
        self.postfix = running.enter_context(postfix())
        self.submission_port = free_port()
        self._places = {
            **store.places,
            **{f":{port}": f":{free_port()}" for port in range(10024, 10028)},
            "smtp/inet": f"127.0.0.1:{self.postfix.port}/inet",
            "submission/inet": f"127.0.0.1:{self.submission_port}/inet",
            "/run/dovecot/lmtp": f"{store.home}/run/lmtp",
            "private/dovecot-lmtp": f"{store.home}/run/lmtp",
            "/var/vmail/{domain}/{user}": f"{store.home}/mail/{{user}}@{{domain}}",
            "sievec ": f"sievec -c {store.config} ",
            "mailfilter train": shlex.join(
                [sys.executable, "-m", "mailfilter", "--state-dir", str(state_dir), "train"]
            ),
        }
        self.paste(f"""
            postconf virtual_transport=lmtp:unix:private/dovecot-lmtp smtpd_sasl_auth_enable=yes \\
                     smtpd_sasl_type=dovecot smtpd_sasl_path={store.home}/run/sasl \\
                     default_transport=discard: smtpd_authorized_xclient_hosts=127.0.0.1
            postconf -M 'submission/inet = 127.0.0.1:{self.submission_port} inet n - n - - smtpd'
            postconf -M 'discard/unix = discard unix - - n - - discard'
            sievec /etc/dovecot/mailfilter
        """)

    def paste(self, commands):
        return self.postfix.shell(adapted(commands, self._places))

    def start(self, config, commands):
        settings = tomlkit.parse(adapted(config, self._places))
        settings.setdefault("transit", {})["mail_users"] = [self.user.server.owner["user"]]
        self._config_file.write_text(tomlkit.dumps(settings), "utf-8")
        self.daemon = self._running.enter_context(daemon(self._config_file, self._state_dir))
        self.paste(commands)
        self.postfix.start()
        self.daemon.wait_for_log("ready:")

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
