"""What one visitor may see and change."""

import math

from aiohttp import web

from mailfilter.engine.message_history import MessageHistory, histories_of
from mailfilter.engine.users import log_of_account
from mailfilter.errors import UsageError
from mailfilter.service import Context
from mailfilter.store.layer_names import split_name
from mailfilter.store.sender_lists import EVERYONE
from mailfilter.teach.slips import Question, open_questions


class Visit:
    def __init__(self, context: Context, scope: str) -> None:
        """`scope` is what the visitor's token opens: an account, the layer of a user without one, or if empty all."""
        self.scope = scope
        self.user = split_name(scope)[1]
        self.engine = context.engine
        self.store = context.store
        self.config = context.config
        self.state_dir = context.state_dir
        self.is_trial = context.dry_run
        self.accounts = {account.name: account for account in self.config.account if scope in ("", account.name)}

    def model_of(self, account: str) -> str:
        """Someone else's account looks the same as one that does not exist."""
        if self.user and account == self.scope:
            return self.scope
        if account not in self.accounts:
            raise web.HTTPNotFound(text="There is no such account.")
        return log_of_account(self.config, self.accounts[account])

    def messages(self, account: str, keys: list[str]) -> list[MessageHistory]:
        if not all(key.isascii() and key.isalnum() for key in keys):
            raise UsageError("The message's key is missing or malformed.")
        self.model_of(account)
        if found := histories_of(self.store, account, keys):
            return found
        raise web.HTTPNotFound(text="This message is no longer in the history.")

    def questions(self, account: str, until: float = math.inf) -> list[Question]:
        """Those for the account, or all if that is the empty name."""
        own = self.owner_of(account)
        return open_questions(self.store, lambda log: own in (EVERYONE, log), until)

    def owner_of(self, account: str) -> str:
        """Whose lessons and lists a page is about."""
        return self.model_of(chosen) if (chosen := account or self.scope) else EVERYONE
