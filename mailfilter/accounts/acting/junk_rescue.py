"""Judges what others have put in Junk: brings back what the `rescue` setting allows, and lists what else looks good.

Neither kind is ever learned as spam. Only a message that is new to us gets an opinion, so none is brought back twice.
"""

from collections.abc import Collection, Sequence
from enum import Enum, auto

from mailfilter.accounts.acting.new_mail import AtHand, Decider, Judge, commit_decisions, record_trials, sightings_at
from mailfilter.accounts.sync.arrivals import is_read
from mailfilter.accounts.sync.mailbox import DELETED, Mailbox, Sighting
from mailfilter.judge import Judgement, Policy, Reason, Verdict, logit
from mailfilter.lesson import INBOX, Label
from mailfilter.mail.extract import Extract
from mailfilter.mail.provenance import Provenance
from mailfilter.store.history import Action, Entry
from mailfilter.store.mailbox.intents import pack_entry
from mailfilter.store.mailbox.messages import JUNK, Awaits, Hand, Place
from mailfilter.tuning import on_judging_thread

# A model of five spam takes up to 80% of new spam for ham. If that were spared, it would never learn any better.
YOUTH_MARGIN = 3.0  # In log-odds, with no spam lessons.
GROWN_SPAM = 50  # Lessons, from which ham needs no margin.


class Opinion(Enum):
    JUNK = auto()  # Or we cannot tell. It is learned as spam once it has stayed.
    POSSIBLY_GOOD = auto()
    BRING_BACK = auto()


def opinion_of(judgement: Judgement, rescue: str, policy: Policy, spam_lessons: int) -> Opinion:
    if judgement.verdict is Verdict.SPAM or judgement.extract is None:
        return Opinion.JUNK
    if judgement.is_trusted:
        return Opinion.POSSIBLY_GOOD if rescue == "off" else Opinion.BRING_BACK
    if judgement.reason.is_unscored:
        return Opinion.POSSIBLY_GOOD if _is_from_acquaintance(judgement) else Opinion.JUNK
    if judgement.verdict is Verdict.UNSURE or judgement.log_odds > -YOUTH_MARGIN * (1 - spam_lessons / GROWN_SPAM):
        return Opinion.JUNK
    is_sure = judgement.log_odds <= -logit(policy.settings.spam_threshold)
    # A forgery reads like the real thing, which may be just why the provider took it out.
    is_forged = Provenance(judgement.extract, policy.settings.authserv_ids).has_failed
    return Opinion.BRING_BACK if rescue == "sure" and is_sure and not is_forged else Opinion.POSSIBLY_GOOD


def from_acquaintances(box: Mailbox, junk: Sequence[Extract]) -> set[str]:
    """The keys of those whose senders the user knows, proven or not."""
    judgements = Decider.of(box).judge_all(junk)
    return {mail.key for mail, judgement in zip(junk, judgements, strict=True) if _is_from_acquaintance(judgement)}


def list_old_junk(box: Mailbox, junk: Sequence[Extract], taught: Collection[str]) -> None:
    """Of what was in Junk before us. Nobody knows who put it there, so none is brought back."""
    decider, spam_lessons = Decider.of(box), _spam_lessons(box)
    entries, unlisted = [], [mail for mail in junk if not box.store.history.of_message(box.account.name, mail.key)]
    for mail, judgement in zip(unlisted, decider.judge_all(unlisted), strict=True):
        is_junk = mail.key in taught or opinion_of(judgement, "off", decider.policy, spam_lessons) is Opinion.JUNK
        entries.append(decider.entry(mail, judgement, Action.IN_JUNK if is_junk else Action.POSSIBLY_GOOD))
    with box.transaction():
        box.store.history.record(entries)
    box.announce([each for each in entries if each.action == Action.POSSIBLY_GOOD])


class JunkJudge(Judge):
    awaits = Awaits.OPINION

    def judge(self, places: list[Place], at_hand: AtHand) -> None:
        """Commit the opinions, and the intents for what is to be brought back."""
        box = self._box
        known = box.messages.by_key([place.key for place in places])
        strangers = {key for key, each in known.items() if each.folder == JUNK and each.hand == Hand.SERVER}
        untouched = [place for place in places if place.key in strangers and place.folder == box.layout.junk]
        sightings = sightings_at(box, untouched, at_hand)
        decider, spam_lessons = Decider.of(box), _spam_lessons(box)
        mail = {
            place: (download.extract, glance.size)
            for place, (glance, _, download) in sightings.items()
            if download and DELETED not in glance.flags
        }
        judgements = on_judging_thread(lambda: {place: decider.judge(*message) for place, message in mail.items()})
        listed: list[Entry] = []
        recovered: dict[Place, Entry] = {}
        for place, judgement in judgements.items():
            opinion = opinion_of(judgement, box.account.rescue, decider.policy, spam_lessons)
            opinion = self._allowing_for_the_user(opinion, judgement, sightings[place])
            if opinion is Opinion.JUNK:
                known[place.key] = known[place.key]._replace(due=box.next_due())
                listed.append(decider.entry(mail[place][0], judgement, Action.IN_JUNK))
            elif opinion is Opinion.POSSIBLY_GOOD:
                listed.append(decider.entry(mail[place][0], judgement, Action.POSSIBLY_GOOD))
            else:
                recovered[place] = decider.entry(mail[place][0], judgement, Action.RECOVERED)
        if box.context.dry_run:
            record_trials(box, [entry._replace(folder=INBOX) for entry in recovered.values()])
            self._tried_to = places[-1].uid
            places = [place for place in places if place not in recovered]
        else:
            for place, entry in recovered.items():
                ordered = self._mover.order(place, known[place.key], INBOX, pack_entry(entry))
                known[place.key] = ordered._replace(hand=Hand.RECOVERY)
        commit_decisions(box, self._mover, places, known.values(), listed)

    def _allowing_for_the_user(self, opinion: Opinion, judgement: Judgement, sighting: Sighting) -> Opinion:
        """The user may have junked it before we saw it: if it is read, or mail has left a folder unseen."""
        box, places = self._box, self._box.messages.places_of([sighting.key])
        is_missed = any(place.uid <= box.folders[place.folder].missed_to for place in places)
        signs = is_read(sighting.glance.flags), is_missed
        if opinion is Opinion.JUNK or (all(signs) and not _is_from_acquaintance(judgement)):
            return Opinion.JUNK
        return Opinion.POSSIBLY_GOOD if any(signs) or len(places) > 1 else opinion


def _is_from_acquaintance(judgement: Judgement) -> bool:
    """To have kept mail from an address says little, unless it is proven."""
    terms = (term for term in judgement.terms if judgement.is_proven or term.reason is not Reason.REGULAR_SENDER)
    return sum(term.weight for term in terms) < 0


def _spam_lessons(box: Mailbox) -> int:
    return box.context.engine.lesson_counts(box.model)[Label.SPAM]
