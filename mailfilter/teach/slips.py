"""The filter's questions: the batches of doubted lessons whose mail is still there, and what each answer does."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from mailfilter.engine import Engine
from mailfilter.errors import UsageError
from mailfilter.lesson import INBOX, Label, Origin
from mailfilter.store import Store
from mailfilter.store.clock import DAY
from mailfilter.store.database import Database
from mailfilter.store.history import SLIP, Action, Entry
from mailfilter.store.lessons.queries import Taught, doubted_lessons
from mailfilter.store.mailbox.intents import pack_entry
from mailfilter.store.mailbox.messages import JUNK, Messages
from mailfilter.store.mailbox.requests import MoveRequest, MoveRequests
from mailfilter.teach.audit import FEW, occasions
from mailfilter.teach.door import believe, take_back

TOGETHER_SECONDS = 10  # The parts of one drag are noticed within this time of each other.
KINDS = {Origin.DOUBTED_REPORT: "reports", Origin.DOUBTED_RESCUE: "rescues", Origin.DOUBTED_FOUND: "unread"}


class Question(NamedTuple):
    """About one batch of messages, of one kind and from one teacher."""

    model: str
    teacher: str
    kind: str
    lessons: Sequence[Taught]  # Newest first.
    is_in_mailbox: bool  # If so, the teacher is an account, which can move them.

    @property
    def name(self) -> str:
        return f"{self.kind} {self.model} {self.teacher} {self.lessons[-1].key}"

    @property
    def can_move_back(self) -> bool:
        return self.is_in_mailbox and self.kind != "unread"


def slips(store: Store) -> Iterator[list[Taught]]:
    """Each batch of doubted lessons, and apart from those, the many that came one by one on one occasion."""
    doubted: dict[tuple[str, str, str], list[Taught]] = {}
    for each in doubted_lessons(store.database, time.time() - store.settings.history_days * DAY):
        doubted.setdefault((each.model, each.teaching.teacher, each.teaching.origin), []).append(each)
    for (*_, origin), lessons in sorted(doubted.items()):
        together = batches(store.database, lessons) if Origin(origin).is_correction else []
        taken = {each.key for batch in together for each in batch}
        yield from together
        yield from (some for some in occasions([each for each in lessons if each.key not in taken]) if len(some) > FEW)


def open_questions(store: Store, is_wanted: Callable[[str], bool] = bool, until: float = math.inf) -> list[Question]:
    """Of the logs whose names are wanted."""
    questions = []
    for slipped in slips(store):
        model, teacher, kind = slipped[0].model, slipped[0].teaching.teacher, KINDS[Origin(slipped[0].teaching.origin)]
        lessons = [each for each in slipped if is_wanted(model) and each.teaching.taught_at <= until]
        is_junk = Messages(store.database, teacher).stand_as_spam([each.key for each in lessons])
        if there := [each for each in lessons if is_junk.get(each.key, kind == "reports") == (kind == "reports")]:
            questions.append(Question(model, teacher, kind, there, is_in_mailbox=bool(is_junk)))
    return questions


def accept(engine: Engine, question: Question) -> None:
    """The user meant it."""
    believe(engine, question.model, [each.key for each in question.lessons])


def drop(engine: Engine, question: Question) -> None:
    """It was a slip. What these messages taught before it counts again."""
    slipped = question.lessons[0].teaching.origin  # A message that has been moved on since has several such lessons.
    lessons = [
        each._replace(earlier=list(dropwhile(lambda old: old.origin == slipped, each.earlier)))
        for each in question.lessons
    ]
    take_back(engine, question.model, lessons, math.inf)


def move_back(engine: Engine, question: Question) -> None:
    """Drop it, and ask the account's watcher to put each message back where it was."""
    if not question.can_move_back:
        raise UsageError("only your own moves in an IMAP account can be undone")
    requests, now = [], time.time()
    reason = SLIP + (Action.REPORTED if question.kind == "reports" else Action.RESCUED)
    for lesson in question.lessons:
        if entries := engine.store.history.of_message(question.teacher, lesson.key):
            target = _source_of(entries)
            verdict, folder = (Label.SPAM, None) if target == JUNK else (None, None if target == INBOX else target)
            entry = entries[-1]._replace(action=Action.UNDONE, reason=reason, verdict=verdict, folder=folder)
            requests.append(MoveRequest(entry.account, entry.key, target, entry=pack_entry(entry), asked_at=now))
    with engine.store.transaction():
        MoveRequests(engine.store.database).ask(requests)
    drop(engine, question)


ANSWERS = {"accept": accept, "drop": drop, "move-back": move_back}


def _source_of(entries: Sequence[Entry]) -> str:
    """Where a message was before its latest correction."""
    last = entries[-1]
    if last.action == Action.REPORTED:
        return last.folder or INBOX
    set_aside_in = next(
        (each.folder for each in entries[-2:] if each.action in (Action.SET_ASIDE, Action.UNDONE)), None
    )
    was_junk = last.verdict == Label.SPAM or any(each.action == Action.RESCUED for each in entries)
    return set_aside_in or (JUNK if was_junk else last.folder or INBOX)


def batches(database: Database, doubted: Sequence[Taught]) -> list[list[Taught]]:
    """The corrections that one teacher made together, to one folder, where they are more than a few."""
    alike: dict[tuple[str, ...], list[Taught]] = {}
    for teacher in {each.teaching.teacher for each in doubted}:
        own = [each for each in doubted if each.teaching.teacher == teacher]
        known = Messages(database, teacher).by_key([each.key for each in own])
        for each in own:
            folder = known[each.key].folder if each.key in known else ""
            alike.setdefault((teacher, each.teaching.origin, folder), []).append(each)
    return [batch for some in alike.values() for batch in occasions(some, TOGETHER_SECONDS) if len(batch) > FEW]
