"""Learns from the mail that is already there: at the first start, and when a folder becomes one to sort into."""

import logging
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from mailfilter.accounts.acting.junk_rescue import from_acquaintances, list_old_junk
from mailfilter.accounts.acting.new_mail import Decider
from mailfilter.accounts.learning import teaching
from mailfilter.accounts.sync.arrivals import is_read
from mailfilter.accounts.sync.fetching import HEADER_BYTES, Glance
from mailfilter.accounts.sync.layout import Role
from mailfilter.accounts.sync.mailbox import DELETED, Mailbox
from mailfilter.judge import MIN_HAM, MIN_SPAM, Verdict
from mailfilter.lesson import INBOX, Label, Lesson, Origin
from mailfilter.mail.extract import Extract
from mailfilter.status.results import expectation
from mailfilter.status.wording import counted
from mailfilter.store.clock import DAY
from mailfilter.store.mailbox.folders import Studied
from mailfilter.store.mailbox.messages import Hand, Known
from mailfilter.teach.audit import FEW
from mailfilter.teach.door import record
from mailfilter.teach.found_mail import as_evidence, borrow_spam, out_of_date_until
from mailfilter.teach.user_actions import Act, UserAction
from mailfilter.tuning import on_learning_thread, release_free_memory

STEP = 50
MESSAGE_BYTES = 128 << 10  # The text comes first, and attachments would use up the budget.
MAX_LESSONS = 6000
TAUGHT_AT_ONCE = 600  # They wait in memory, at 6 kB each. An account that sorts waits for all, to learn them in order.
MAX_FOLDER_LESSONS = 1500
MAX_FOLDER_GLANCES = 10_000
MAX_AWAITED = 200  # Of a folder's newest unread messages, which teach once they are read.
FIRST_SECONDS = 30  # New mail waits this long for its first lessons. On a slow server the rest follow.
LATER_SECONDS = 0.5
MOST_ASKED = 100

_turns = threading.Semaphore(8)  # Bounds the memory that many accounts take when they start together.


@dataclass
class _Pile:
    """What is left of one folder. The budget is shared out among piles by weight."""

    name: str
    weight: float
    position: int | None = None
    glanced: int = 0
    lessons: int = 0
    awaited: int = 0
    spent: int = 0


@dataclass
class _Study:
    goals: dict[str, Studied]
    piles: list[_Pile]
    budget: float
    is_first: bool
    actions: dict[str, UserAction] = field(default_factory=dict)
    in_inbox: set[str] = field(default_factory=set)
    is_taught_in_part: bool = False
    too_old: float | None = None
    tally: Counter[str] = field(default_factory=Counter)  # By label, with those left out under the empty name.
    doubted: list[Extract] = field(default_factory=list)


class FirstStart:
    """Outlives connections, so that a flaky server does not make it download everything again."""

    def __init__(self) -> None:
        self._study: _Study | None = None
        self._has_turn = False
        self._began = self._next_check = time.time()

    @property
    def is_queueing(self) -> bool:
        return self._study is not None and not self._has_turn

    @property
    def is_ready(self) -> bool:
        """Whether new mail can be judged."""
        return self._study is None or self._study.is_taught_in_part

    def take_turn(self, seconds: float = 0) -> bool:
        self._has_turn = self._has_turn or _turns.acquire(timeout=seconds)
        return self._has_turn

    def rest(self) -> None:
        """Let other accounts have a turn."""
        if self._has_turn:
            self._has_turn = False
            _turns.release()

    def advance(self, box: Mailbox) -> bool:
        """Study for a while, and tell whether it did."""
        study = self._study = self._study or _plan(box) or self._make_up_shortfall(box)
        if study is None or not self.take_turn():
            return False
        until = time.monotonic() + (LATER_SECONDS if self.is_ready else FIRST_SECONDS)
        while study.piles and time.monotonic() < until:
            pile = min(study.piles, key=lambda each: each.spent / each.weight)
            has_more = False
            with box.tolerating_refusal(pile.name):
                has_more = pile.name in box.folders and self._step(box, study, pile)
            if not has_more:
                study.piles.remove(pile)
            if study.budget <= 0 or study.tally.total() + len(study.actions) >= MAX_LESSONS:
                study.piles.clear()
            if len(study.actions) >= TAUGHT_AT_ONCE and not box.account.sorts:
                break
        if not study.piles or not self.is_ready or (len(study.actions) >= TAUGHT_AT_ONCE and not box.account.sorts):
            self._teach(box, study)
            release_free_memory()
        return True

    def _make_up_shortfall(self, box: Mailbox) -> _Study | None:
        """Unread mail is audited against spam, so a model short of good mail studies again once it has some."""
        if (now := time.time()) < self._next_check:
            return None
        self._next_check = now + min(DAY, now - self._began + box.account.poll_seconds)  # Ever less often.
        _borrow_spam(box)
        counts = box.context.engine.lesson_counts(box.model)
        if (
            counts[Label.HAM] >= MIN_HAM
            or counts[Label.SPAM] < MIN_SPAM
            or now - box.records.last_done("studied_at") < DAY
        ):
            return None
        return _plan(box, again=True)

    def _step(self, box: Mailbox, study: _Study, pile: _Pile) -> bool:
        """Read the next newest messages of a folder, and tell whether to go on with it."""
        name, role = pile.name, box.layout.roles[pile.name]
        count = box.look(name).exists
        end = count if pile.position is None else min(count, pile.position)
        start = max(0, end - STEP)
        uids = box.open(name).uids_at(start + 1, end)
        glances = box.glance(name, [uid for uid in uids if uid <= box.folders[name].last_uid])
        known = box.messages.by_stamp([glance.stamp for glance in glances])
        limit = HEADER_BYTES if role is Role.SENT else MESSAGE_BYTES
        glances = [each for each in reversed(glances) if DELETED not in each.flags]
        # If the user leaves most mail unread, unread mail may well be good.
        takes_unread = 2 * sum(not is_read(each.flags) for each in glances) > len(glances)
        unread: list[Known] = []
        chosen, cost = {}, 0
        for glance in glances:
            is_sorted = role in (Role.JUNK, Role.SENT) or is_read(glance.flags) or name in box.layout.targets
            if not _is_evidence(box, study, name, known.get(glance.stamp), is_sorted):
                continue
            if (is_sorted or takes_unread) and cost < study.budget:
                chosen[glance] = Act.FOUND if is_sorted else Act.FOUND_UNREAD
                cost += min(glance.size, limit)
            if not is_sorted and glance.stamp in known and pile.awaited + len(unread) < MAX_AWAITED:
                unread.append(known[glance.stamp]._replace(due=box.next_due()))
        downloads = box.download(name, list(chosen), limit)
        found = {glance: downloads[glance.uid].extract.as_stored() for glance in chosen if glance.uid in downloads}
        with box.transaction():
            box.messages.save(unread)
            if role not in (Role.SENT, Role.ALL_MAIL):
                box.messages.give_keys({glance.stamp: extract.key for glance, extract in found.items()})
        label = {Role.JUNK: Label.SPAM, Role.SENT: Label.SENT}.get(role, Label.HAM)
        for glance, extract in found.items():
            folder = folder_taught_by(box, name, glance) if label is Label.HAM else None
            # All Mail also shows what the user sent, and what the other folders hold.
            if role is not Role.ALL_MAIL or not (
                extract.key in study.actions or extract.sender in map(str.lower, box.account.mail_addresses)
            ):
                study.actions[extract.key] = UserAction(extract, label, chosen[glance], folder)
        if name == INBOX:
            study.in_inbox.update(extract.key for extract in found.values())
        study.budget -= cost
        pile.position = start
        pile.spent += cost + 1
        pile.glanced += STEP
        pile.lessons += len(found)
        pile.awaited += len(unread)
        return start > 0 and pile.lessons < MAX_FOLDER_LESSONS and pile.glanced < MAX_FOLDER_GLANCES

    def _teach(self, box: Mailbox, study: _Study) -> None:
        sent = [action for action in study.actions.values() if action.label is Label.SENT]
        with teaching(box, sent):
            pass  # These come first, so that their recipients' mail is known for what it is.
        junk = [action.extract for action in study.actions.values() if action.label is Label.SPAM]
        spared = from_acquaintances(box, junk)
        found = [
            action for key, action in study.actions.items() if action.label is not Label.SENT and key not in spared
        ]
        if study.too_old is None:
            study.too_old = out_of_date_until(found, study.in_inbox)
        found = as_evidence(found, lambda sender: box.context.engine.knows(sender, box.model), study.too_old)
        with teaching(box, found) as learned:
            for name in () if study.piles else study.goals.keys() & box.folders.keys():
                box.save_folder(box.folders[name], studied=study.goals[name])
            if box.context.engine.lesson_counts(box.model)[Label.SPAM] >= MIN_SPAM:
                box.records.mark_done("studied_at", time.time())
        list_old_junk(box, junk, taught=learned.origins)
        study.tally.update(action.label if action.extract.key in learned.origins else "" for action in found)
        study.tally[Label.SENT] += len(sent)
        unread = (
            action.extract
            for action in found
            if action.act is Act.FOUND_UNREAD and action.extract.key in study.in_inbox
        )
        study.doubted = [*study.doubted, *(mail for mail in unread if mail.key not in learned.origins)][:MOST_ASKED]
        study.actions.clear()
        study.is_taught_in_part = True
        if not study.piles:
            self._study = None
            self.rest()
            _conclude(box, study)


def folder_taught_by(box: Mailbox, name: str, glance: Glance) -> str | None:
    """Where ham belongs that the user has left in this folder. In the inbox, a folder's keyword stands for it."""
    if not box.account.sorts or box.layout.roles[name] is Role.ALL_MAIL:
        return None
    tagged = [folder for folder, keyword in box.layout.keywords.items() if keyword.lower() in glance.flags]
    return tagged[0] if tagged and name == INBOX else name


def _plan(box: Mailbox, *, again: bool = False) -> _Study | None:
    goals = {}
    for name in [*box.watched(), *box.layout.having(Role.ALL_MAIL)]:
        goal = (
            Studied.FOLDERS if box.account.sorts and (name == INBOX or name in box.layout.targets) else Studied.LABELS
        )
        if (again or box.folders[name].studied < goal) and name != box.layout.unsure:
            goals[name] = goal
    if not goals:
        return None
    box.say(logging.INFO, f"learning from the mail in {counted(len(goals), 'folder')}")
    weights = {box.layout.junk: max(1, len(goals) / 3), INBOX: max(1, len(goals) / 6)}
    piles = [_Pile(name, weights.get(name, 1)) for name in goals]
    return _Study(
        goals, piles, box.account.download_budget_mb * 2**20, not box.folders[INBOX].studied, is_taught_in_part=again
    )


def _is_evidence(box: Mailbox, study: _Study, name: str, known: Known | None, is_sorted: bool) -> bool:
    """False for mail that the filter put there, and for recent mail that has not yet stayed long enough."""
    if known is None or box.layout.roles[name] is Role.SENT:
        return True
    if known.folder != box.layout.label(name):
        return False
    if study.is_first:
        return known.hand == Hand.SERVER and (known.due is None or not is_sorted)
    return known.hand in (Hand.SERVER, Hand.USER)


def _conclude(box: Mailbox, study: _Study) -> None:
    engine, tally = box.context.engine, study.tally
    _borrow_spam(box)
    # If the model would junk much that lies unread in the inbox, only the user can say whether it is right.
    judged = zip(study.doubted, Decider.of(box).judge_all(study.doubted), strict=True)
    junk = [mail for mail, judgement in judged if judgement.verdict is Verdict.SPAM]
    if len(junk) > FEW:
        with engine.changing(box.model):
            asked = (Lesson(mail, Label.HAM, Origin.DOUBTED_FOUND, teacher=box.account.name) for mail in junk)
            record(engine, asked, box.model)
    taught = f"{tally[Label.HAM]} good messages, {tally[Label.SPAM]} spam and {tally[Label.SENT]} sent messages"
    box.say(logging.INFO, f"learned from {taught}; left out {tally['']} that the rest do not bear out")
    if tested := on_learning_thread(expectation, engine, box.model):
        box.say(logging.INFO, tested)


def _borrow_spam(box: Mailbox) -> None:
    """A later account that has seen little spam starts from the first account's."""
    config = box.context.config
    first = config.account[0]
    if box.account.learn_from_first_account and config.model_of(first) != config.model_of(box.account):
        borrow_spam(box.context.engine, config.model_of(first), first.name, config.model_of(box.account))
