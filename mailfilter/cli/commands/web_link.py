"""`web-link`."""

from argparse import ArgumentParser, Namespace

from mailfilter.cli.environment import config_path, model_name, open_state, read_config
from mailfilter.engine.users import account_of
from mailfilter.errors import ConfigError, UsageError
from mailfilter.status.wording import counted
from mailfilter.store.web_tokens import WebTokens


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--account", default="", metavar="NAME", help="a link that shows this account alone")
    parser.add_argument("--revoke", action="store_true", help="instead, make all earlier links of this kind useless")


def run(args: Namespace) -> None:
    config = read_config(args, required=True)
    if not config.web:
        raise ConfigError(f"the status page is off: add the line [web] to {config_path(args)}, and reload the daemon")
    names = [account.name for account in config.account]
    if args.account not in ("", *names):
        raise UsageError(f"there is no account {args.account!r}; the config has {', '.join(names) or 'none'}")
    if args.account and args.user:
        raise UsageError("a link is for an account or for a user: give --account or --for")
    scope = args.account
    if args.user:
        scope = account.name if (account := account_of(config, args.user)) else model_name(args)
    with open_state(args, config) as store:
        tokens = WebTokens(store.database)
        if args.revoke:
            print(f"Revoked {counted(tokens.revoke(scope), 'link')}.")
        else:
            print(f"{config.web.origin}/?token={tokens.issue(scope)}")
