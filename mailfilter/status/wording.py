"""Times, numbers and reasons in plain words."""

import time
from datetime import datetime

from mailfilter.mail.printable import printable
from mailfilter.store.history import DECISIONS, Entry
from mailfilter.store.searching import SHORT_KEY

_REASONS = {
    "score": "by its words",
    "allowed": "the sender is on the allow list",
    "blocked": "the sender is on the block list",
    "correspondent": "you have written to the sender",
    "reply": "it answers your own mail",
    "rescued-sender": "you rescued mail from the sender",
    "near-copy": "it is a near-copy of mail that you junked",
    "reported-by-others": "several users reported mail like this",
    "rescued-by-others": "several users rescued mail like this",
    "junked-sender": "you junked the sender's earlier mail",
    "junked-newsletter": "you junked the sender's bulk mail",
    "template": "it shares only a template with mail that you junked",
    "regular-sender": "you keep the sender's mail",
    "own-bounce": "it returns your own mail",
    "quotes": "it comes from a familiar source, and may only quote a spam",
    "fails-dmarc": "it fails DMARC",
    "borrowed-name": "it bears the name of a sender you know",
    "look-alike": "its domain looks like one you know",
    "forged-sender": "it is not from the sender you know",
    "leads-away": "it poses as a sender you know, and links elsewhere",
    "mildest": "its recipients share one verdict, the mildest of theirs",
    "upstream": "an earlier filter called it spam",
    "gtube": "it holds the GTUBE test string",
    "forged": "it has over 1,000 forged header fields",
    "not-moved": "the move could not be made",
    "untrained": "it has learned too little so far",
    "holding-off": "the filter was waiting for your answers",
    "too-large": "too large to scan",
    "error": "it could not be judged",
    "trained": "taught with train or a Maildir",
    "reported": "you moved it to Junk",
    "rescued": "you took it out of Junk",
    "doubted-reported": "you moved it to Junk, which so far counts only for its sender",
    "doubted-rescued": "you took it out of Junk, which so far counts only for its sender",
    "doubted-found": "it lay unread in the inbox, and the filter has a question about that",
    "filed": "you filed it",
    "found": "it was there at the first start",
    "kept": "you left it where it was",
    "deleted": "you deleted it unread",
    "pooled-borrowed": "your first account had it as spam",
    "pooled": "a user taught it",
    "pooled-silence": "a user kept it",
    "pooled-correction": "a user corrected it",
    "agreed": "several users agree on it",
    "web": "on the status page",
    "bulk-move": "moved with many others that may be a slip, so the filter asked",
    "moved": "you moved it",
    "already-read": "it had been read when the filter first saw it",
    "undo": "with undo",
    "slip-reported": "moved back, as you answered that the report was a slip",
    "slip-rescued": "moved back, as you answered that the rescue was a slip",
}


def because(reason: str) -> str:
    return _REASONS.get(reason, reason)


def label_name(label: str | None) -> str:
    """Or a verdict's."""
    return {"ham": "good mail", "sent": "sent mail"}.get(label or "", str(label))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def more_lessons(needed: dict[str, int]) -> str:
    """Empty if none are needed."""
    names = {"ham": "good message" if needed["ham"] == 1 else "good messages", "spam": "spam"}
    return " and ".join(f"{count} more {names[label]}" for label, count in needed.items() if count)


def ago(moment: float | None) -> str:
    if moment is None:
        return "never"
    seconds = time.time() - moment
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


def clock(moment: float) -> str:
    """Local time, in a form that --since reads back."""
    return datetime.fromtimestamp(moment).strftime("%Y-%m-%d %H:%M:%S")


def percent(score: float) -> str:
    """Never rounded to a certainty."""
    return ">99.99%" if score > 0.9999 else "<0.01%" if score < 0.0001 else f"{score:.2%}"


def log_line(entry: Entry, is_trial: bool = False) -> str:
    """For a decision or a correction."""
    what = f"{'would have ' * is_trial}{entry.action} {entry.key[:SHORT_KEY] or '-'} from <{entry.sender}>"
    score = "" if entry.score is None else f" score={entry.score:.4f}"
    verdict = f" verdict={entry.verdict}" if entry.verdict and entry.action in DECISIONS else ""
    folder = f" folder={entry.folder!r}" if entry.folder else ""
    queued = f" queue_id={entry.queue_id}" if entry.queue_id else ""
    return printable(f"{entry.account}: {what}{score}{verdict} reason={entry.reason}{folder}{queued}")
