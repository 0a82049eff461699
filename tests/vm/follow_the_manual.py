"""An admin follows the manual on a Debian server with real systemd, Postfix, Dovecot and rspamd.

The commands are taken from the manual's text. The tests are the chapters of one story, so they run in order and only
together, by `make test-vm`.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from mailfilter import __version__
from tests.mailbag import compose, ham, seminar, spam
from tests.mta.guide import ROOT, snippets
from tests.vm.guest import PATIENCE, booted

ANN, BOB, CAT = USERS = [f"{name}@example.org" for name in ("ann", "bob", "cat")]
RECIPE = "A Postfix and Dovecot server"
APT, PIPX, SHOW, APPLY, CHECK = snippets(RECIPE, "sh")[0].splitlines()
SETTINGS = "postconf -n; postconf -M; doveconf -n"
FORWARDING = 'require "copy"; redirect :copy "elsewhere@example.net";'


def manual(page, heading, number=0):
    return snippets(heading, "sh", (ROOT / page).read_text("utf-8"))[number]


UPGRADE, RESTART = manual("docs/operations.md", "Back up and upgrade", 1).splitlines()


def putting_in_place(installation):
    """One of those that build-image has made with the manual's pipx commands."""
    return f"rm -rf /opt/pipx; mv /root/{installation}/pipx /opt; mv /root/{installation}/mailfilter /usr/local/bin"


def identifier(message):
    return re.search(rb"(?i)Message-Id:\s*(\S+)", message)[1].decode()


class Server:
    def __init__(self, guest):
        self.guest, self.root = guest, guest.run
        self.settings = guest.run(SETTINGS, is_quiet=True)

    def admin(self, commands, fails=False):
        return self.guest.run(commands, "admin", fails)

    def send(self, message, user, sender="someone@example.net"):
        self.guest.call("send", message.decode("latin-1"), sender, [user], sender in USERS)

    def arrival(self, message, user):
        """The folder in which it turns up, and its text there."""
        (copy,) = self.guest.call("wait_for_copies", user, identifier(message))
        return copy

    def deliver(self, message, user):
        self.send(message, user)
        return self.arrival(message, user)

    def drag(self, message, user, source, target):
        self.guest.call("drag", user, identifier(message), source, target)

    def wait_until(self, condition):
        self.root(f"timeout {PATIENCE - 60} sh -c 'until {condition}; do sleep 2; done'")

    def corrections(self, user):
        """Once the daemon has taken all drags."""
        self.wait_until('[ -z "$(ls /var/spool/mailfilter 2>/dev/null)" ]')
        entries = map(json.loads, self.root(f"mailfilter history --json --for {user}", is_quiet=True).splitlines())
        reasons = (entry["reason"].removeprefix("doubted-") for entry in entries)
        return sorted(reason for reason in reasons if reason in ("reported", "rescued"))


@pytest.fixture(scope="module")
def debian():
    with tempfile.TemporaryDirectory(prefix="mailfilter-vm-", dir="/var/tmp") as folder:
        subprocess.run([ROOT / "tests/vm/build-image", folder, PIPX, UPGRADE], check=True)
        with booted(Path(folder)) as guest:
            yield Server(guest)


@pytest.fixture(autouse=True)
def log_on_failure(debian, request):
    failures = request.session.testsfailed
    yield
    if request.session.testsfailed > failures:
        debian.root("journalctl --no-pager --output cat | grep -v 'Login:\\|Logged \\|pam_\\|connect from' | tail -40")


def test_before_mailfilter(debian):
    for place, user in enumerate(USERS):
        for folder, make in ("INBOX", ham), ("Junk", spam):
            messages = [make(number).decode("latin-1") for number in range(place * 15, place * 15 + 15)]
            debian.guest.call("seed", user, folder, messages)
    debian.root(f"cd /var/vmail/example.org/cat; echo '{FORWARDING}' >.dovecot.sieve; chown vmail: .dovecot.sieve")
    assert debian.deliver(ham(1000, subject="Jackpot"), ANN)[0] == "Junk"


def test_it_shows_the_changes_and_makes_none(debian):
    shown = debian.admin(f"{APT}\n{SHOW}")
    assert "main.cf: virtual_transport = lmtp:unix:mailfilter/lmtp" in shown
    assert "/var/vmail/{domain}/{user}/Maildir" in shown
    assert debian.root(SETTINGS, is_quiet=True) == debian.settings
    debian.root("test ! -e /etc/mailfilter")


def test_a_failed_step_undoes_the_others(debian):
    debian.root("printf '#!/bin/sh\\necho No room >&2; exit 1' >/usr/local/bin/sievec; chmod +x /usr/local/bin/sievec")
    assert "No room; all the changes were taken back" in debian.admin(APPLY, fails=True)
    debian.root("rm /usr/local/bin/sievec")
    assert debian.root(SETTINGS, is_quiet=True) == debian.settings
    assert debian.root("find /etc/dovecot /etc/systemd /var/spool -name '*mailfilter*'") == ""


def test_in_shadow_it_changes_no_delivery(debian):
    assert "All is well" in debian.admin(manual("docs/rspamd.md", "Run in shadow"))
    folder, text = debian.deliver(b"X-Mailfilter-Folder: Junk\r\n" + spam(1001, subject="For you"), ANN)
    assert folder == "INBOX" and "X-Mailfilter-Shadow: Yes" in text and "X-Spam-Flag" not in text
    folder, text = debian.deliver(ham(1001, subject="Jackpot at the choir's raffle"), BOB)
    assert folder == "Junk" and "X-Mailfilter-Shadow: No" in text

    debian.drag(spam(1001, subject="For you"), ANN, "INBOX", "Junk")
    debian.drag(ham(1001, subject="Jackpot at the choir's raffle"), BOB, "Junk", "INBOX")
    assert debian.corrections(BOB) == ["rescued"]
    compared = json.loads(debian.admin(manual("docs/rspamd.md", "Compare").strip() + " --json"))
    assert (compared["mailfilter_right"], compared["earlier_right"]) == (2, 0)
    debian.root("grep -q 'For you' /var/vmail/told-rspamd")  # rspamd still learns, too.


def test_the_switch(debian):
    debian.admin(manual("docs/rspamd.md", "Switch"))
    assert debian.deliver(ham(1002, subject="Jackpot"), ANN)[0] == "INBOX"
    assert debian.deliver(spam(1002), CAT)[0] == "Junk"
    assert debian.deliver(ham(1003), CAT)[0] == "INBOX"
    forwarded = debian.root("journalctl --sync; journalctl --no-pager --grep 'forwarded to'")
    assert identifier(ham(1003)) in forwarded and identifier(spam(1002)) not in forwarded

    debian.send(compose("Your talk", "Thank you.", BOB, to="speaker@example.net"), "speaker@example.net", BOB)
    debian.wait_until(f"mailfilter history --for {BOB} | grep -q sent")


def test_drags(debian):
    assert debian.deliver(seminar(1000), CAT)[0] == "INBOX"
    debian.drag(seminar(1000), CAT, "INBOX", "Junk")
    debian.drag(spam(1002), CAT, "Junk", "Rubbish")
    assert debian.corrections(CAT) == ["reported"]
    assert [debian.deliver(seminar(1001), user)[0] for user in (CAT, BOB)] == ["Junk", "INBOX"]


def test_a_user_with_a_shell_teaches_for_nobody_else(debian):
    debian.guest.run(f"echo 'Subject: Hello' | /etc/dovecot/rspamd/mailfilter-drag {BOB} Junk junk", "eve")
    debian.wait_until(f'journalctl -u mailfilter | grep -q "eve may not teach for {BOB}"')
    debian.guest.run("ls /var/spool/mailfilter || test -w /var/spool/postfix/mailfilter/lmtp", "eve", fails=True)


def test_a_reload_fails_on_a_wrong_config(debian):
    debian.root("echo '[wbe]' >>/etc/mailfilter/config.toml")
    debian.root("systemctl reload mailfilter", fails=True)
    debian.root("sed -i s/wbe/web/ /etc/mailfilter/config.toml; systemctl reload mailfilter")


def test_check_tries_what_the_service_can_reach(debian):
    socket = "/run/dovecot/mailfilter-lmtp"
    said = debian.admin(f"sudo chmod 600 {socket}\n{CHECK}", fails=True)
    assert f"FAILED  service: it cannot use {socket}" in said and "FAILED  test message: Postfix cannot deliver" in said
    debian.root(f"chmod 660 {socket}")


def test_after_kill_9_no_mail_and_no_drag_is_lost(debian):
    debian.root("systemctl kill --signal KILL mailfilter")
    debian.send(spam(1003), BOB)
    debian.drag(seminar(1001), BOB, "INBOX", "Junk")
    assert debian.arrival(spam(1003), BOB)[0] == "Junk"
    assert debian.corrections(BOB) == ["reported", "rescued"]


def test_a_socket_unit_and_a_reboot(debian):
    debian.admin(manual("docs/operations.md", "Run it under systemd", 1))
    debian.root("systemctl is-active mailfilter-web.socket")
    debian.root("systemctl stop mailfilter-web.socket mailfilter")
    debian.send(spam(1004), ANN)
    debian.drag(seminar(1001), CAT, "Junk", "INBOX")
    debian.guest.reboot()
    assert debian.arrival(spam(1004), ANN)[0] == "Junk"
    assert debian.corrections(CAT) == ["reported", "rescued"]
    said = debian.admin(CHECK)
    assert "All is well" in said and "would now change" not in said


def test_removal_leaves_nothing(debian):
    debian.admin(manual("docs/operations.md", "Remove everything", 1))
    assert debian.root(SETTINGS, is_quiet=True) == debian.settings
    places = "/etc /home /opt /root/.[a-z]* /run /usr/local /var/lib /var/spool"
    assert debian.root(f"find {places} -name '*mailfilter*'; getent passwd mailfilter || true") == ""
    folder, text = debian.deliver(spam(1005), ANN)
    assert folder == "INBOX" and "X-Spam-Flag" not in text


def test_a_server_of_0_2_0_is_upgraded_and_keeps_working(debian):
    old = debian.root("cat /srv/0.2.0/docs/mta.md", is_quiet=True)
    scripts, commands, _ = snippets(RECIPE, "sh", old)
    dovecot = snippets(RECIPE, "dovecot", old)[debian.root("dovecot --version").startswith("2.4")]
    debian.root(
        f"{putting_in_place('0.2.0')}\n"
        f"mkdir -p /root/.config/mailfilter; cat >/root/.config/mailfilter/config.toml <<'END'\n"
        f"{snippets(RECIPE, 'toml', old)[0]}END\n"
        f"cat >/etc/dovecot/conf.d/95-mailfilter.conf <<'END'\n{dovecot}END\n"
        f"mailfilter install-service\n{scripts}\n"
        "systemctl reload dovecot\n"  # Without this, that manual's sievec fails.
        f"{commands.replace('{user}', '{user}/Maildir')}systemctl reload postfix"
    )
    assert debian.deliver(spam(1006), ANN)[0] == "Junk"

    debian.root(putting_in_place("upgraded"))
    debian.admin(RESTART)
    assert f"mailfilter {__version__}" in debian.root("mailfilter --version; mailfilter reload")
    assert debian.deliver(spam(1007), ANN)[0] == "Junk"
    before = debian.corrections(ANN)
    debian.drag(spam(1007), ANN, "Junk", "INBOX")
    assert debian.corrections(ANN) == sorted([*before, "rescued"])
    for user in BOB, "root":
        debian.guest.run(f"echo 'Subject: Hello' | spamc -x -p 10028 -L spam -u {user}", "eve", fails=True)


def test_the_changelog_gives_it_the_fixes(debian):
    assert "All is well" in debian.admin(manual("CHANGELOG.md", "0.3.0") + CHECK)
    assert debian.deliver(spam(1008), CAT)[0] == "Junk"
    assert identifier(spam(1008)) not in debian.root("journalctl --sync; journalctl --no-pager --grep 'forwarded to'")
