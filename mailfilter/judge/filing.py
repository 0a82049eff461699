"""Chooses the folder for good mail: by a rule, else by the sorter, else by the marks of bulk mail. No I/O."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mailfilter.config.verdicts import Rule
from mailfilter.judge.lists import is_listed
from mailfilter.judge.model import Model
from mailfilter.judge.terms import Reason, Term
from mailfilter.lesson import INBOX
from mailfilter.mail.addresses import addresses_in
from mailfilter.mail.extract import Extract
from mailfilter.mail.provenance import is_bulk
from mailfilter.sorter.notices import sign_of_notice
from mailfilter.sorter.sorter import Guess

_RECIPIENT_FIELDS = ("to", "cc", "delivered-to", "x-original-to", "envelope-to")
_PERSONAL = (Reason.CORRESPONDENT, Reason.REPLY, Reason.OWN_BOUNCE)


class Destinations(NamedTuple):
    """The folders of one mailbox, by what filing does with them."""

    targets: Collection[str] | None = None  # Where the sorter may file; None for any folder that it knows.
    newsletters: str | None = None
    archives: Collection[str] = ()  # Mail of every kind ends there, so they say nothing of where it belongs.


class Filing(NamedTuple):
    folder: str | None  # None leaves it in the inbox.
    guess: Guess | None = None  # None if a rule, or the marks of bulk mail, chose.


def choose_folder(
    model: Model,
    extract: Extract,
    terms: Sequence[Term],
    rules: Sequence[Rule],
    folders: Destinations,
    precision: float,
) -> Filing:
    if rule := next((rule for rule in rules if _matches(rule, extract)), None):
        return Filing(None if rule.folder == INBOX else rule.folder)
    guess = _guess(model, extract, precision, folders.targets)
    sorter, newsletters = model.layers[0].sorter, folders.newsletters
    if guess and guess.is_sure:
        filing = Filing(guess.folder, guess)
    elif (
        newsletters
        and is_bulk(extract)
        and not any(term.reason in _PERSONAL for term in terms)
        and sorter.users_choice(extract, besides=folders.archives) in (None, newsletters)
    ):
        filing = Filing(newsletters)
    else:
        return Filing(None, guess)
    # A shop sends its offers and its sign-in codes from one address, so the sorter's guess is checked too.
    if filing.folder == newsletters and sign_of_notice(extract) and sorter.folder_of_notice(extract) != newsletters:
        return Filing(None)
    return filing


def _guess(model: Model, extract: Extract, precision: float, among: Collection[str] | None) -> Guess | None:
    """The user's own, unless that is in doubt and the shared model's is not."""
    doubtful = None
    for layer in model.layers:
        guess = layer.sorter.guess(extract, precision, among)
        if guess and (guess.is_sure or guess.confidence >= precision):
            return guess
        doubtful = doubtful or guess
    return doubtful


def _matches(rule: Rule, extract: Extract) -> bool:
    return (
        (not rule.sender or is_listed(extract.sender, (rule.sender,)))
        and _has(extract.headers.get("list-id", ""), rule.list)
        and _has(extract.subject, rule.subject)
        and (not rule.recipient or any(is_listed(each, (rule.recipient,)) for each in _recipients(extract)))
        and all(any(_has(value, text) for value in extract.fields(name)) for name, text in rule.header.items())
    )


def _has(text: str, part: str) -> bool:
    return part.casefold() in text.casefold()


def _recipients(extract: Extract) -> list[str]:
    return addresses_in(" ".join(extract.fields(*_RECIPIENT_FIELDS)))
