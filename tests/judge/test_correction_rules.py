"""Two rules, held over generated histories: a correction only helps, and trust needs proof."""

import random

import pytest

from mailfilter.config.verdicts import FilterSettings
from mailfilter.judge import Policy, Verdict
from mailfilter.judge.model import Model
from mailfilter.judge.terms import BOUNDED
from mailfilter.lesson import Change, Label, Lesson, Origin
from mailfilter.mail.extract import extract
from mailfilter.senders import Experience
from mailfilter.store.packing import pack_state, unpack_state
from tests.mail.receivers import checked, with_results
from tests.mailbag import HAM_SENTENCES, SPAM_SENTENCES, compose, first_lessons, ham, spam

POLICY = Policy(FilterSettings(authserv_ids=("mx.example.org",)))
FOOTER = "This was sent through Postbox, which carries mail for many clubs. Change your settings on the members' page."
SEEDS = range(6)


def made_up_words(chance, count):
    return " ".join("".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(count))


class Theme:
    """One sender, who sends one text again and again with small changes."""

    def __init__(self, chance, number):
        self._chance, self.site = chance, f"theme{number}.example"
        sentences = chance.sample(chance.choice([HAM_SENTENCES, SPAM_SENTENCES]), 2)
        self._text = " ".join([*sentences, made_up_words(chance, 25), FOOTER * chance.randrange(2)])
        self._is_proven = chance.random() < 0.5
        self._headers = {"list_unsubscribe": f"<https://{self.site}/leave>"} if chance.random() < 0.5 else {}

    def message(self, link="elsewhere.example", **headers):
        number = self._chance.randrange(10_000)
        body = f"{self._text} Number {number}: https://{link}/"
        message = compose("News", body, f"news@{self.site}", number=number, **self._headers, **headers)
        return checked(message, self.site) if self._is_proven else message

    def resent(self):
        """With what its sender could change to shake off a report. Unproven, another link could mark the original."""
        return [
            self.message(),
            self.message(link=self.site if self._is_proven else "elsewhere.example"),
            self.message(in_reply_to="<mine@example.org>"),
            self.message(authentication_results="anything.invalid; dmarc=pass"),
            b"Received: from new.example by mx.example.org\r\n" + self.message(),
        ]


class History:
    """A log that is taught, mixed and rebuilt in every way that the store may."""

    def __init__(self, chance):
        self._chance, self.model, self.changes, self._clock = chance, Model(), [], 0
        sent = compose(sender="me@example.org", to="friend@far.example", message_id="<mine@example.org>")
        self.teach(sent, Label.SENT)
        for lesson in first_lessons():
            self._apply(lesson)

    def teach(self, message, label, origin=Origin.TRAINED):
        self._clock += 1
        self._apply(Lesson(extract(message), label, origin, taught_at=self._clock))

    def _apply(self, lesson):
        self.changes.append(Change(len(self.changes), lesson))
        self.model.apply(self.changes[-1:])

    def go_on(self):
        event = self._chance.choice(["lessons", "mix", "snapshot"])
        if event == "lessons":
            make, label = self._chance.choice([(ham, Label.HAM), (spam, Label.SPAM)])
            for number in self._chance.sample(range(10_000, 10**6), 5):
                self.teach(make(number), label)
            self.teach(ham(self._clock + 1000, body=f"{self._chance.choice(HAM_SENTENCES)} {FOOTER}"), Label.HAM)
        elif event == "mix":
            lessons = self._chance.sample([change.lesson for change in self.changes], len(self.changes))
            self.model, self.changes = Model(), list(map(Change, range(len(lessons)), lessons))
            self.model.apply(self.changes)
        else:
            self.model = Model(unpack_state(pack_state(self.model.state())))

    def judge(self, messages):
        return POLICY.judge(self.model, list(map(extract, messages)))

    def words(self, messages):
        return [score.log_odds for score in self.model.spam.scores(list(map(extract, messages)))]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_latest_correction_holds_whatever_comes_after(seed):
    chance = random.Random(seed)
    history, themes, is_reported = History(chance), [Theme(chance, number) for number in range(3)], {}
    for _ in range(8):
        theme, is_spam = chance.choice(themes), chance.random() < 0.6
        corrected = theme.message()
        copies = [corrected, *theme.resent()]
        before = history.judge(copies)
        history.teach(corrected, *((Label.SPAM, Origin.REPORTED) if is_spam else (Label.HAM, Origin.RESCUED)))
        for was, now in zip(before, history.judge(copies), strict=True):
            assert now.score >= was.score - 1e-3 if is_spam else now.score <= was.score + 1e-3
        is_reported[theme] = is_spam
        history.go_on()
        for theme, is_spam in is_reported.items():
            copies = theme.resent()
            for words, judgement in zip(history.words(copies), history.judge(copies), strict=True):
                assert judgement.verdict is (Verdict.SPAM if is_spam else Verdict.HAM)
                assert (judgement.log_odds > words) == is_spam


@pytest.mark.parametrize("seed", SEEDS)
def test_no_correction_reaches_mail_that_only_shares_a_template(seed):
    chance = random.Random(seed)
    history = History(chance)

    def hosted(number):
        body = f"{made_up_words(chance, chance.randrange(8, 30))} {FOOTER}"
        return compose("Via Postbox", body, f"Club {number} <club{number}@postbox.example>", number=number)

    for number in range(3):
        history.teach(hosted(number), Label.HAM)
    for number in range(10, 16):
        history.teach(hosted(number), *chance.choice([(Label.SPAM, Origin.REPORTED), (Label.HAM, Origin.RESCUED)]))
        history.go_on()
        assert not history.judge([hosted(number + 100)])[0].terms


@pytest.mark.parametrize("seed", SEEDS)
def test_what_a_stranger_can_type_earns_one_bounded_term(seed):
    chance = random.Random(seed)
    history = History(chance)
    for number in range(4):
        history.teach(checked(ham(2000 + number, sender="regular@far.example"), "far.example"), Label.HAM)
    history.teach(checked(ham(2010, sender="rescued@far.example"), "far.example"), Label.HAM, Origin.RESCUED)
    claims = {
        "in_reply_to": "<mine@example.org>",
        "references": "<mine@example.org>",
        "list_id": "<friends.far.example>",
        "authentication_results": "mx.example.org; dmarc=pass header.from=far.example",
    }
    for number in range(40):
        sender = f"{chance.choice(['friend', 'regular', 'rescued', 'mailer-daemon'])}@far.example"
        typed = dict(chance.sample(sorted(claims.items()), chance.randrange(len(claims) + 1)))
        found = chance.choice(["none", "spf=pass smtp.mailfrom=forger.example", "dmarc=fail header.from=far.example"])
        forged = with_results(spam(3000 + number, sender=sender, **typed), f"mx.example.org; {found}")
        [judgement], [words] = history.judge([forged]), history.words([forged])
        assert judgement.log_odds >= words - BOUNDED - 1e-6
        assert not judgement.is_trusted


def test_lessons_that_are_taken_back_leave_no_trace():
    chance = random.Random(0)
    themes, experience = [Theme(chance, number) for number in range(8)], Experience()
    teachings = [(Label.SPAM, Origin.REPORTED), (Label.HAM, Origin.RESCUED), (Label.HAM, Origin.KEPT)]
    lessons = [Lesson(extract(theme.message()), *each) for theme in themes for each in teachings * 2]
    experience.apply([Change(0, lesson) for lesson in lessons])
    assert experience.state() != Experience().state()
    experience.apply([Change(0, lesson, taken_back=True) for lesson in chance.sample(lessons, len(lessons))])
    assert experience.state() == Experience().state()
