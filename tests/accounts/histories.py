"""Generated histories of a mailbox, played on Dovecot with the filter stopped at a chosen step, and what must hold.

A step is an IMAP command or a commit. The allow and block lists give the verdicts, so they do not drift with the
lessons, and a rescued message that was judged again would surely be junked again.
"""

import itertools
import random
from collections import Counter, deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from mailfilter.imap.connection import Connection
from mailfilter.mail.extract import extract
from mailfilter.store.mailbox.intents import Intents
from mailfilter.store.sqlite import StoreFile
from tests.mailbag import compose
from tests.servers.dovecot import DELETED

CAPABILITIES = ["IMAP4rev1 MOVE UIDPLUS", "IMAP4rev1 UIDPLUS", "IMAP4rev1"]
FOLDERS = ["INBOX", "Junk", "Lists", "Trash"]
HOMES = {"spam": "Junk", "list": "Lists", "ham": "INBOX"}
FRIEND = "friend"  # A kind that is delivered to Junk, and is to be brought back.
SECTIONS = {
    "filter": {
        "block": ["spam.example"],
        "allow": ["list.example", "ham.example", "friend.example"],
        "authserv_ids": ["mx.example.org"],
    },
    "rule": [{"sender": "list.example", "folder": "Lists"}],
}
ACTIONS = {
    "run": 8, "move": 6, "append_then_delete": 2, "delete_then_append": 2, "copy": 1, "flag_deleted": 1, "delete": 1,
    "deliver_again": 1, "deliver_twin": 1, "renumber": 1,
}  # fmt: skip


class Stopped(BaseException):
    """Nothing catches it, so nothing gets to tidy up."""


@dataclass
class Letter:
    kind: str
    message: bytes
    copies: int = 0
    put_in: list = field(default_factory=list)  # By the user.
    has_twins: bool = False
    is_deleted: bool = False
    is_entangled: bool = False  # Touched or renumbered in the middle of a move that takes several commands.
    is_blurred: bool = False  # Since the last whole pass, something has happened that rightly teaches nothing.
    is_raced: bool = False  # The user has handled it in the middle of a pass.
    is_known: bool = False
    settled_in: str | None = None  # At the last whole pass.
    must_stay_in: str | None = None

    def __post_init__(self):
        self.key = extract(self.message).key


def generate(seed, length=8):
    """Actions, each with the number of its message and a folder. There is downtime wherever "run" is not."""
    chance = random.Random(seed)
    kinds = [("spam", chance.random() < 0.7), *((chance.choice(list(HOMES)), chance.random() < 0.7) for _ in "12")]
    actions = [("deliver", number, "INBOX") for number in range(len(kinds))] + [("run", 0, "")]
    for action in chance.choices(list(ACTIONS), list(ACTIONS.values()), k=length):
        actions.append((action, chance.randrange(len(kinds)), chance.choice(FOLDERS[:3] * 2 + FOLDERS[3:])))
    return kinds, actions


def with_a_friend(history):
    """Its first message is good mail that the provider junks."""
    [(_, has_id), *kinds], [_, *actions] = history
    return [(FRIEND, has_id), *kinds], [("deliver", 0, "Junk"), *actions]


def random_steps(seed):
    """At which to stop the filter, and at which the user acts in the middle of its pass."""
    chance = random.Random(seed)
    return sorted(chance.sample(range(10, 140), 4)), sorted(chance.sample(range(10, 140), 8 * (seed % 2)))


class Stage:
    """Plays one history after another in the same mailbox, each with new messages."""

    def __init__(self, site):
        self.site, self.user = site, site.user
        self.user.imap.create_folder("Lists")
        site.configure(SECTIONS)
        site.store.database.query("PRAGMA synchronous=OFF")
        site.run_once()
        self._numbers = itertools.count()
        self.steps = self.stops = self.entangled = 0

    def play(self, history, stop_at=(), race_at=()):
        """At a command in `race_at`, the next action comes early. Returns how many steps the filter took."""
        kinds, actions = history
        self._letters = [self._compose(*kind) for kind in kinds]
        self._flagged = Counter()
        self.steps, self._stop_at, self._race_at = 0, stop_at, race_at
        self._actions = deque([*actions, ("run", 0, "")])
        while self._actions:
            self._do(*self._actions.popleft())
        steps, self._stop_at = self.steps, ()
        self._run()
        self._check_outcome()
        settled = self._everything()
        self.site.run_once()
        assert self._everything() == settled, "a second pass changes nothing"
        for folder in FOLDERS:
            if uids := [uid for uid, _, _ in self.user.contents(folder)]:
                self.user.imap.delete_messages(uids)
                self.user.imap.expunge()
        return steps

    def _compose(self, kind, has_id):
        number = next(self._numbers)
        headers = {} if has_id else {"message_id": None}
        if kind == FRIEND:
            headers["authentication_results"] = "mx.example.org; dmarc=pass header.from=friend.example"
        message = compose(f"Letter {number}", f"Text {number}", f"a@{kind}.example", number=number, **headers)
        return Letter(kind, b"Received: by mx.example.org id 0\r\n" + message)

    def _do(self, action, number, folder):
        letter = self._letters[number]
        if action == "run":
            return self._run()
        moving = Intents(self.site.store.database, self.site.name).all()
        if action == "renumber":
            for each in self._letters:
                each.is_blurred = True
                each.is_entangled |= any(intent.key == each.key and intent.source == folder for intent in moving)
            return self.user.renumber(folder) if folder != "Trash" else None
        places = self._places(letter)
        is_moving = any(intent.key == letter.key for intent in moving)
        letter.is_entangled |= is_moving and (len(places) > letter.copies or action == "copy")
        if action.startswith("deliver"):
            return self._deliver(action, letter, folder if action == "deliver" else "INBOX")
        if places and not (action in ("move", "append_then_delete", "delete_then_append") and places[0][0] == folder):
            self._handle(action, letter, *places[0], folder)
        return None

    def _deliver(self, action, letter, folder):
        again = letter.message.replace(b"id 0", b"id %d" % next(self._numbers), 1)
        self.user.deliver(again if action == "deliver_again" else letter.message, folder)
        if action == "deliver_twin" and (letter.put_in or letter.is_deleted):
            letter.put_in.append("INBOX")  # Nobody could tell this from a move by APPEND.
        letter.has_twins |= action != "deliver"
        letter.copies += 1

    def _handle(self, action, letter, source, message, target):
        user = self.user
        if action == "move":
            user.move(message, source, target)
        elif action == "copy":
            user.copy(message, source, target)
            letter.copies += 1
            letter.has_twins = True
        elif action == "flag_deleted":
            user.flag(message, source, DELETED)
            self._flagged[message] += 1
        else:
            if action == "append_then_delete":
                user.deliver(message, target)
            user.delete(message, source)
            if action == "delete_then_append":
                user.deliver(message, target)
        if action in ("delete", "flag_deleted"):
            letter.copies -= 1
            letter.is_deleted = True
            if letter.has_twins and "INBOX" in dict(self._places(letter)):
                letter.put_in.append("INBOX")  # Nobody could tell this from a move by APPEND.
        else:
            delivered_to = "Junk" if letter.kind == FRIEND else "INBOX"
            letter.is_known |= source != delivered_to and not letter.put_in  # The filter put it there.
            letter.put_in.append(target)
            letter.must_stay_in = target if letter.is_known else None

    def _race(self):
        if self._actions and self._actions[0][0] not in ("run", "renumber"):
            self._letters[self._actions[0][1]].is_raced = True
            self._do(*self._actions.popleft())

    def _run(self):
        try:
            with self._counting_steps():
                self.site.run_once()
        except Stopped:
            self.stops += 1
            for letter in self._letters:
                letter.is_blurred |= bool(letter.put_in)  # It may have seen some of the user's steps.
            return
        for letter in self._letters:
            self._check_pass(letter)

    @contextmanager
    def _counting_steps(self):
        def counted(method, is_step):
            def step(instance, command, *arguments):
                if is_step(command):
                    self.steps += 1
                    if self.steps in self._stop_at:
                        raise Stopped
                    if self.steps in self._race_at and command != "COMMIT":
                        self._race()
                return method(instance, command, *arguments)

            return step

        with (
            patch.object(Connection, "_run", counted(Connection._run, lambda _: True)),
            patch.object(StoreFile, "query", counted(StoreFile.query, lambda sql: sql == "COMMIT")),
        ):
            yield

    def _check_pass(self, letter):
        if letter.is_raced:  # This pass may have missed that action, which the next will then see with later ones.
            letter.is_raced, letter.settled_in = False, None
            return
        folders = [folder for folder, _ in self._places(letter)]
        now, before = folders[0] if len(folders) == 1 else None, letter.settled_in
        is_plain = not (letter.has_twins or letter.is_entangled or letter.is_blurred)
        if is_plain and now and before and now != before and "Trash" not in (now, before):
            expected = ("ham",) if now != "Junk" else () if letter.kind == FRIEND else ("spam", "reported")
            assert (self.site.lesson(letter.message) or ())[: len(expected)] == expected, "the user's move teaches"
        letter.is_known |= now not in (None, "Trash")
        letter.settled_in, letter.is_blurred = now, False

    def _check_outcome(self):
        present = {folder: self.user.contents(folder) for folder in FOLDERS}
        flagged = Counter(each for name in FOLDERS for _, each, flags in present[name] if DELETED in flags)
        for letter in self._letters:
            folders = [folder for folder, _ in self._places(letter)]
            label = (self.site.lesson(letter.message) or [None])[0]
            assert label != "spam" or "Junk" in letter.put_in, "its own moves are never learned"
            assert label != "ham" or {"INBOX", "Lists"} & set(letter.put_in), "nor are deletions and deliveries"
            if letter.is_entangled:
                self.entangled += 1
                assert (not letter.is_deleted) <= len(folders) <= letter.copies + 2, "no message is lost"
                continue
            assert len(folders) == letter.copies, "no message is lost or duplicated"
            assert flagged[letter.message] >= self._flagged[letter.message], "what the user has flagged is not expunged"
            if letter.has_twins or letter.is_deleted:
                continue
            if letter.must_stay_in:
                assert folders == [letter.must_stay_in], "what the user has placed stays"
            elif not letter.put_in and letter.kind == FRIEND:
                assert folders == ["INBOX"] or self.site.actions(letter.message) == ["possibly-good"], "or is listed"
            elif not letter.put_in:
                assert folders == [HOMES[letter.kind]], "new mail is filtered"
        assert not any("\\Seen" in flags for contents in present.values() for _, _, flags in contents)
        assert not Intents(self.site.store.database, self.site.name).all()

    def _places(self, letter):
        text = letter.message.partition(b"\r\n")[2]
        return [(name, each) for name in FOLDERS for each in self.user.messages(name) if each.endswith(text)]

    def _everything(self):
        mail = [[(uid, flags - {"\\Recent"}) for uid, _, flags in self.user.contents(name)] for name in FOLDERS]
        return mail, self.site.store.lessons.extents(), self.site.store.history.totals()
