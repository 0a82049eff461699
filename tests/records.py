"""What a watcher would have left in the store."""

import secrets
import time

from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import extract
from mailfilter.store.history import Entry
from mailfilter.store.lessons import PackedLesson
from mailfilter.store.packing import pack_extract
from tests.mailbag import spam


def decision(message, action="junked", **fields):
    """`message` is bytes, or the number of a made-up spam."""
    mail = extract(message if isinstance(message, bytes) else spam(message))
    entry = Entry(time.time(), "home", "default", mail.key, action, "score", mail.sender, mail.subject, "spam", 0.999)
    return entry._replace(**{"extract": pack_extract(mail), **fields})


def lesson(message, label="spam", origin="trained", folder=None, **fields):
    return PackedLesson.of(Lesson(extract(message), Label(label), Origin(origin), folder))._replace(**fields)


def days_ago(days):
    return time.time() - days * 86400


def account(name, more=""):
    """Its config, for tests in which nothing connects."""
    login = f'host = "127.0.0.1"\nsecurity = "none"\nuser = "{name}"\npassword_command = "false"'
    return f'[[account]]\nname = "{name}"\n{login}\n{more}\n'


def record_outcomes(store, count, action="junked", said=None, *, days=0, score=0.999, **fields):
    """Decisions on made-up messages. `said` is the label and origin of the lesson that the user then gave on each."""
    verdict = "spam" if action in ("junked", "tagged") else "unsure" if score > 0.5 else "ham"
    template = decision(1, action, at=days_ago(days), score=score, verdict=verdict, **fields)
    entries = [template._replace(key=secrets.token_hex(16)) for _ in range(count)]
    store.history.record(entries)
    if said:
        taught = lesson(spam(1), *said, teacher=template.account)
        store.lessons.add(template.model, [taught._replace(key=entry.key) for entry in entries])
