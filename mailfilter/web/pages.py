"""What each page shows."""

import re
import secrets
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from mailfilter.config.verdicts import is_sender
from mailfilter.engine.users import policy_of_account
from mailfilter.errors import StoreError, UsageError
from mailfilter.judge.lists import is_one_address, tidy
from mailfilter.mail.extract import Extract
from mailfilter.status.attention import messages_of, question_text, reload_notices
from mailfilter.status.comparison import DAYS, compare
from mailfilter.status.health import add_expectation, read_status
from mailfilter.status.outcomes import unfulfilled_moves, where
from mailfilter.status.reasons import reasons
from mailfilter.store.history import Action, Entry
from mailfilter.store.history.review import MOST_COUNTED, Review, ReviewList
from mailfilter.store.mailbox.whereabouts import Whereabouts, whereabouts_of
from mailfilter.store.searching import Search
from mailfilter.store.sender_lists import EVERYONE, SenderList, SenderLists
from mailfilter.teach import presses as corrections
from mailfilter.web.buttons import Confirmation
from mailfilter.web.rendering import link, render
from mailfilter.web.visit import Visit

PREVIEW_ROWS = 3
RECENT_ROWS = 20
LIST_ROWS = 100
CLUES = 16
_WEB = re.compile(r"<(https?://([a-z0-9.-]+)(?::\d+)?(?:[/?#][!-;=?-~]*)?)>", re.I | re.A)
_MAIL = re.compile(r"<(mailto:([\w.+=%-]+@[a-z0-9.-]+)(?:\?[!-;=?-~]*)?)>", re.I | re.A)


class Unsubscribe(NamedTuple):
    link: str
    leads_to: str  # A host, or a mail address.


def unsubscribe_link(extract: Extract) -> Unsubscribe | None:
    """The sender's own way to leave a list (RFC 2369). It is only shown: to follow it tells them that mail is read."""
    field = "".join((extract.unsubscribe or extract.headers.get("list-unsubscribe", "")).split())
    found = _WEB.search(field) or _MAIL.search(field)
    return Unsubscribe(found[1], found[2]) if found else None


class View(NamedTuple):
    """The fields of a page's address. An action leads back to the same view."""

    account: str
    list: str
    key: str
    q: str
    skip: int

    @classmethod
    def of(cls, visit: Visit, query: Mapping[str, str]) -> "View":
        if account := query.get("account") or visit.scope:
            visit.model_of(account)
        if not re.fullmatch(r"[0-9]{1,6}", skip := query.get("skip", "0")):
            raise UsageError("`skip` must be a number below a million.")
        return cls(account, query.get("list", ""), query.get("key", ""), query.get("q", ""), int(skip))


class Row(NamedTuple):
    entry: Entry
    whereabouts: Whereabouts | None  # None unless it is in one of the visitor's accounts.


def rows_of(visit: Visit, entries: Sequence[Entry]) -> list[Row]:
    found = {
        name: whereabouts_of(visit.store.database, name, {each.key for each in entries if each.account == name})
        for name in visit.accounts.keys() & {each.account for each in entries}
    }
    return [Row(entry, found.get(entry.account, {}).get(entry.key)) for entry in entries]


def _paged(rows: Sequence[object], step: int) -> dict[str, Any]:
    return {"rows": rows[:step], "has_more": len(rows) > step, "step": step}


def overview(visit: Visit, view: View) -> dict[str, Any]:
    store, review = visit.store, Review(visit.store.database, view.account)
    actions = () if view.q else set(Action) - {Action.IN_JUNK}  # It takes a search to find another filter's spam.
    recent = store.history.search(Search(view.q, is_latest=True), view.account, actions, RECENT_ROWS + 1, view.skip)
    previews = {name: review.entries(name, Search(), PREVIEW_ROWS) for name in ReviewList}
    moves = _latest_entries(visit, [(each.account, each.key) for each in unfulfilled_moves(store, view.account)])
    status = read_status(store, visit.config, "running", view.account)
    add_expectation(visit.engine, status)
    status.attention += [] if visit.scope else reload_notices(visit.state_dir)
    return {
        "status": status,
        "moves": rows_of(visit, moves),
        "previews": {name: rows_of(visit, entries) for name, entries in previews.items() if entries},
        **_paged(rows_of(visit, recent), RECENT_ROWS),
    }


def _latest_entries(visit: Visit, messages: list[tuple[str, str]]) -> list[Entry]:
    """Each message is an account and a key."""
    return [entry for message in messages for entry in visit.store.history.of_message(*message)[-1:]]


def delivered(visit: Visit, view: View) -> dict[str, Any]:
    """The overview of a user without an account. It has no search, which could tell who else got a message."""
    entries = visit.store.history.search(Search(recipient=visit.user), "", (), LIST_ROWS + 1, view.skip)
    return _paged([Row(entry._replace(recipients=""), None) for entry in entries], LIST_ROWS)


def review(visit: Visit, view: View) -> dict[str, Any]:
    if view.list not in list(ReviewList):
        raise UsageError(f"`list` must be one of {', '.join(ReviewList)}.")
    lists = Review(visit.store.database, view.account)
    entries = lists.entries(ReviewList(view.list), Search(view.q), LIST_ROWS + 1, view.skip)
    return _paged(rows_of(visit, entries), LIST_ROWS)


def message(visit: Visit, view: View) -> dict[str, Any]:
    [found], model = visit.messages(view.account, [view.key]), visit.model_of(view.account)
    folders = corrections.folders_of(visit.store, view.account)
    folder = found.place if found.place in folders[1:] else None
    mail, policy = found.extract, policy_of_account(visit.config, visit.accounts[view.account], visit.store)
    judgement = visit.engine.judge(mail, model, policy, raising=(StoreError,))
    return {
        "message": found,
        "judgement": judgement,
        "reasons": reasons(judgement),
        "unsubscribe": unsubscribe_link(mail) if judgement.is_proven_bulk else None,
        # An address that holds a wildcard would list other senders too.
        "is_listable": is_sender(mail.sender) and is_one_address(mail.sender),
        "clues": visit.engine.clues(mail, model)[:CLUES],
        "folder": folder,
        "folder_clues": visit.engine.clues(mail, model, folder)[: CLUES // 2] if folder else [],
        "folders": folders,
    }


def questions(visit: Visit, view: View) -> dict[str, Any]:
    asked = visit.questions(view.account)[:LIST_ROWS]
    return {"questions": [(each, question_text(each), messages_of(visit.store, each, LIST_ROWS)) for each in asked]}


def senders(visit: Visit, view: View) -> dict[str, Any]:
    owner = visit.owner_of(view.account)
    stored = [each for each in SenderLists(visit.store.database).all() if owner in (EVERYONE, each.owner)]
    found = [each for each in stored if tidy(view.q) in each.pattern][view.skip :]
    configured = {} if visit.scope else {name: getattr(visit.config.filter, name) for name in SenderList}
    return {"configured": configured, **_paged(found, LIST_ROWS)}


def comparison(visit: Visit, view: View) -> dict[str, Any]:
    if visit.scope:
        raise UsageError("The comparison holds everybody's mail, so it needs the link for the whole site.")
    return {"comparison": compare(visit.store, time.time() - DAYS * 86400, LIST_ROWS), "days": DAYS}


PAGES: dict[str, Callable[[Visit, View], dict[str, Any]]] = {
    "./": overview,
    "review": review,
    "message": message,
    "questions": questions,
    "senders": senders,
    "compare": comparison,
}


def show(address: str, visit: Visit, query: Mapping[str, str], confirmation: Confirmation | None) -> str:
    page, view = delivered if visit.user and address == "./" else PAGES[address], View.of(visit, query)
    lists = Review(visit.store.database, view.account)
    confirmed = rows_of(visit, confirmation.entries if confirmation else [])
    whereabouts = [row.whereabouts for row in confirmed if row.whereabouts]
    return render(
        page.__name__,
        **page(visit, view),
        visit=visit,
        view=view,
        address=address,
        here=link(address, **view._asdict()),
        showing=secrets.token_hex(8),
        counts={name: lists.count(name) for name in ReviewList},
        most_counted=MOST_COUNTED,
        question_count=len(visit.questions(view.account)),
        press=query.get("done", ""),
        confirmation=confirmation,
        confirmed_places=Counter(map(where, whereabouts)),
        is_confirmed_moving=any(each.is_moving for each in whereabouts),
    )
