"""The filter's questions, in words."""

import msgspec

from mailfilter.status.wording import counted
from mailfilter.store import Store
from mailfilter.store.packing import unpack_extract
from mailfilter.teach.questions import Question

_ASKED = {
    "reports": "Did you mean to move {} to Junk? That looks like your good mail",
    "rescues": "Did you mean to rescue {}? That looks like spam",
    "unread": "Are {} that lay unread in your inbox good mail? If not, `mailfilter sweep` junks them",
}


class Asked(msgspec.Struct):
    """One of the messages that a question is about."""

    key: str
    sender: str
    subject: str


def wording(question: Question) -> str:
    waits = "" if question.kind == "unread" else ", so until you answer it counts only for those senders"
    return f"{question.teacher}: {_ASKED[question.kind].format(counted(len(question.lessons), 'message'))}{waits}."


def messages_of(store: Store, question: Question, most: int | None = None) -> list[Asked]:
    keys = [each.key for each in question.lessons[:most]]
    found = store.lessons.find(question.model, keys)
    mail = (unpack_extract(found[key].extract) for key in keys if key in found)
    return [Asked(each.key, each.sender, each.subject) for each in mail]
