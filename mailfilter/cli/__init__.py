"""The command line. A command's module is imported only when it runs, which keeps start-up short."""

import argparse
import errno
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from mailfilter import __version__
from mailfilter.cli.streams import complain, finish, prepare_streams
from mailfilter.errors import MailfilterError
from mailfilter.tuning import importing

MAX_ADDRESS = 254  # RFC 5321, 4.5.3.1.3, less the angle brackets.
COMMANDS = {
    "init": "set up an account",
    "init-server": "set up a Postfix and Dovecot server",
    "check": "test the config and every connection",
    "sign-in": "sign in to an OAuth2 account",
    "run": "watch the accounts and serve the listeners",
    "reload": "have the daemon read its config again",
    "install-service": "install the systemd unit",
    "uninstall-service": "stop the service and remove its unit",
    "status": "show how well it works, and what needs attention",
    "history": "search what it decided and learned",
    "compare": "compare verdicts with those of an earlier filter",
    "web-link": "print a link that opens the status page",
    "undo": "put back what the filter moved, or take back what it learned",
    "questions": "show or answer the filter's questions",
    "held": "the same as `questions`",
    "allow": "always keep a sender's mail",
    "block": "always junk a sender's mail",
    "sweep": "filter the mail that is already in the inbox",
    "train": "teach from mail that you have sorted",
    "forget": "forget what some messages taught",
    "classify": "print a verdict for each message",
    "explain": "show the clues behind a verdict",
    "filter": "copy a message from stdin to stdout, with verdict headers",
    "evaluate": "measure the filter on mail that you have sorted",
    "export": "write everything learned to a file",
    "import": "read such a file",
    "repair": "rebuild a damaged store",
    "purge": "erase all that is kept for an account or a user",
    "demo": "watch the filter work on a built-in mail server",
    "completion": "print a shell completion script",
}
ALIASES = {"held": "questions", "block": "allow"}  # These share a module.
SHARED_OPTIONS = {  # Before the command, or after it.
    "--config": ("FILE", "the config file"),
    "--state-dir": ("DIR", "the folder that holds what was learned"),
    "--model": ("NAME", 'which to use, if you keep several filters (default: "default")'),
}
FOR_ONE_USER = (
    "train",
    "classify",
    "explain",
    "forget",
    "filter",
    "history",
    "undo",
    "allow",
    "block",
    "web-link",
    "purge",
    "questions",
    "held",
)


def _address(text: str) -> str:
    if not (re.fullmatch(r"[^\s<>,@]+(@[^\s<>,@]+)?", text) and text.isprintable() and len(text) <= MAX_ADDRESS):
        raise argparse.ArgumentTypeError(f"{text!r} is not one bare address, as in ann@example.org")
    return text.lower()


def build_parser(commands: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """The parser, with the arguments of the given commands filled in."""
    parser = argparse.ArgumentParser(prog="mailfilter", description="A learning mail filter.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"mailfilter {__version__}")
    for option, (metavar, summary) in SHARED_OPTIONS.items():
        parser.add_argument(option, metavar=metavar, help=summary)
    parser.set_defaults(user="")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = choices.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if name in commands:
            module = import_module(f"mailfilter.cli.commands.{ALIASES.get(name, name).replace('-', '_')}")
            module.add_arguments(command)
            if name in FOR_ONE_USER:
                command.add_argument(
                    "--for",
                    dest="user",
                    type=_address,
                    default=argparse.SUPPRESS,
                    metavar="ADDRESS",
                    help="for this user alone",
                )
            for option in SHARED_OPTIONS:
                command.add_argument(option, default=argparse.SUPPRESS, help=argparse.SUPPRESS)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    argv = sys.argv[1:] if argv is None else argv
    with importing():
        parser = build_parser([word for word in argv if word in COMMANDS])
    args = parser.parse_args(argv)
    try:
        status: int = args.run(args) or 0
        sys.stdout.flush()
    except MailfilterError as error:
        from mailfilter.mail.printable import printable

        complain(" ".join(map(printable, str(error).splitlines())))
        return error.exit_code
    except BrokenPipeError:
        return 141
    except OSError as error:
        complain("standard input or output is closed" if error.errno == errno.EBADF else str(error))
        return os.EX_TEMPFAIL  # As on a full disk. An MTA then keeps the message that `filter` could not write.
    except KeyboardInterrupt:
        return 130
    finally:
        finish(sys.stdout)
        finish(sys.stderr)
    return status
