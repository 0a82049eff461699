"""`init`: log in to an account, and only then write it into the config."""

import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from mailfilter.accounts.sync.authserv import find_authserv_ids
from mailfilter.accounts.sync.layout import Layout, Role
from mailfilter.cli.commands.sign_in import sign_in
from mailfilter.cli.environment import config_path, read_config, state_dir
from mailfilter.cli.folder_setup import (
    NO_JUNK_YET,
    UNSURE,
    absent_folders,
    folder_lines,
    layout_once_made,
    make_folders,
    offer_folders,
)
from mailfilter.cli.output import program
from mailfilter.cli.prompts import ask, ask_password, confirm
from mailfilter.config import Config
from mailfilter.config.account import Account
from mailfilter.config.address import parse_address
from mailfilter.config.editing import add_account
from mailfilter.engine import DEFAULT_MODEL
from mailfilter.errors import ConfigError, MailfilterError, UsageError
from mailfilter.imap.connection import Connection, ListedFolder, Secret
from mailfilter.imap.failures import ImapError, LoginRefused, Refused
from mailfilter.judge import MIN_HAM, MIN_SPAM
from mailfilter.lesson import INBOX
from mailfilter.login.credentials import secret_for
from mailfilter.login.discovery import Server, find_server, guess_server
from mailfilter.login.providers import Provider, provider_at
from mailfilter.mail.printable import printable
from mailfilter.private_files import write_private

PASSWORD_TRIES = 3
TLS_PORT, STARTTLS_PORT = 993, 143
TIMEOUT_SECONDS = 30
PLENTY = 100  # Messages of one kind to learn from.
SECRET_FLAGS = ("password_file", "password_command", "password_credential", "token_command")

Keys = dict[str, Any]  # An account, as the config file will have it.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("address", nargs="?", metavar="ADDRESS", help="your mail address")
    parser.add_argument("--name", help="what to call the account (default: from the address's domain)")
    parser.add_argument("--user", help="the login name (default: the address)")
    parser.add_argument("--host", help="the IMAP server, or HOST:PORT (default: looked up from the address)")
    parser.add_argument("--port", type=int, help="default: 993 for tls, otherwise 143")
    parser.add_argument("--security", choices=["tls", "starttls", "none"], help="default: tls, or starttls on port 143")
    parser.add_argument("--ca-file", type=Path, metavar="FILE", help="trust this certificate authority")
    parser.add_argument("--junk-folder", metavar="FOLDER", help="where spam goes (default: the server's Junk)")
    parser.add_argument(
        "--sort-into", nargs="+", action="extend", metavar="FOLDER", help="names or patterns to file good mail into"
    )
    parser.add_argument("--newsletters-folder", metavar="FOLDER", help="file bulk mail there from the first day")
    parser.add_argument(
        "--unsure-folder", metavar="FOLDER", help=f'move unsure mail there (proposed: {UNSURE}; "" for none)'
    )
    parser.add_argument("--share-model", action="store_true", help="use and teach the first account's model")
    parser.add_argument("-y", "--yes", action="store_true", help="take each proposal, and ask only for secrets")

    logging_in = parser.add_argument_group(
        "logging in", "Without these, the password is asked for, or read from standard input, and saved privately."
    )
    secret = logging_in.add_mutually_exclusive_group()
    secret.add_argument("--password-file", type=Path, metavar="FILE", help="a file that holds the password")
    secret.add_argument("--password-command", metavar="COMMAND", help="a command that prints the password")
    secret.add_argument("--password-credential", metavar="NAME", help="a systemd credential")
    secret.add_argument("--token-command", metavar="COMMAND", help="a command that prints an OAuth2 token")
    secret.add_argument("--client-id", metavar="ID", help="sign in by OAuth2, with your own application")
    logging_in.add_argument("--client-secret", metavar="SECRET", help="that application's secret, for Google")
    logging_in.add_argument("--oauth", choices=["google", "microsoft"], help="default: from the server")
    logging_in.add_argument("--authorize-url", metavar="URL", help="for a single Microsoft tenant")
    logging_in.add_argument("--token-url", metavar="URL", help="likewise")


def run(args: Namespace) -> None:
    Interview(args).conduct()


class Interview:
    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._may_ask = sys.stdin.isatty() and not args.yes
        self._path = config_path(args).absolute()
        self._config = read_config(args) if os.path.lexists(self._path) else Config()
        self._password = ""  # If it is ours to save.

    def conduct(self) -> None:
        address = self._address()
        keys = {"name": self._name(address), **self._server(address)}
        provider = provider_at(keys["host"])
        keys |= self._way_to_log_in(provider, keys["name"])
        keys |= _given(
            addresses=[address] if address != keys["user"] else None,
            junk_folder=self._args.junk_folder,
            sort_into=self._args.sort_into,
            newsletters_folder=self._args.newsletters_folder,
            unsure_folder=self._args.unsure_folder,
            model=self._model(),
            learn_from_first_account=False if self._declines_first_accounts_spam() else None,
        )
        account = self._account(keys)
        with closing(self._log_in(account)) as connection:
            listing = connection.list_folders()
            if authserv_ids := find_authserv_ids(connection, connection.select(INBOX).exists, account):
                keys["authserv_ids"] = list(authserv_ids)
            layout = Layout(listing, account)
            good = _count(connection, layout, Role.INBOX, Role.ALL_MAIL, Role.KEPT)
            spam = _count(connection, layout, Role.JUNK)
            connection.log_out()
        _show(account, layout)
        keys |= self._settle_folders(account, listing)
        account = self._account(keys)
        self._make_folders(account, listing)
        self._write(keys, account)
        self._say_what_is_next()
        print("\nWhat to expect:", *map(printable, self._outlook(account, good, spam)), sep="\n  ")

    def _address(self) -> str:
        address: str = self._args.address or (ask("Your mail address") if self._may_ask else "")
        local_part, _, domain = address.rpartition("@")
        if not (local_part and domain) or " " in address:
            raise UsageError("give your mail address, as in `mailfilter init you@example.org`; --user names the login")
        return address

    def _name(self, address: str) -> str:
        """Never the address itself, since names appear in the metrics."""
        if self._args.name:
            return str(self._args.name)
        stem = address.rpartition("@")[2].partition(".")[0].lower()
        taken = {DEFAULT_MODEL, *(name for each in self._config.account for name in (each.name, each.model))}
        return next(name for name in chain([stem], (f"{stem}-{number}" for number in count(2))) if name not in taken)

    def _model(self) -> str | None:
        """None for one of its own."""
        args, first = self._args, next(iter(self._config.account), None)
        if args.share_model and (args.model or not first):
            raise UsageError("--share-model is for adding to a config that has an account, and not with --model")
        if first and args.share_model:
            return self._config.model_of(first)
        return str(args.model) if args.model else None

    def _declines_first_accounts_spam(self) -> bool:
        if not (self._config.account and self._may_ask) or self._args.share_model:
            return False
        return not confirm(
            f"Start from the spam that the account {self._config.account[0].name!r} has seen", proposal=True
        )

    def _server(self, address: str) -> Keys:
        args = self._args
        found = None if args.host else self._look_up(address)
        host, port, security, user = args.host, args.port, args.security, args.user
        if found:
            host, user = found.host, user or found.user
            if not (port or security) and (found.port, found.security) != (TLS_PORT, "tls"):
                port, security = found.port, found.security
        host = host or (ask("IMAP server (HOST or HOST:PORT)") if self._may_ask else "")
        if not host:
            raise UsageError(f"no IMAP server was found for {address}: name your provider's with --host")
        if host.count(":") == 1 or host.startswith("["):
            try:
                host, port, _ = parse_address(host, "the server")
            except ValueError:
                raise UsageError(
                    f'the server is {host!r}: write "imap.example.org" or "imap.example.org:993"'
                ) from None
        security = security or ("starttls" if port == STARTTLS_PORT else None)
        return {"host": host, **_given(port=port, security=security, ca_file=args.ca_file), "user": user or address}

    def _look_up(self, address: str) -> Server | None:
        """A server outside the address's domain needs a yes from a person, which --yes does not give."""
        _say(f"Looking for the server of {address}")
        if not (server := find_server(address)):
            return None
        _say(f"Found {server.host}:{server.port}" + (f", by {server.source}" if server.source else ""))
        if server.is_safe_for(address):
            return server if not self._may_ask or confirm("Use it", proposal=True) else None
        outside = f"{server.host} is outside {address.rpartition('@')[2]}"
        if self._may_ask:
            return server if confirm(f"{outside}. Is it your provider's, and may your password go there") else None
        flags = ["--host", f"{server.host}:{server.port}", "--security", server.security]
        flags += ["--user", server.user] if server.user not in ("", address) else []
        refusal = f"{outside}, so no password goes there unasked. If it is your provider's, add {shlex.join(flags)}"
        if not (guess := guess_server(address)):
            raise UsageError(refusal)
        _say(refusal, f"Trying {guess.host} instead")
        return guess

    def _way_to_log_in(self, provider: Provider, name: str) -> Keys:
        args = self._args
        oauth = {key: getattr(args, key) for key in ("client_id", "client_secret", "authorize_url", "token_url")}
        if args.token_command:
            return {"token_command": args.token_command}
        if provider.advice and not args.client_id:
            print(provider.advice)
        if provider.needs_oauth or args.oauth or any(oauth.values()):
            oauth["client_id"] = args.client_id or (ask("OAuth2 client id") if self._may_ask else "")
            if not oauth["client_id"]:
                raise UsageError("OAuth2 needs the id of your own application: add --client-id")
            if not (kind := args.oauth or provider.oauth):
                raise UsageError(f"say whose OAuth2 {provider.host} uses: add --oauth google or --oauth microsoft")
            return {"oauth": _given(provider=kind, **oauth)}
        return _given(**{flag: getattr(args, flag) for flag in SECRET_FLAGS}) or {
            "password_file": self._unused_password_file(name)
        }

    def _unused_password_file(self, name: str) -> str:
        stem = quote(name, safe="")
        names = chain([f"{stem}.password"], (f"{stem}-{number}.password" for number in count(2)))
        return next(each for each in names if not os.path.lexists(self._path.parent / each))

    def _account(self, keys: Keys) -> Account:
        """Refuse whatever would make the config wrong."""
        try:
            account = msgspec.convert(keys, Account, dec_hook=lambda _, path: self._path.parent / path)
            for other in self._config.account:
                if _mailbox_of(other) == _mailbox_of(account):
                    raise UsageError(
                        f"{account.user} is set up already, as the account {other.name!r} in {self._path}: "
                        "edit it there, and test it with `mailfilter check`"
                    )
            Config(account=(*self._config.account, account))
        except (msgspec.ValidationError, ValueError) as error:
            raise UsageError(str(error)) from None
        return account

    def _connect(self, account: Account) -> Connection:
        secret = Secret(self._password) if self._password else secret_for(account, state_dir(self._args))
        return Connection(account, secret, TIMEOUT_SECONDS)

    def _log_in(self, account: Account) -> Connection:
        if account.oauth:
            sign_in(account, state_dir(self._args))
        is_typed = not account.oauth and not any(getattr(self._args, flag) for flag in SECRET_FLAGS)
        tries_left = PASSWORD_TRIES if is_typed and self._may_ask else 1
        while True:
            self._password = ask_password(account.user) if is_typed else ""
            try:
                return self._connect(account)
            except LoginRefused as error:
                if not (tries_left := tries_left - 1):
                    raise MailfilterError(f"{error}. Nothing was written; --user names another login.") from None
                _say(str(error))
            except ImapError as error:
                flags = "--host, --port, --security and --ca-file"
                raise MailfilterError(f"{error}. Nothing was written; {flags} say how to reach the server.") from None

    def _settle_folders(self, account: Account, listing: list[ListedFolder]) -> Keys:
        """Returns the keys that the user's answers set."""
        layout = layout_once_made(account, listing)
        for name in absent_folders(account, listing):
            is_wanted = self._args.yes or name in account.own_folders.values()
            if not (is_wanted or (self._may_ask and confirm(f"There is no folder {name}. Make it", proposal=True))):
                raise UsageError(f"there is no such folder as {name!r}: create it, or add --yes. Nothing was written.")
        keys = offer_folders(account, layout) if self._may_ask else {}
        taken = account.junk_folder, account.newsletters_folder, *keys.get("sort_into", account.sort_into)
        if self._args.unsure_folder is None and UNSURE.lower() not in map(str.lower, taken):
            question = f"Move mail that may or may not be spam to the folder {UNSURE}, and keep it out of your inbox"
            if self._args.yes or (self._may_ask and confirm(question, proposal=True)):
                keys["unsure_folder"] = UNSURE
        if layout.having(Role.KEPT) and not (self._may_ask or account.sort_into or account.newsletters_folder):
            print("Sorting is off. To have good mail filed into some of those folders, list them under sort_into.")
        return keys

    def _make_folders(self, account: Account, listing: list[ListedFolder]) -> None:
        """In a new session, since the first would not outlast the questions."""
        layout_once_made(account, listing)
        if absent := absent_folders(account, listing):
            with closing(self._connect(account)) as connection:
                make_folders(connection, absent)
                connection.log_out()

    def _write(self, keys: Keys, account: Account) -> None:
        password_file = account.password_file if self._password else None
        try:
            if password_file:
                write_private(password_file, f"{self._password}\n".encode())
            add_account(self._path, self._config, keys)
        except OSError as error:
            if password_file and os.path.lexists(password_file):
                password_file.unlink()
            raise ConfigError(f"cannot write {self._path}: {error.strerror}; name another with --config") from None
        _say("", f"Wrote the account {account.name!r} to {self._path}")
        if password_file:
            _say(f"The password is in {password_file}, which only you can read")

    def _say_what_is_next(self) -> None:
        places = _given(**{"--config": self._args.config, "--state-dir": self._args.state_dir})
        command = " ".join([program(), *map(shlex.quote, chain(*places.items()))])
        print("\nAt its first start the filter learns from the mail that is there, and moves none of it.")
        print(f"  {command} run                filters in this terminal")
        print(f"  {command} install-service    leaves it to systemd")
        if self._config.account:
            print("A daemon that is running already takes up the account when it is reloaded.")

    def _outlook(self, account: Account, good: int, spam: int) -> Iterator[str]:
        if account.model in map(self._config.model_of, self._config.account):
            yield "It starts with what it has learned from your other account."
        elif self._config.account and account.learn_from_first_account and good >= MIN_HAM and spam < PLENTY / 4:
            yield f"Junk holds only {spam}, so it also starts from any spam that your first account has seen."
        elif good < MIN_HAM or spam < MIN_SPAM:
            yield f"It junks nothing until it has seen {MIN_HAM} good messages and {MIN_SPAM} spam."
            yield f"Junk holds {spam}{f', and your other folders {good}' if good < MIN_HAM else ''}."
        else:  # By "The first days" in docs/benchmarks.md.
            share = "less than half" if spam < PLENTY / 4 else "about half" if min(good, spam) < PLENTY else "most"
            yield f"Junk holds {spam} messages. With that many, it usually starts by catching {share} of the spam."
        if account.unsure_folder:
            yield f"Unsure mail goes to {account.unsure_folder}. Look there daily, as some of it will be good mail."
        else:
            yield "Unsure mail, which includes most missed spam, stays in the inbox until you set unsure_folder."
        yield "Drag missed spam to Junk, and good mail out of it. `mailfilter status` says how it is really doing."


def _show(account: Account, layout: Layout) -> None:
    _say(f"Logged in to {account.host} as {account.user}. The folders there:", *folder_lines(layout))
    if not (layout.junk or account.junk_folder):
        print(f"  ({NO_JUNK_YET})")


def _count(connection: Connection, layout: Layout, *roles: Role) -> int:
    """The messages in such folders. It stops at PLENTY, since an account can have thousands of folders."""
    total = 0
    for name in layout.having(*roles):
        with suppress(Refused):
            total += connection.status(name).exists if total < PLENTY else 0
    return total


def _given(**values: object) -> Keys:
    return {
        key: str(value.absolute()) if isinstance(value, Path) else value
        for key, value in values.items()
        if value not in (None, "", [])
    }


def _mailbox_of(account: Account) -> tuple[str, int, str]:
    return account.host.lower(), account.effective_port, account.user.lower()


def _say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")
