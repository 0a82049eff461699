"""The daily message that lists what may be wrongly in Junk, and what the filter has brought back from there."""

import logging
import time
from collections.abc import Mapping, Sequence
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from itertools import chain

from mailfilter.accounts.sync.mailbox import Mailbox
from mailfilter.config.account import Account
from mailfilter.imap.failures import Refused
from mailfilter.judge import Reason
from mailfilter.lesson import INBOX
from mailfilter.mail.extract import extract
from mailfilter.mail.printable import printable
from mailfilter.status.results import Record
from mailfilter.status.wording import counted, percent
from mailfilter.store.clock import DAY
from mailfilter.store.history import Action, Entry
from mailfilter.store.history.review import Review, ReviewList
from mailfilter.store.mailbox.messages import Hand, Known
from mailfilter.store.searching import Search

LISTED = 20
DOMAIN = "mailfilter.invalid"

POSSIBLY_GOOD = "Another filter put this in Junk in {account}, but it looks good:"
JUNKED = "Of the mail that mailfilter lately took for spam in {account}, it was least sure of this:"
RECOVERED = "Another filter put this in Junk in {account}, and mailfilter brought it back to the inbox:"


def send_digest(box: Mailbox) -> None:
    """If one is due. It is noted before it is sent: a crash costs one digest, and never doubles one."""
    now, last = time.time(), box.records.last_done("digest_at")
    if now - last < DAY:
        return
    review, lately = Review(box.store.database, box.account.name), Search(since=last or now - DAY)
    sections = {
        POSSIBLY_GOOD: review.entries(ReviewList.POSSIBLY_GOOD, lately, LISTED),
        JUNKED: [each for each in review.entries(ReviewList.JUNKED, lately, LISTED) if each.reason != Reason.BLOCKED],
        RECOVERED: box.store.history.standing(lately, box.account.name, [Action.RECOVERED])[-LISTED:],
    }
    if not (count := sum(map(len, sections.values()))):
        return
    results = Record(box.store, box.context.config, box.account.name).results().lines()
    message = compose_digest(results, sections, box.account)
    key = extract(message).key
    with box.transaction():
        box.messages.save([Known(key, key, INBOX, Hand.DIGEST, now)])
        box.records.mark_done("digest_at", now)
    try:
        box.connection_for(INBOX).append(INBOX, message)
    except Refused as error:
        box.say(logging.WARNING, f"cannot add the digest to the inbox: {error}")
    else:
        box.say(logging.INFO, f"added a digest of {count} to the inbox")


def compose_digest(results: list[str], sections: Mapping[str, Sequence[Entry]], account: Account) -> bytes:
    """The sections are by heading."""
    lines = [*(line.replace("`", "") for line in results), ""]
    for heading, entries in sections.items():
        if entries:
            lines += [heading.format(account=account.name), "", *chain.from_iterable(map(_lines_on, entries))]
    rescue = "move it to one of your folders" if account.spam_action == "tag" else "move it out of Junk"
    lines.append(f"To rescue good mail, {rescue}. The filter then keeps such mail from that sender.")
    message = EmailMessage(SMTP)
    message["From"] = f"mailfilter <digest@{DOMAIN}>"
    message["Subject"] = f"Junk digest: {counted(sum(map(len, sections.values())), 'message')} to look over"
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=DOMAIN)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n".join(lines), cte="quoted-printable")
    return message.as_bytes()


def _lines_on(entry: Entry) -> list[str]:
    return [
        f"{time.strftime('%a %d %b %H:%M', time.localtime(entry.at))}, {percent(entry.score or 0)} spam",
        f"  From:    {_harmless(entry.sender) or '(no sender)'}",
        f"  Subject: {_harmless(entry.subject) or '(no subject)'}",
        "",
    ]


def _harmless(text: str) -> str:
    """One short line, in which a mail client finds no link to offer."""
    return printable(text)[:100].replace("://", "[:]//").replace("www.", "www[.]")
