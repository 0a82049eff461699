"""Tests the model on the newest mail that sits in the inbox, and holds off junking while the two are at odds.

The test comes before the model first acts, and again whenever its spam lessons have doubled or halved.
"""

import logging
import time
from collections.abc import Sequence

from msgspec.structs import replace

from mailfilter.accounts.learning.arrivals import is_vouched_for
from mailfilter.accounts.learning.disputes import (
    ENOUGH,
    NEWEST,
    SAMPLE,
    is_at_odds,
    is_disputable,
    is_out_of_date,
    settle,
)
from mailfilter.accounts.learning.first_start import MESSAGE_BYTES
from mailfilter.accounts.mailbox import DELETED, Mailbox
from mailfilter.accounts.sync.fetching import Fetcher
from mailfilter.judge import Judgement, Reason, Verdict, lessons_needed
from mailfilter.lesson import INBOX, Label, Lesson, Origin
from mailfilter.mail.extract import Extract
from mailfilter.store.history import Action
from mailfilter.store.mailbox.hold_offs import HoldOffs, InboxTest
from mailfilter.store.mailbox.messages import Hand
from mailfilter.teach.heap_test import would_junk_good_mail
from mailfilter.teach.user_actions import Act, Deed
from mailfilter.teach.vetting import without_contradictions
from mailfilter.tuning import on_judging_thread, on_learning_thread

SAMPLED_LESSONS = 200  # Of each label.
POLLS_BETWEEN_TRIES = 10


class HoldOff:
    def __init__(self, box: Mailbox, fetcher: Fetcher) -> None:
        self._box = box
        self._fetcher = fetcher
        self._test = HoldOffs(box.store.database).of(box.account.name)
        self._seen_position = -1

    def review(self, *, is_thorough: bool) -> None:
        box, test = self._box, self._test
        position = box.engine.position(box.model)
        has_learned, self._seen_position = position != self._seen_position, position
        is_due = test.repeat_at is not None and test.repeat_at <= time.time()
        if test.disputed and (is_thorough or has_learned):
            self._hear_answers()
        if is_due or (has_learned and not test.holds_off):
            counts = box.engine.lesson_counts(box.model)
            if is_due or not test.spam_lessons / 2 < counts[Label.SPAM] < test.spam_lessons * 2:
                self._begin(counts[Label.HAM], counts[Label.SPAM])

    def _begin(self, ham: int, spam: int) -> None:
        needed = lessons_needed(ham, spam)
        if needed["ham"] and not needed["spam"]:
            self._learn_unread_mail(needed["ham"])
            needed = lessons_needed(self._box.engine.lesson_counts(self._box.model)[Label.HAM], spam)
        if any(needed.values()):
            self._save(InboxTest(repeat_at=self._box.next_look()))
        else:
            self._run_test(spam)

    def _run_test(self, spam_lessons: int) -> None:
        box, sample = self._box, self._sample()
        doubted = self._doubted([mail for mail in sample if mail])
        verdicts = [doubted[mail.key].verdict if mail and mail.key in doubted else Verdict.HAM for mail in sample]
        if not is_at_odds(verdicts):
            # To empty the inbox is no answer.
            if self._test.disputed and len(sample) < NEWEST:
                self._save(replace(self._test, repeat_at=box.next_look()))
            elif len(sample) < ENOUGH and is_out_of_date(self._mail(Label.HAM), self._mail(Label.SPAM)):
                soon = time.time() + POLLS_BETWEEN_TRIES * box.account.poll_seconds
                self._save(InboxTest(spam_lessons, soon, lacks_recent_mail=True))
            else:
                self._save(InboxTest(spam_lessons, None))
            return
        disputed = {mail.key: mail for mail in sample if mail and mail.key in doubted}
        keys = sorted(disputed)  # They are hashes, so the first few are a fair sample.
        entries = [
            box.entry(mail, Action.KEPT, Reason.HOLDING_OFF, verdict=Verdict.UNSURE, score=doubted[mail.key].score)
            for mail in disputed.values()
            if not box.store.history.extract_of(box.account.name, mail.key)
        ]
        junked, questions = verdicts.count(Verdict.SPAM), list(settle(keys, {}).questions)
        with box.transaction():
            box.store.history.record(entries)
            self._save(InboxTest(spam_lessons, box.next_look(), len(sample), junked, keys, questions))
        why = f"it doubts {len(keys)} of the {len(sample)} newest messages in the inbox, and would junk {junked}"
        box.say(logging.WARNING, f"holding off, since {why}: see `mailfilter status`")

    def _hear_answers(self) -> None:
        box, test = self._box, self._test
        mail = {key: each for key in test.disputed if (each := box.store.history.extract_of(box.account.name, key))}
        flags = box.live(box.messages.places_of(mail.keys() & test.questions))
        starred = [place.key for place, each in flags.items() if "\\flagged" in each or is_vouched_for(each)]
        self._teach([mail[key] for key in starred], Act.SORTED)
        lessons = box.engine.lessons_of(list(mail), box.model)
        answers = {key: Label(each.label) for key, each in lessons.items() if not Origin(each.origin).is_inferred}
        rest = [each for key, each in mail.items() if key not in answers]
        doubted = self._doubted(rest)
        settlement = settle([key for key in mail if key in answers or key in doubted], answers)
        if settlement.questions:
            self._save(replace(test, questions=list(settlement.questions)))
            return
        if settlement.rest_is is Label.HAM:
            self._teach(self._vetted(rest), Act.FOUND)
        spam_lessons = box.engine.lesson_counts(box.model)[Label.SPAM]
        self._save(InboxTest(spam_lessons, None))
        if settlement.rest_is is Label.HAM:  # A model that others share may be slow to take one user's word.
            self._run_test(spam_lessons)
        if not self._test.holds_off:
            box.say(logging.INFO, "your answers have settled it: junking begins")

    def _learn_unread_mail(self, needed: int) -> None:
        """Where too little is read, the inbox is taken for good mail, if that can be told from the spam."""
        unread = [mail for mail in self._sample() if mail]
        spam = self._mail(Label.SPAM)
        if len(unread) >= needed and not on_learning_thread(would_junk_good_mail, spam, unread, []):
            self._teach(self._vetted(unread), Act.FOUND)

    def _sample(self) -> list[Extract | None]:
        """The newest mail that has been left in the inbox. None stands for a message that is a lesson already."""
        box = self._box
        connection = box.open(INBOX)
        glances = self._fetcher.glance(connection, sorted(box.messages.newest_uids(INBOX, SAMPLE)))
        known = box.messages.by_stamp([glance.stamp for glance in glances])
        left = {stamp: each.key for stamp, each in known.items() if each.hand in (Hand.SERVER, Hand.USER)}
        glances = [glance for glance in reversed(glances) if glance.stamp in left and DELETED not in glance.flags]
        taught = box.engine.lessons_of(list(left.values()), box.model)
        untaught = [glance for glance in glances if left[glance.stamp] not in taught]
        downloads = self._fetcher.download(connection, untaught, MESSAGE_BYTES)
        found = {glance: downloads[glance.uid].extract for glance in untaught if glance.uid in downloads}
        with box.transaction():
            box.messages.give_keys({glance.stamp: mail.key for glance, mail in found.items()})
        taught = box.engine.lessons_of([mail.key for mail in found.values()], box.model)
        return [mail if (mail := found.get(glance)) and mail.key not in taught else None for glance in glances]

    def _doubted(self, extracts: Sequence[Extract]) -> dict[str, Judgement]:
        box = self._box
        on_judging_thread(box.engine.refresh)
        judgements = on_judging_thread(box.engine.judge_extracts, extracts, box.model, box.policy)
        return {mail.key: judged for mail, judged in zip(extracts, judgements, strict=True) if is_disputable(judged)}

    def _vetted(self, extracts: Sequence[Extract]) -> list[Extract]:
        """Less any that the rest, taken as good, show to be spam."""
        lessons = [*self._lessons(Label.HAM), *self._lessons(Label.SPAM), *(Lesson(e, Label.HAM) for e in extracts)]
        kept = {lesson.extract.key for lesson in on_learning_thread(without_contradictions, lessons)}
        return [mail for mail in extracts if mail.key in kept]

    def _lessons(self, label: Label) -> list[Lesson]:
        return self._box.engine.sample(label, SAMPLED_LESSONS, self._box.model)

    def _mail(self, label: Label) -> list[Extract]:
        return [lesson.extract for lesson in self._lessons(label)]

    def _teach(self, good: Sequence[Extract], act: Act) -> None:
        self._box.teach([Deed(mail, Label.HAM, act) for mail in good])

    def _save(self, test: InboxTest) -> None:
        box = self._box
        if test != self._test:
            with box.transaction():
                HoldOffs(box.store.database).save(box.account.name, test)
            self._test = test
