"""Learns from the mail that is there, and from what the user does with it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mailfilter.accounts.sync.mailbox import Mailbox
from mailfilter.teach import door
from mailfilter.teach.user_actions import UserAction


@contextmanager
def teaching(box: Mailbox, actions: Sequence[UserAction]) -> Iterator[door.Learned]:
    """A transaction on the mailbox that also logs what the actions teach."""
    with door.teaching(box.context.engine, actions, box.account.name, box.model) as learned, box.transaction():
        yield learned
