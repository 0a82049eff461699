"""`check`'s test message. It goes through Postfix, mailfilter and Dovecot, whose Sieve script hands it to the spool."""

import json
import time
from contextlib import suppress
from email.utils import formatdate, make_msgid
from pathlib import Path

from mailfilter.cli.commands.install_service import call
from mailfilter.cli.server.dovecot_setup import Dovecot
from mailfilter.config import Config
from mailfilter.errors import MailfilterError
from mailfilter.mta.drags import RECEIPT
from mailfilter.mta.maildirs.patterns import expand

PATIENCE_SECONDS = 120.0
MESSAGE = """\
From: mailfilter <postmaster@{domain}>
To: <{recipient}>
Subject: A test of the mail filter
Date: {date}
Message-ID: {identifier}
Auto-Submitted: auto-generated
X-Mailfilter-Check: yes

Your mail server's admin ran `mailfilter check`. This message should not have reached you, and you can delete it.
"""


def send_test_message(config: Config, state_dir: Path, recipient: str | None) -> str:
    domain, identifier = config.transit.login_domain, make_msgid(domain="mailfilter.invalid")
    recipient = recipient or _some_user(domain)
    recipient = recipient if "@" in recipient else f"{recipient}@{domain}"
    message = MESSAGE.format(domain=domain, recipient=recipient, date=formatdate(), identifier=identifier)
    began = time.time()
    call("sendmail", "-f", "<>", "--", recipient, stdin=message)
    while identifier not in (received := _receipt(state_dir)):
        if reason := _why_deferred(recipient, began):
            raise MailfilterError(f"Postfix cannot deliver to {recipient}: {reason}")
        if time.time() - began > PATIENCE_SECONDS:
            raise MailfilterError(
                f"no message to {recipient} came back from Dovecot's Sieve: look for {identifier} in the mail log, "
                "or name another user with --to"
            )
        time.sleep(0.2)
    if ("X-Mailfilter-Shadow:" if config.transit.shadow else "X-Spam-Status:") not in received:
        raise MailfilterError(f"mail to {recipient} goes round mailfilter: see Postfix's transports and transport_maps")
    return f"one for {recipient} passed Postfix, mailfilter, Dovecot and its Sieve, and came back as drags do"


def _some_user(domain: str) -> str:
    dovecot = Dovecot()
    if logins := dovecot.logins():
        return logins[0]
    if (pattern := dovecot.maildirs(f"postmaster@{domain}")) and (mailboxes := expand(Path(pattern)).found):
        return mailboxes[0].user
    raise MailfilterError("Dovecot does not list its users: name one with --to")


def _receipt(state_dir: Path) -> str:
    with suppress(FileNotFoundError):
        return (state_dir / RECEIPT).read_text("latin-1")
    return ""


def _why_deferred(recipient: str, since: float) -> str:
    queued = map(json.loads, call("postqueue", "-j").splitlines())
    ours = (each for each in queued if each["sender"] == "MAILER-DAEMON" and each["arrival_time"] >= int(since))
    reasons = (one.get("delay_reason") for each in ours for one in each["recipients"] if one["address"] == recipient)
    return next(filter(None, reasons), "")
