"""`reload`: has the daemon read its config again, and fails if the daemon refuses it."""

import os
import signal
import time
from argparse import ArgumentParser, Namespace

from mailfilter.cli.environment import state_dir
from mailfilter.daemon.lock import RELOAD_ANSWER, daemon_pid
from mailfilter.errors import ConfigError, MailfilterError

PATIENCE_SECONDS = 240.0  # The units allow 300.


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run(args: Namespace) -> None:
    folder, deadline = state_dir(args), time.monotonic() + PATIENCE_SECONDS
    if not (pid := daemon_pid(folder)):
        raise MailfilterError(f"no daemon is running on {folder}")
    (answer := folder / RELOAD_ANSWER).unlink(missing_ok=True)
    os.kill(pid, signal.SIGHUP)
    while not answer.exists():
        if time.monotonic() > deadline or daemon_pid(folder) != pid:
            raise MailfilterError("the daemon did not say whether it has reloaded: see its log")
        time.sleep(0.05)
    if refusal := answer.read_text("utf-8"):
        raise ConfigError(refusal)
    print("The daemon has taken its config.")
