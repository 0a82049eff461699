"""What needs attention although filtering goes on: losses, stolen logins, swings, questions and an edited config."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from mailfilter.lesson import Label, Origin
from mailfilter.private_files import write_private
from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.clock import DAY, WEEK
from mailfilter.store.history import Action
from mailfilter.store.history.transit import TransitHistory
from mailfilter.store.lessons.queries import search_lessons
from mailfilter.store.lessons.self_tests import Tested, recent_tests
from mailfilter.store.packing import unpack_extract
from mailfilter.store.searching import SHORT_KEY, Search
from mailfilter.store.sender_lists import SenderLists
from mailfilter.store.sqlite.repairing import repair_notices
from mailfilter.teach.slips import Question

UNREADABLE_DAYS = 7
NAMED_SENDERS, NAMED_MESSAGES = 10, 3

MUCH_SPAM = 10  # Messages in a day. People forward a spam now and then.
SUDDEN = 2  # Times all that it sent in the week before last, so that a theft stays news for a week.

# In points. The self-test is on a small sample, so less than this is chance.
CAUGHT_FALL, JUNKED_RISE = 30, 10

_ASKED = {
    "reports": "Did you mean to move {} to Junk? That looks like your good mail",
    "rescues": "Did you mean to rescue {}? That looks like spam",
    "unread": "Are {} that lay unread in your inbox good mail? If not, `mailfilter sweep` junks them",
}
LOADED_CONFIG = "loaded-config"  # In the state folder: the fingerprint of the file that the daemon has read.


def loss_notices(store: Store, account: str = "") -> Iterator[str]:
    """Whoever may see one `account` only is told nothing of the others, nor of the machine's paths."""
    repairs = repair_notices(store.state_dir)
    if lost := SenderLists(store.database).lost():
        senders = (
            "anyone" if "*" in lost else ", ".join(lost[:NAMED_SENDERS]) + " and others" * (len(lost) > NAMED_SENDERS)
        )
        repairs.append(
            f"No mail from {senders} is junked, since damage took entries that may have allowed it. "
            "Allow or block those senders again, then run `mailfilter repair --discard`."
        )
    yield from (
        ["The filter's store was damaged: ask whoever runs it what was lost."] if account and repairs else repairs
    )
    for name, actions in store.history.totals(date.today() - timedelta(UNREADABLE_DAYS)).items():
        if account in ("", name) and (count := actions[Action.UNREADABLE]):
            yield (
                f"{name}: {counted(count, 'message')} could not be read this week, and stayed in place unfiltered. "
                "See `mailfilter history --action unreadable`."
            )


def suspect_logins(store: Store) -> dict[str, int]:
    """Those that suddenly send much spam, with how much each has sent in the last day."""
    history, now = TransitHistory(store.database), time.time()
    usual = history.sent_spam(now - 2 * WEEK, now - WEEK)
    lately = history.sent_spam(now - DAY, now + DAY).most_common()
    return {login: count for login, count in lately if count >= max(MUCH_SPAM, SUDDEN * usual[login])}


def stolen_login_notices(store: Store) -> Iterator[str]:
    for login, count in suspect_logins(store).items():
        yield (
            f"The login {login} may be stolen: in 24 hours it has sent {count:,} messages that look like spam. "
            "They were not stopped. See `mailfilter history --action sent-spam`, and change its password."
        )


def swing_notices(store: Store, model: str) -> Iterator[str]:
    """Of the last time this week that the model suddenly grew more timid or bolder, unless it has recovered."""
    tests = recent_tests(store.database, model)
    for before, after in reversed(list(pairwise(tests))):
        if _swing(before, after) and (swing := _swing(before, tests[-1])):
            label, change = swing
            taught = search_lessons(store.database, model, Search(since=before.at, until=after.at))
            if keys := [each.key for each in taught if each.teaching.label == label and _is_said(each.teaching.origin)]:
                named = (each.unpack().extract for each in store.lessons.find(model, keys[:NAMED_MESSAGES]).values())
                examples = "; ".join(f"{mail.key[:SHORT_KEY]} from {mail.sender}" for mail in named)
                since = f"{datetime.fromtimestamp(before.at):%Y-%m-%dT%H:%M:%S}"
                yield (
                    f"Tested on your own mail, the filter {change}, since it learned {counted(len(keys), 'message')} "
                    f"as {'spam' if label is Label.SPAM else 'good mail'} ({examples}). If that was a mistake, "
                    f"see `mailfilter undo --lessons --model {model} --since {since} --dry-run`."
                )
            return


def _swing(before: Tested, after: Tested) -> tuple[Label, str] | None:
    """The label that can have caused it, and its words."""
    if after.junked - before.junked >= JUNKED_RISE:
        return Label.SPAM, f"now junks {after.junked}% of good mail, up from {before.junked}%"
    if before.caught - after.caught >= CAUGHT_FALL:
        return Label.HAM, f"now catches {after.caught}% of spam, down from {before.caught}%"
    return None


def _is_said(origin: str) -> bool:
    return not (Origin(origin).is_inferred or Origin(origin).is_doubted)


class Asked(msgspec.Struct):
    """One of the messages that a question is about."""

    key: str
    sender: str
    subject: str


def question_text(question: Question) -> str:
    waits = "" if question.kind == "unread" else ". Until you answer, only mail from those senders is affected"
    return f"{question.teacher}: {_ASKED[question.kind].format(counted(len(question.lessons), 'message'))}{waits}."


def messages_of(store: Store, question: Question, most: int | None = None) -> list[Asked]:
    keys = [each.key for each in question.lessons[:most]]
    found = store.lessons.find(question.model, keys)
    mail = (unpack_extract(found[key].extract) for key in keys if key in found)
    return [Asked(each.key, each.sender, each.subject) for each in mail]


def fingerprint(config_path: Path) -> bytes:
    """Its digest and its path."""
    try:
        digest = xxh3_64_hexdigest(config_path.read_bytes())
    except OSError:
        digest = "unreadable"
    return digest.encode() + b" " + os.fsencode(config_path.absolute())


def note_loaded(state_dir: Path, loaded: bytes) -> None:
    with suppress(OSError):  # A full disk is told of elsewhere, and must not stop the daemon.
        (state_dir / LOADED_CONFIG).unlink(missing_ok=True)
        write_private(state_dir / LOADED_CONFIG, loaded)


def reload_notices(state_dir: Path) -> Iterator[str]:
    """While a daemon runs."""
    with suppress(OSError):
        loaded = (state_dir / LOADED_CONFIG).read_bytes()
        if loaded != fingerprint(path := Path(os.fsdecode(loaded.partition(b" ")[2]))):
            yield (
                f"{path} has been edited, and the daemon still runs on what it read before. Reload it: send SIGHUP, "
                "or run `systemctl reload mailfilter`, with --user for a service of your own."
            )
