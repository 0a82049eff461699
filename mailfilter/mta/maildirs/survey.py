"""What the mailboxes that a site already has can teach it."""

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path

from mailfilter.config import Config
from mailfilter.engine import Engine
from mailfilter.errors import InputError
from mailfilter.lesson import Label, Lesson, Origin
from mailfilter.mail.extract import extract
from mailfilter.mail.folder_roles import Role
from mailfilter.mail.headers import header_size, was_tagged_as_spam
from mailfilter.mta.judging import log_in_transit
from mailfilter.mta.maildirs import disk
from mailfilter.mta.maildirs.patterns import expand
from mailfilter.mta.maildirs.watched import describe
from mailfilter.teach.training import Trained, train_users

# The users have equal shares of these, so that no one of them shapes the model.
SITE_MESSAGES = {Label.HAM: 6000, Label.SPAM: 6000, Label.SENT: 50_000}

_LABELS = {Role.INBOX: Label.HAM, Role.KEPT: Label.HAM, Role.JUNK: Label.SPAM, Role.SENT: Label.SENT}


def survey(pattern: Path) -> list[Lesson]:
    """As at an account's first start. Each lesson's teacher is its user."""
    found, faults = expand(pattern)
    lessons: list[Lesson] = []
    try:
        mailboxes = [each for each in found if disk.is_maildir(each.path)]
        for path, user in mailboxes:
            lessons += _newest(path, user, sharers=len(mailboxes))
    except OSError as error:
        faults.append(error)
    if faults:
        raise InputError(describe(faults))
    if not mailboxes:
        raise InputError(f"{pattern} matches no Maildir: name the folder that holds a user's cur and new")
    return lessons


def teach_site(engine: Engine, config: Config, lessons: Iterable[Lesson], model: str | None) -> Trained:
    by_log: dict[str, list[Lesson]] = {}
    for lesson in lessons:
        by_log.setdefault(log_in_transit(config, lesson.teacher, model), []).append(lesson)
    return train_users(engine, by_log)


def _newest(mailbox: Path, user: str, sharers: int) -> Iterator[Lesson]:
    piles: dict[Label, list[disk.File]] = {label: [] for label in Label}
    for folder, role in disk.folders(mailbox).items():
        if label := _LABELS.get(role):
            files = disk.files(folder).values()
            piles[label] += (file for file in files if label is not Label.HAM or {"S", "R"} & set(disk.flags(file)))
    for label, pile in piles.items():
        for file in heapq.nlargest(SITE_MESSAGES[label] // sharers + 1, pile, lambda file: disk.made_at(file.name)):
            # What we tagged ourselves is no evidence either way: a Sieve script may have filed it, or failed to.
            if (message := disk.read(file)) and not was_tagged_as_spam(message):
                mail = extract(message[: header_size(message)] if label is Label.SENT else message)
                yield Lesson(mail, label, Origin.FOUND, teacher=user)
