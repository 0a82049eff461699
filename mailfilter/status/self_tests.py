"""How the filter did when it was tested on the user's own mail, in plain words."""

import msgspec

from mailfilter.store import Store
from mailfilter.store.mailbox.hold_offs import HoldOffs


class Question(msgspec.Struct):
    """A message whose answer would help to settle a hold-off."""

    key: str
    sender: str
    subject: str


def hold_off_words(store: Store, account: str) -> str:
    """Empty unless the account holds off."""
    test = HoldOffs(store.database).of(account)
    if not test.holds_off:
        return ""
    holding_off = f"{account} is holding off, and junks only what you have blocked or reported."
    if test.lacks_recent_mail:
        return (
            f"{holding_off} The good mail that it knows is years older than the spam, so it may be wrong about "
            "today's. Let twenty messages gather in the inbox, or teach it recent good mail with `mailfilter train`."
        )
    return (
        f"{holding_off} It doubts "
        f"{len(test.disputed)} of the {test.sampled} newest messages in the inbox, and would junk {test.junked}: "
        "either they are spam, or it is wrong about today's good mail. A few answers will settle it. Of the messages "
        "that it asks about, move the spam to Junk and flag the good ones, or answer on the status page."
    )


def questions_of(store: Store, account: str) -> list[Question]:
    histories = (store.history.of_message(account, key) for key in HoldOffs(store.database).of(account).questions)
    return [Question(entries[-1].key, entries[-1].sender, entries[-1].subject) for entries in histories if entries]
