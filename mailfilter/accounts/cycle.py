"""One pass over an account. Start-up, reconnection, a poll and a wake-up from IDLE all run this."""

from typing import NamedTuple

from mailfilter.accounts.acting.asked_moves import take_requests
from mailfilter.accounts.acting.digest import send_digest
from mailfilter.accounts.acting.junk_rescue import JunkJudge
from mailfilter.accounts.acting.moves import Mover, Moves
from mailfilter.accounts.acting.new_mail import InboxJudge, Judge
from mailfilter.accounts.learning.first_start import FirstStart
from mailfilter.accounts.learning.scan import Scan, Scanner
from mailfilter.accounts.learning.settled_mail import learn_settled_mail
from mailfilter.accounts.sync.authserv import recognise_server
from mailfilter.accounts.sync.inventory import Inventory
from mailfilter.accounts.sync.layout import Role
from mailfilter.accounts.sync.mailbox import Mailbox, Renumbered
from mailfilter.lesson import INBOX
from mailfilter.teach.sharing.handover import hand_over


class Pass(NamedTuple):
    is_busy: bool  # Run again at once.
    wants_all_folders: bool  # Next time.
    has_fresh_doubts: bool


class Cycle:
    def __init__(self, box: Mailbox, first_start: FirstStart, *, judges: bool = True) -> None:
        hand_over(box.context.engine, box.context.config, box.account)
        self.box = box
        self._first_start = first_start
        self._judges = judges
        self._inventory = Inventory(box)
        self._mover = Mover(box)
        self._judge = InboxJudge(box, self._mover)
        self._junk_judge = JunkJudge(box, self._mover)
        self.scanner = Scanner(box, self._mover)
        self._targets: set[str] = set()  # Folders that hold moved messages whose places are not yet known.
        self._wants_all_folders = True

    def run(self, *, all_folders: bool = False) -> Pass:
        """Do a bounded amount of work: on all folders, or only on those that new mail's verdict depends on."""
        box, is_full = self.box, all_folders or self._wants_all_folders
        box.note_progress(is_caught_up=False)
        unreadable = box.complaints.unreadable
        while True:
            try:
                done = self._pass(is_full)
                break
            except Renumbered:
                is_full = True
        may_be_renamed = not is_full and box.complaints.unreadable != unreadable
        self._wants_all_folders = done.wants_all_folders or may_be_renamed
        box.note_progress(is_caught_up=all(map(self.scanner.is_current, box.readable())))
        return Pass(done.is_busy or self._wants_all_folders, self._wants_all_folders, done.has_fresh_doubts)

    def _pass(self, is_full: bool) -> Pass:
        box, mover, may_change = self.box, self._mover, not self.box.context.dry_run
        if is_full:
            self._inventory.update_folders()
            recognise_server(box)
        self._note(mover.close_finished())
        is_busy = self._inventory.list_old_mail()
        scans = self._scan(is_full)
        is_busy |= any(scan.has_arrivals for scan in scans)
        wants_all = any(scan.has_departures for scan in scans)
        has_fresh_doubts = self.scanner.settle_doubts()
        is_busy |= self._first_start.advance(box)
        ordered = []
        if may_change:
            ordered.append(self._note(mover.carry_out()))
        if may_change and is_full:
            is_busy |= bool(self._note(mover.resume(list(filter(self.scanner.is_current, box.folders)))).closed)
            wants_all |= take_requests(box, mover)
            ordered.append(self._note(mover.carry_out()))
        at_hand = {(each.key, each.glance.uid): each for scan in scans for each in scan.new_mail}
        for judge in self._ready_judges():
            if waiting := judge.waiting():
                judge.judge(waiting, at_hand)
                is_busy = True
                if may_change:
                    ordered.append(self._note(mover.carry_out()))
        if is_full:
            wants_all |= self._do_chores()
        wants_all |= any(moves.refused for moves in ordered)
        return Pass(is_busy or any(moves.closed for moves in ordered), wants_all, has_fresh_doubts)

    def _ready_judges(self) -> list[Judge]:
        """Junk waits until all of the inbox is known, since a message there may have come from it."""
        if not (self._judges and self._first_start.is_ready):
            return []
        knows_inbox = self.scanner.is_current(INBOX) and not self.box.folders[INBOX].unlisted
        return [self._judge, self._junk_judge] if knows_inbox else [self._judge]

    def _note(self, moves: Moves) -> Moves:
        self._targets |= {intent.target for intent in [*moves.closed, *moves.refused]}
        self.scanner.discount(intent.source for intent in moves.closed if intent.source != intent.target)
        return moves

    def _scan(self, is_full: bool) -> list[Scan]:
        box, scans = self.box, []
        targets, self._targets = self._targets, set()
        for name in box.watched() if is_full else box.readable():
            if (
                is_full
                or box.layout.roles[name] is not Role.KEPT
                or name in targets
                or not self.scanner.is_current(name)
            ):
                with box.tolerating_refusal(name):
                    scans += self._scan_folder(name, is_full, is_target=name in targets)
                    box.complaints.set_unreadable(name)
        return scans

    def _scan_folder(self, name: str, is_full: bool, *, is_target: bool) -> list[Scan]:
        scans = []
        while True:
            try:
                scans.append(self.scanner.scan(name, is_thorough=is_full or is_target))
            except Renumbered:
                if not is_full:
                    raise  # All folders belong in the pass that teaches nothing.
                continue
            # A rescue is told from new mail by knowing all that Junk holds.
            if name != self.box.layout.junk or self.scanner.is_current(name):
                return scans

    def _do_chores(self) -> bool:
        """Tells whether more are due."""
        box = self.box
        may_learn = self._first_start.is_ready and not box.is_renumbering
        has_more = may_learn and learn_settled_mail(box, knows_places=not self._targets)
        self._inventory.prune()
        if box.account.digest and not box.context.dry_run:
            send_digest(box)
        return has_more
