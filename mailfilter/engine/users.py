"""Which log holds a user's lessons: the model's own if nobody else uses it, or else their layer over it."""

from msgspec.structs import replace

from mailfilter.config import Config
from mailfilter.config.account import Account
from mailfilter.engine import DEFAULT_MODEL
from mailfilter.judge import Policy
from mailfilter.mail.authentication import believed_ids
from mailfilter.store import Store
from mailfilter.store.layer_names import layer_name, user_of
from mailfilter.store.mailbox.folders import Folders


def log_of_account(config: Config, account: Account) -> str:
    model = config.model_of(account)
    transit_models = {DEFAULT_MODEL, *config.transit.models.values()} if config.transit_listeners else set()
    # A listener knows users by address alone, and could not find the layer of an account that names none.
    is_in_transit = account.mail_addresses and model in transit_models
    is_shared = is_in_transit or any(config.model_of(each) == model for each in config.account if each is not account)
    return layer_of_account(config, account) if is_shared else model


def layer_of_account(config: Config, account: Account) -> str:
    """Whether or not it is in use."""
    return layer_name(config.model_of(account), next(iter(account.mail_addresses), f"{account.user}@{account.host}"))


def policy_of_account(config: Config, account: Account, store: Store) -> Policy:
    believed = believed_ids(account.authserv_ids, Folders(store.database, account.name).authserv_ids())
    return Policy(
        settings=replace(config.filter, authserv_ids=config.filter.authserv_ids + believed),
        rules=config.rule,
        own_addresses={address.lower() for address in (account.user, *account.addresses)},
    )


def account_of(config: Config, address: str) -> Account | None:
    """The one that has this address, login or name."""
    user = user_of(address)
    return next(
        (each for each in config.account if user in map(user_of, (each.user, *each.addresses, each.name))), None
    )


def log_of_user(config: Config, address: str, model: str | None = None) -> str:
    """Without `model`, over the one that the config gives them."""
    account, model = account_of(config, address), model or config.transit.model_of(address.strip().lower())
    if account and model in (None, config.model_of(account)):
        return log_of_account(config, account)
    return layer_name(model or DEFAULT_MODEL, address)
