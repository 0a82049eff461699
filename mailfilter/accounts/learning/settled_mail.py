"""Learns from mail that has stayed: read mail on the good side is ham, and what others put in Junk is spam."""

import re
import time
from collections.abc import Sequence

from mailfilter.accounts.learning.arrivals import is_read
from mailfilter.accounts.learning.first_start import MESSAGE_BYTES, folder_taught_by
from mailfilter.accounts.mailbox import Mailbox
from mailfilter.accounts.sync.fetching import Fetcher
from mailfilter.accounts.sync.folders import Role
from mailfilter.lesson import Label
from mailfilter.store.clock import DAY
from mailfilter.store.mailbox.messages import JUNK, Known, Place
from mailfilter.teach.user_actions import Act, Deed

BATCH = 250
PATIENCE_DAYS = 90  # For an unread message to be read.
IDS_AT_ONCE = 25

_PLAIN_ID = re.compile(r"[!#-\[\]-~]+")  # Safe inside IMAP's quotes.


def learn_settled_mail(box: Mailbox, fetcher: Fetcher) -> bool:
    """Look at one batch of the messages whose time has come, and tell whether more may be due."""
    now = time.time()
    due = {known.key: known for known in box.messages.due(now, BATCH)}
    if not due:
        return False
    places = [place for place in box.messages.places_of(due) if box.layout.label(place.folder) == due[place.key].folder]
    live = box.live([place for place in places if place.folder != box.layout.unsure])  # Staying there says nothing.
    present = {place.key for place in live}
    archived = _archived(
        box, fetcher, [each for each in due.values() if each.folder != JUNK and each.key not in present]
    )
    ripe: dict[str, Place] = {
        place.key: place for place, flags in live.items() if is_read(flags) or due[place.key].folder == JUNK
    }
    ripe |= archived
    deeds, keys = [], {}
    for name in {place.folder for place in ripe.values()}:
        connection = box.open(name)
        glances = fetcher.glance(connection, [place.uid for place in ripe.values() if place.folder == name])
        downloads = fetcher.download(connection, glances, MESSAGE_BYTES)
        for glance in [glance for glance in glances if glance.uid in downloads]:
            extract = downloads[glance.uid].extract
            keys[glance.stamp] = extract.key
            if name == box.layout.junk:
                deeds.append(Deed(extract, Label.SPAM, Act.LEFT))
            else:
                act = Act.ANSWERED if "\\answered" in glance.flags else Act.LEFT
                deeds.append(Deed(extract, Label.HAM, act, folder_taught_by(box, name, glance)))
    unread = {place.key for place in live if now - due[place.key].met_at < PATIENCE_DAYS * DAY} - ripe.keys()
    again = box.next_look()
    with box.teaching(deeds):
        box.messages.save(known._replace(due=again if key in unread else None) for key, known in due.items())
        box.messages.give_keys(keys)
    return len(due) == BATCH and len(unread) < BATCH


def _archived(box: Mailbox, fetcher: Fetcher, gone: Sequence[Known]) -> dict[str, Place]:
    """Gmail archives by taking off the inbox's label. Which of these messages are in All Mail, and read, by key."""
    found = {}
    for name in box.layout.having(Role.ALL_MAIL) if gone else ():
        keys = {known.stamp: known.key for known in gone}
        kept = filter(None, (box.store.history.extract_of(box.account.name, known.key) for known in gone))
        ids = {each for mail in kept for each in mail.message_ids("message-id")}
        tests = [f'HEADER Message-ID "{each}"' for each in ids if _PLAIN_ID.fullmatch(each)]
        with box.tolerating_refusal(name):
            box.look(name)
            for start in range(0, len(tests), IDS_AT_ONCE):
                some, connection = tests[start : start + IDS_AT_ONCE], box.open(name)
                uids = connection.search(f"SEEN {'OR ' * (len(some) - 1)}{' '.join(some)}")
                for glance in fetcher.glance(connection, uids[: 2 * IDS_AT_ONCE]):
                    if key := keys.get(glance.stamp):
                        found[key] = Place(name, glance.uid, key)
            box.complaints.set_unreadable(name)
    return found
