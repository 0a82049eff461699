"""What each button does."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mailfilter.config.verdicts import FilterSettings, is_sender
from mailfilter.errors import UsageError
from mailfilter.judge.lists import tidy
from mailfilter.lesson import Label
from mailfilter.status.listing import effect_of, question_on
from mailfilter.status.outcomes import folder_name, unfulfilled_moves
from mailfilter.status.wording import counted
from mailfilter.store.history import Entry
from mailfilter.store.mailbox.requests import MoveRequests
from mailfilter.store.sender_lists import EVERYONE, ListedSender, SenderList, SenderLists
from mailfilter.teach import presses as corrections
from mailfilter.teach.slips import ANSWERS
from mailfilter.web.visit import Visit


class Confirmation(NamedTuple):
    text: str
    entries: Sequence[Entry] = ()  # The page adds where these messages are.
    undo: Callable[[], "Confirmation"] | None = None
    choices: Sequence[str] = ()  # If it is a question about a sender: its buttons, and what they send.
    fields: Mapping[str, str] = {}


class Form(dict[str, str]):
    def __init__(self, fields: Sequence[tuple[str, str]]) -> None:
        super().__init__(fields)
        self.ticked = [value for name, value in fields if name == "ticked"]


def correct(visit: Visit, form: Form) -> Confirmation:
    """Spam, Not spam and File: for the message with `key`, or for each `ticked` one."""
    if not ("label" in form and ("key" in form or form.ticked)):
        return Confirmation("Nothing was done: tick some messages, and press Spam or Not spam.")
    if form["label"] not in (Label.SPAM, Label.HAM):
        raise UsageError("The label must be spam or ham.")
    label, folder = Label(form["label"]), form.get("folder")
    keys = {form.get("account", ""): [form["key"]]} if "key" in form else {}
    for ticked in form.ticked:
        key, _, account = ticked.partition(" ")
        keys.setdefault(account, []).append(key)
    messages = {account: visit.messages(account, some) for account, some in keys.items()}
    made = [
        corrections.correct(visit.engine, some, visit.model_of(account), label, folder)
        for account, some in messages.items()
    ]
    entries = [message.entries[-1]._replace(extract=None) for some in messages.values() for message in some]

    def undo() -> Confirmation:
        for press in made:
            corrections.reverse(visit.engine, press)
        return Confirmation(f"Undone for {_named(entries)}.", entries)

    meaning = f"belonging in {folder_name(folder)}" if folder else "spam" if label is Label.SPAM else "not spam"
    text = f"Marked {_named(entries)} as {meaning}."
    if any(press.is_doubted for press in made):
        text += " That may be a slip, so the filter has a question about it."
    return Confirmation(text, entries, undo)


def answer(visit: Visit, form: Form) -> Confirmation:
    """To a question, as it stood when the page was shown."""
    try:
        until, choice, about = float(form["until"]), form["choice"], form["about"]
        respond = ANSWERS[choice]
    except (KeyError, ValueError):
        raise UsageError("The form is incomplete.") from None
    for question in visit.questions(form.get("account", ""), until):
        if question.name == about:
            respond(visit.engine, question)
            messages = counted(len(question.lessons), "message")
            learned = f"Learned {'from' if choice == 'accept' else 'nothing from'} {messages}."
            return Confirmation(
                f"{learned} {'They will be moved back.' if choice == 'move-back' else 'No mail was moved.'}"
            )
    return Confirmation("Nothing was done: that question has changed, or is settled already.")


def list_sender(visit: Visit, form: Form) -> Confirmation:
    """Allow or block a sender, or remove the entry of some `owner`."""
    lists, pattern, choice = SenderLists(visit.store.database), tidy(form.get("sender", "")), form.get("choice", "")
    if not is_sender(pattern):
        return Confirmation("Nothing was done: write one address or domain, as in ann@example.org or example.org.")
    owner = visit.owner_of(form.get("account", ""))
    if choice == "remove":
        owner = owner or form.get("owner", EVERYONE)
        old, new = [each for each in lists.all() if each[:2] == (owner, pattern)], []
        text = f"Took {pattern} off the list."
    elif choice in list(SenderList):
        old, new = lists.overruled_by(owner, [pattern]), [ListedSender(owner, pattern, choice)]
        if not form.get("sure") and (question := question_on(new[0])):
            return Confirmation(f"{question}?", choices=[choice], fields={"sender": pattern, "sure": "yes"})
        stored = [each for each in lists.all() if each not in old and (not visit.scope or each.owner == owner)]
        text = effect_of(new[0], stored, FilterSettings() if visit.scope else visit.config.filter)
    else:  # Enter was pressed in the field.
        return Confirmation(f"Allow or block {pattern}?", choices=list(SenderList), fields={"sender": pattern})

    def exchange(out: list[ListedSender], into: list[ListedSender]) -> None:
        lists.exchange(out, into)
        visit.engine.lists.refresh()

    def undo() -> Confirmation:
        exchange(new, old)
        return Confirmation(f"Undone for {pattern}.")

    exchange(old, new)
    return Confirmation(text, undo=undo)


def dismiss(visit: Visit, form: Form) -> Confirmation:
    for request in unfulfilled_moves(visit.store, visit.scope or form.get("account", "")):
        MoveRequests(visit.store.database).drop_failed(request.account, request.key)
    return Confirmation("Dismissed the moves that failed.")


def _named(entries: Sequence[Entry]) -> str:
    return f"“{entries[0].subject[:80] or '(no subject)'}”" if len(entries) == 1 else counted(len(entries), "message")


BUTTONS: dict[str, Callable[[Visit, Form], Confirmation]] = {
    "correct": correct,
    "answer": answer,
    "list": list_sender,
    "dismiss": dismiss,
}
