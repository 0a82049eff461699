"""Tells the door what became of mail that the user never moved: read and kept, left in Junk, or deleted unread."""

import re
import time
from collections.abc import Mapping, Sequence

from mailfilter.accounts.learning import teaching
from mailfilter.accounts.learning.first_start import MESSAGE_BYTES, folder_taught_by
from mailfilter.accounts.sync.arrivals import is_read
from mailfilter.accounts.sync.inventory import lately_trashed
from mailfilter.accounts.sync.layout import Role
from mailfilter.accounts.sync.mailbox import BATCH, DELETED, Mailbox
from mailfilter.lesson import Label
from mailfilter.store.clock import DAY
from mailfilter.store.mailbox.messages import JUNK, Hand, Known, Place
from mailfilter.teach.user_actions import Act, UserAction

PATIENCE_DAYS = 90  # For an unread message to be read.
IDS_AT_ONCE = 25

_PLAIN_ID = re.compile(r"[!#-\[\]-~]+")  # Safe inside IMAP's quotes.


def learn_settled_mail(box: Mailbox, *, knows_places: bool) -> bool:
    """Look at one batch of the messages whose time has come, and tell whether more may be due."""
    now = time.time()
    due = {known.key: known for known in box.messages.due(now, BATCH)}
    if not (due and knows_places):  # What we have just moved would seem to be gone.
        return bool(due)
    places = [place for place in box.messages.places_of(due) if box.layout.label(place.folder) == due[place.key].folder]
    flags = box.flags_at(places)
    live = {place: flags[place[:2]] for place in places if DELETED not in flags.get(place[:2], {DELETED})}
    present = {place.key for place in live}
    gone = [known for key, known in due.items() if key not in present]
    ripe = _archived(box, [known for known in gone if known.folder != JUNK])
    for place, its_flags in live.items():
        # Staying in the unsure folder says nothing.
        if place.folder == box.layout.junk or (is_read(its_flags) and place.folder != box.layout.unsure):
            ripe[place.key] = place
    actions, keys = _deleted_unread(box, [each for each in gone if each.key not in ripe], places, flags), {}
    for name in {place.folder for place in ripe.values()}:
        glances = box.glance(name, [place.uid for place in ripe.values() if place.folder == name])
        downloads = box.download(name, glances, MESSAGE_BYTES)
        for glance in [glance for glance in glances if glance.uid in downloads]:
            extract = downloads[glance.uid].extract
            keys[glance.stamp] = extract.key
            if name == box.layout.junk:
                is_ours = extract.key in due and due[extract.key].hand == Hand.FILTER
                actions.append(UserAction(extract, Label.SPAM, Act.JUNKED if is_ours else Act.LEFT))
            else:
                act = Act.ANSWERED if "\\answered" in glance.flags else Act.LEFT
                actions.append(UserAction(extract, Label.HAM, act, folder_taught_by(box, name, glance)))
    unread = {place.key for place in live if now - due[place.key].met_at < PATIENCE_DAYS * DAY} - ripe.keys()
    again = box.next_due()
    with teaching(box, actions):
        box.messages.save(known._replace(due=again if key in unread else None) for key, known in due.items())
        box.messages.place(each._replace(since=now) for each in live if not (each.awaits or is_read(live[each])))
        box.messages.give_keys(keys)
    return len(due) == BATCH and len(unread) < BATCH


def _deleted_unread(
    box: Mailbox, gone: Sequence[Known], places: Sequence[Place], flags: Mapping[tuple[str, int], frozenset[str]]
) -> list[UserAction]:
    """Mail that vanished counts only if it had lain unread: a client may have fetched it for the user to read."""
    trashed = lately_trashed(box) if gone else {}
    last_flags = {place.key: flags[place[:2]] for place in places if place[:2] in flags}
    may_be_archived = box.layout.having(Role.ALL_MAIL)
    lay_unread = {place.key for place in places if place.since and not may_be_archived}
    actions = []
    for known in gone:
        seen = trashed.get(known.stamp, last_flags.get(known.key))
        is_unread = known.key in lay_unread if seen is None else not is_read(seen)
        if is_unread and (mail := box.store.history.extract_of(box.account.name, known.key)):
            actions.append(UserAction(mail, Label.SPAM, Act.DELETED))
    return actions


def _archived(box: Mailbox, gone: Sequence[Known]) -> dict[str, Place]:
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
                for glance in box.glance(name, uids[: 2 * IDS_AT_ONCE]):
                    if key := keys.get(glance.stamp):
                        found[key] = Place(name, glance.uid, key)
            box.complaints.set_unreadable(name)
    return found
