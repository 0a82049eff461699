"""Made-up mail for tests: as many distinct, plausible messages as a test needs, the same on every run."""

import random
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from email.policy import EmailPolicy
from email.utils import formatdate
from functools import cache, lru_cache

from mailfilter.lesson import Label, Lesson
from mailfilter.mail.extract import extract

HAM_SUBJECTS = ["Notes from the planning meeting", "Lunch on Thursday", "Draft for review", "Choir rehearsal", "Rota"]
HAM_SENTENCES = [
    "I have put the minutes in the shared folder.",
    "Could you look over the second draft before we meet?",
    "The rehearsal moves to the small hall this week.",
    "Thanks for sending the figures, they match mine.",
    "We should agree on the agenda by Wednesday.",
    "My train gets in at half past six, so start without me.",
    "The test run passed once I rebuilt the index.",
    "Let me know which of those dates suits you.",
    "I left the spare key with the neighbours.",
    "The committee asked for a shorter summary.",
    "Shall we try the new place by the library?",
    "I will bring the projector and the handouts.",
]
SPAM_SUBJECTS = ["CLAIM your prize NOW", "Cheap pills, no prescription", "You WON $5,000,000", "Double your bitcoin"]
SPAM_SENTENCES = [
    "Click here NOW to claim your FREE cash bonus!!!",
    "Lowest prices on pills, 90% discount, no prescription needed.",
    "You have been selected as our lucky jackpot WINNER.",
    "Earn $9,000 a week from home, 100% guaranteed!",
    "Send your bank details to release the million dollars.",
    "Limited offer expires tonight, order now!",
    "Our casino gives 500 free spins to every new player.",
    "Risk free crypto profits, instant payout!",
    "Lose weight fast with this miracle formula.",
    "Act now, winner, exclusive deal, unsubscribe here.",
]


class _RememberedHeaders(HeaderRegistry):
    """To write a message takes ten times as long as to read it, and most of that is parsing the same fields again."""

    __getitem__ = cache(HeaderRegistry.__getitem__)
    __call__ = lru_cache(4096)(HeaderRegistry.__call__)


_POLICY = EmailPolicy(header_factory=_RememberedHeaders())


@lru_cache(4096)
def compose(subject="Hello", body="Hello", sender="someone@example.org", *, number=0, subtype="plain", **headers):
    """One message with CRLF line ends. Further headers are keywords: in_reply_to="<id>"."""
    message = EmailMessage(_POLICY)
    domain = sender.rpartition("@")[2].strip(">")
    defaults = {
        "to": "me@example.org",
        "date": formatdate(1_750_000_000 + number * 3600),
        "message_id": f"<{number}.{random.Random(subject + body).getrandbits(40):x}@{domain}>",
    }
    for name, value in {"from": sender, "subject": subject, **defaults, **headers}.items():
        if value is not None:
            message[name.replace("_", "-").title()] = value
    message.set_content(body, subtype=subtype)
    return message.as_bytes(policy=message.policy.clone(linesep="\r\n"))


def _varied(number, subjects, sentences, sender, overrides):
    chance = random.Random(number)
    made = {"subject": chance.choice(subjects), "body": "\n".join(chance.sample(sentences, 5)), "sender": sender}
    return compose(**{**made, **overrides}, number=number)


def ham(number, **overrides):
    return _varied(number, HAM_SUBJECTS, HAM_SENTENCES, f"colleague{number % 7}@example.org", overrides)


def spam(number, **overrides):
    return _varied(number, SPAM_SUBJECTS, SPAM_SENTENCES, f"promo{number}@deals{number % 11}.example", overrides)


def seminar(number):
    """Spam that reads like good mail, so that it is missed until someone reports it."""
    text = "\n".join([
        f"Dear colleague {number},",
        "We should agree on a date for our leadership seminar by the lake, and the committee would welcome you.",
        "I have put the agenda in the shared folder. Let me know which of those dates suits you.",
        "Places at the lakeside leadership seminar are held until Wednesday, and the handouts come with lunch.",
    ])  # fmt: skip
    return compose("Lakeside leadership seminar", text, "events@seminars.example", number=number)


def first_lessons(count=40):
    """Enough for the filter to act. Tests take their unseen mail from number 1000 up."""
    kinds = (ham, Label.HAM), (spam, Label.SPAM)
    return [Lesson(extract(make(number)), label) for number in range(count) for make, label in kinds]
