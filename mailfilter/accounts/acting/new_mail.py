"""Decides on new mail in the inbox."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from mailfilter.accounts.acting.moves import Mover
from mailfilter.accounts.sync.arrivals import is_handled
from mailfilter.accounts.sync.layout import Layout
from mailfilter.accounts.sync.mailbox import BATCH, DELETED, Mailbox, Sighting
from mailfilter.config.account import Account
from mailfilter.engine.users import log_of_account, policy_of_account
from mailfilter.errors import StoreError
from mailfilter.judge import Judgement, Reason, Verdict
from mailfilter.judge.filing import Destinations
from mailfilter.mail.extract import Extract
from mailfilter.service import Context
from mailfilter.store.history import Action, Entry
from mailfilter.store.mailbox.intents import pack_entry
from mailfilter.store.mailbox.messages import JUNK, Awaits, Hand, Known, Place
from mailfilter.tuning import on_judging_thread

AtHand = Mapping[tuple[str, int], Sighting]  # By key and UID: what this pass has downloaded already.


class Decider:
    """Turns a message into the history entry for what should be done with it."""

    def __init__(self, context: Context, account: Account, layout: Layout) -> None:
        self._engine = context.engine
        self._account = account
        self._model = log_of_account(context.config, account)
        self._layout = layout
        folders = Destinations(layout.targets, layout.newsletters, layout.archives)
        self.policy = replace(policy_of_account(context.config, account, context.store), folders=folders)

    @classmethod
    def of(cls, box: Mailbox) -> "Decider":
        return cls(box.context, box.account, box.layout)

    def judge_all(self, mail: Sequence[Extract]) -> list[Judgement]:
        return on_judging_thread(self._engine.judge_extracts, mail, self._model, self.policy)

    def decide(self, extract: Extract, size: int) -> Entry:
        judgement = self.judge(extract, size)
        folder = self._layout.target_named(judgement.folder) if judgement.folder else None
        if judgement.verdict is Verdict.SPAM:
            action = Action.TAGGED if self._account.spam_action == "tag" else Action.JUNKED
        elif judgement.verdict is Verdict.UNSURE and not judgement.reason.is_unscored and self._layout.unsure:
            action, folder = Action.SET_ASIDE, self._layout.unsure
        elif folder:
            action = Action.LABELLED if folder in self._layout.keywords else Action.FILED
        else:
            action = Action.KEPT
        return self.entry(extract, judgement, action, folder)

    def entry(self, extract: Extract, judgement: Judgement, action: Action, folder: str | None = None) -> Entry:
        entry = Entry.on(judgement.extract or extract, self._account.name, self._model, action, judgement.reason)
        score = None if judgement.reason in (Reason.ERROR, Reason.TOO_LARGE) else judgement.score
        return entry._replace(verdict=judgement.verdict, score=score, folder=folder)

    def judge(self, extract: Extract, size: int) -> Judgement:
        if extract.key.startswith("~"):  # All that we have of it is its stamp.
            return Judgement(Verdict.UNSURE, Reason.ERROR)
        # In a mailbox, mail can wait for a store that is down.
        return self._engine.judge(extract, self._model, self.policy, size, raising=(StoreError,))


def destination_of(entry: Entry) -> str | None:
    return JUNK if entry.verdict == Verdict.SPAM else entry.folder


class Judge(ABC):
    """Works through the places that await one kind of decision."""

    awaits: Awaits

    def __init__(self, box: Mailbox, mover: Mover) -> None:
        self._box = box
        self._mover = mover
        self._tried_to = 0  # A dry run leaves mail waiting for a real one.

    def waiting(self) -> list[Place]:
        return self._box.messages.awaiting(self.awaits, BATCH, self._tried_to)

    @abstractmethod
    def judge(self, places: list[Place], at_hand: AtHand) -> None: ...


class InboxJudge(Judge):
    awaits = Awaits.VERDICT

    def judge(self, places: list[Place], at_hand: AtHand) -> None:
        """Commit the verdicts, and the intents for those that call for a move."""
        box = self._box
        sightings = sightings_at(box, places, at_hand)
        known = box.messages.by_key([place.key for place in places])
        unjudged = {key for key, each in known.items() if each.hand != Hand.USER}
        decider = Decider.of(box)
        mail = {}
        for place in places:
            if place.key in unjudged and place in sightings:
                glance, _, download = sightings[place]
                if DELETED not in glance.flags and not is_handled(glance.flags):
                    mail[place] = download.extract if download else Extract(glance.stamp), glance.size
        decisions = on_judging_thread(lambda: {place: decider.decide(*message) for place, message in mail.items()})
        if box.context.dry_run:
            record_trials(box, list(decisions.values()))
            self._tried_to = places[-1].uid
            return
        for key in unjudged:
            if known[key].hand == Hand.UNJUDGED:
                known[key] = known[key]._replace(hand=Hand.SERVER, due=box.next_due())
        kept = []
        for place, entry in decisions.items():
            if destination := destination_of(entry):
                known[place.key] = self._mover.order(place, known[place.key], destination, pack_entry(entry))
            else:
                kept.append(entry)
        commit_decisions(box, self._mover, places, known.values(), kept)


def commit_decisions(
    box: Mailbox, mover: Mover, places: Iterable[Place], known: Iterable[Known], unmoved: Sequence[Entry]
) -> None:
    """The places then await nothing. A move's entry is recorded later, when it has been made."""
    with box.transaction():
        box.messages.place(Place(*place[:3]) for place in places)
        box.messages.save(known)
        box.store.history.record(unmoved)
        mover.commit_orders()
    box.announce(unmoved)


def sightings_at(box: Mailbox, places: Sequence[Place], at_hand: AtHand) -> dict[Place, Sighting]:
    """Leaves out the places that have emptied."""
    found = {place: at_hand[place.key, place.uid] for place in places if (place.key, place.uid) in at_hand}
    for name in {place.folder for place in places if place not in found}:
        wanted = {place.uid: place for place in places if place.folder == name and place not in found}
        glances = box.glance(name, list(wanted))
        downloads = box.download(name, glances)
        found |= {wanted[each.uid]: Sighting(each, wanted[each.uid].key, downloads.get(each.uid)) for each in glances}
    return found


def record_trials(box: Mailbox, decisions: Sequence[Entry]) -> None:
    """Each dry run decides on the same mail again, so history gets only what is news."""
    trials = []
    for decision in decisions:
        latest = box.store.history.of_message(box.account.name, decision.key)[-1:]
        earlier = [(each.verdict, each.folder) for each in latest if each.action == Action.TRIAL]
        if (decision.verdict, decision.folder) not in earlier:
            trials.append(decision._replace(action=Action.TRIAL))
    with box.transaction():
        box.store.history.record(trials)
    box.announce(decisions, is_trial=True)
