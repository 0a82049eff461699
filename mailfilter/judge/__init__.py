"""Turns the score of a message's words, and what is known of its sender, into a verdict and a folder. No I/O."""

import math
from collections.abc import Collection, Sequence
from enum import StrEnum
from functools import cache
from itertools import chain

import msgspec

from mailfilter.config import Config
from mailfilter.config.verdicts import FilterSettings, Rule
from mailfilter.judge.case import Case
from mailfilter.judge.filing import Destinations, choose_folder
from mailfilter.judge.lists import Lists, Patterns, configured_lists
from mailfilter.judge.model import Model
from mailfilter.judge.overruling import overruling
from mailfilter.judge.standing import terms_of_standing
from mailfilter.judge.terms import Force, Term
from mailfilter.judge.terms import Reason as Reason
from mailfilter.mail.extract import Extract
from mailfilter.mail.provenance import Provenance, is_bulk
from mailfilter.sorter.sorter import Guess
from mailfilter.spam.features import BATCH
from mailfilter.spam.scoring import Score

MIN_HAM, MIN_SPAM = 20, 5

_NEED_NO_LESSONS = (Reason.GTUBE, Reason.ALLOWED, Reason.BLOCKED)


class Verdict(StrEnum):
    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"


class Judgement(msgspec.Struct):
    verdict: Verdict
    reason: Reason
    log_odds: float = 0.0
    extract: Extract | None = None  # None if the message was not read.
    folder: str | None = None  # Where to file it. None leaves it in the inbox.
    guess: Guess | None = None  # The sorter's best guess, sure or not. None if it was not asked, or overruled.
    terms: Sequence[Term] = ()  # What was added to the log-odds of its score.
    is_stranger: bool = False  # The user has never kept mail from its address, nor written to it.
    is_proven: bool = False  # The user's own server vouches for the From address.

    @property
    def score(self) -> float:
        """The probability of spam."""
        return 0.5 + 0.5 * math.tanh(self.log_odds / 2)

    @property
    def is_trusted(self) -> bool:
        """Whether it is proven mail from someone the user knows: has allowed, written to or rescued."""
        return self.is_proven and any(term.force is Force.CERTAINTY and term.weight < 0 for term in self.terms)

    @property
    def is_proven_bulk(self) -> bool:
        return self.is_proven and self.extract is not None and is_bulk(self.extract)


class Policy(msgspec.Struct, frozen=True):
    settings: FilterSettings = FilterSettings()
    rules: Sequence[Rule] = ()
    own_addresses: Collection[str] = ()  # In lower case.
    folders: Destinations = Destinations()
    lists: Sequence[Lists] = ()  # They come before those of the settings.
    spared: Patterns | None = None  # Senders whose entries were lost to damage. They may have been allowed.

    @classmethod
    def of(cls, config: Config) -> "Policy":
        return cls(config.filter, config.rule)

    def judge(self, model: Model, extracts: Sequence[Extract]) -> list[Judgement]:
        # A score holds on to its batch's arrays, so they are not all made at once.
        batches = (extracts[start : start + BATCH] for start in range(0, len(extracts), BATCH))
        scored = zip(extracts, chain.from_iterable(map(model.spam.scores, batches)), strict=True)
        return [self.decide(model, extract, score) for extract, score in scored]

    def decide(self, model: Model, extract: Extract, score: Score) -> Judgement:
        settings, log_odds = self.settings, score.log_odds
        ham_below, spam_from = logit(settings.ham_threshold), logit(settings.spam_threshold)
        lists = *self.lists, configured_lists(settings.allow, settings.block)
        sender = Provenance(extract, settings.authserv_ids)
        case = Case(sender, score, model, lists, self.own_addresses)
        decisive = overruling(case)
        terms = [decisive.grown(log_odds, ham_below, spam_from)] if decisive else terms_of_standing(case)
        log_odds += sum(term.weight for term in terms)
        verdict = Verdict.SPAM if log_odds >= spam_from else Verdict.HAM if log_odds < ham_below else Verdict.UNSURE
        agreeing = (term for term in terms if verdict is not (Verdict.HAM if term.weight > 0 else Verdict.SPAM))
        reason = next((term.reason for term in agreeing), Reason.SCORE)
        if reason is Reason.REGULAR_SENDER and not sender.is_proven and score.log_odds < ham_below:
            reason = Reason.SCORE  # As for most good mail, the bonus was not needed.
        if not is_trained(model) and reason not in _NEED_NO_LESSONS:
            verdict, reason = Verdict.UNSURE, Reason.UNTRAINED
        if verdict is Verdict.SPAM and self.spared and self.spared.match(extract.sender):
            verdict, log_odds = Verdict.UNSURE, 0.0
        if score.passage:
            extract = msgspec.structs.replace(extract, passage=score.passage)
        judgement = Judgement(verdict, reason, log_odds, extract, terms=terms)
        judgement.is_proven, judgement.is_stranger = sender.is_proven, case.is_stranger
        # Someone with no spam to learn from still wants their mail sorted.
        if verdict is Verdict.HAM or reason is Reason.UNTRAINED:
            judgement.folder, judgement.guess = choose_folder(
                model, extract, terms, self.rules, self.folders, settings.sort_precision
            )
        return judgement


def lessons_needed(ham: int, spam: int) -> dict[str, int]:
    """How many more of each label a model needs before it junks anything."""
    return {"ham": max(0, MIN_HAM - ham), "spam": max(0, MIN_SPAM - spam)}


def is_trained(model: Model) -> bool:
    ham, spam = model.spam.lessons
    return ham >= MIN_HAM and spam >= MIN_SPAM


@cache
def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
