"""Turns the score of a message's words, and what is known of its sender, into a verdict and a folder. No I/O."""

import math
from collections.abc import Collection, Sequence
from enum import StrEnum
from itertools import chain

import msgspec

from mailfilter.config import Config
from mailfilter.config.filter import FilterSettings, Rule
from mailfilter.judge.filing import Destinations, choose_folder
from mailfilter.judge.impersonation import suspicions
from mailfilter.judge.lists import Lists, configured_lists, listing
from mailfilter.judge.model import Model
from mailfilter.judge.quotes import benefit_of_the_doubt
from mailfilter.judge.reach import correction_for
from mailfilter.judge.terms import BOUNDED, Force, Sum, Term
from mailfilter.judge.terms import Reason as Reason
from mailfilter.judge.trust import earned_trust
from mailfilter.mail.extract import Extract
from mailfilter.mail.provenance import Provenance, is_bulk
from mailfilter.sorter.sorter import Guess
from mailfilter.spam.features import BATCH
from mailfilter.spam.model import Score

MIN_HAM, MIN_SPAM = 20, 5
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"  # SpamAssassin's test for any filter.

_TEST_SPAM = Term(Reason.GTUBE, BOUNDED, Force.CERTAINTY)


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
    terms: Sequence[Term] = ()  # What was added to the log-odds of its words.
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

    @classmethod
    def of(cls, config: Config) -> "Policy":
        return cls(config.filter, config.rule)

    def judge(self, model: Model, extracts: Sequence[Extract]) -> list[Judgement]:
        # A score holds on to its batch's arrays, so they are not all made at once.
        batches = (extracts[start : start + BATCH] for start in range(0, len(extracts), BATCH))
        scored = zip(extracts, chain.from_iterable(map(model.spam.scores, batches)), strict=True)
        return [self.decide(model, extract, score) for extract, score in scored]

    def decide(self, model: Model, extract: Extract, score: Score) -> Judgement:
        sender = Provenance(extract, self.settings.authserv_ids)
        total = Sum(score.log_odds, logit(self.settings.ham_threshold), logit(self.settings.spam_threshold))
        lists = *self.lists, configured_lists(self.settings.allow, self.settings.block)
        if listed := _TEST_SPAM if GTUBE in extract.text else listing(sender, lists):
            total.add(listed)
        else:
            total.add(*self._terms(model, sender, score))
            is_junk_by_words = total.log_odds >= total.spam_from and all(term.weight < 0 for term in total.terms)
            if is_junk_by_words and sender.address not in self.own_addresses:
                total.add(*benefit_of_the_doubt(sender, score, [layer.experience for layer in model.layers]))
        if not listed and not is_trained(model):
            verdict, reason = Verdict.UNSURE, Reason.UNTRAINED
        elif total.log_odds >= total.spam_from:
            verdict, reason = Verdict.SPAM, total.strongest(towards=1)
        elif total.log_odds < total.ham_below:
            verdict, reason = Verdict.HAM, total.strongest(towards=-1)
        else:
            verdict, reason = Verdict.UNSURE, total.strongest(towards=total.log_odds - score.log_odds)
        if score.passage:
            extract = msgspec.structs.replace(extract, passage=score.passage)
        judgement = Judgement(verdict, reason, total.log_odds, extract, terms=total.terms, is_proven=sender.is_proven)
        # Someone with no spam to learn from still wants their mail sorted.
        if verdict is Verdict.HAM or reason is Reason.UNTRAINED:
            judgement.folder, judgement.guess = choose_folder(
                model, extract, total.terms, self.rules, self.folders, self.settings.sort_precision
            )
        return judgement

    def _terms(self, model: Model, sender: Provenance, score: Score) -> list[Term]:
        """A correction has the last word. Trust that is proven has the next, and all else adds up."""
        experiences = [layer.experience for layer in model.layers]
        is_own = sender.address in self.own_addresses
        against = suspicions(sender, experiences)
        corrected = correction_for(sender, score, model.spam, experiences, is_suspect=is_own or bool(against))
        if corrected and corrected.weight > 0:
            return [*against, corrected]
        trust = [] if is_own else earned_trust(sender, experiences)
        if any(term.is_decisive for term in trust):
            return trust
        if corrected and corrected.is_decisive:
            return [corrected]
        return [*trust, *against, *filter(None, [corrected])]


def lessons_needed(ham: int, spam: int) -> dict[str, int]:
    """How many more of each label a model needs before it junks anything."""
    return {"ham": max(0, MIN_HAM - ham), "spam": max(0, MIN_SPAM - spam)}


def is_trained(model: Model) -> bool:
    return not any(lessons_needed(*model.spam.lessons).values())


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
