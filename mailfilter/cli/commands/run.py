"""`run`: the daemon."""

import signal
import socket
from argparse import ArgumentParser, Namespace
from functools import partial

import uvloop

from mailfilter.accounts.sync.renames import with_their_models
from mailfilter.cli.environment import config_path, open_engine, read_config, state_dir
from mailfilter.config import Config
from mailfilter.daemon.journal import start_logging
from mailfilter.daemon.lifecycle import Daemon
from mailfilter.daemon.lock import sole_daemon
from mailfilter.daemon.systemd import Notifier, passed_sockets
from mailfilter.daemon.upkeep import Upkeep
from mailfilter.errors import MailfilterError
from mailfilter.service import Context
from mailfilter.store.sqlite import is_marked
from mailfilter.store.sqlite.repairing import repair
from mailfilter.store.sqlite.soundness import require_soundness
from mailfilter.tuning import share_one_heap

REPAIR_SECONDS = 3600  # For which systemd is asked to wait.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="log what would be done, and change no mail")
    parser.add_argument("--once", action="store_true", help="make one pass over the accounts and exit")


def run(args: Namespace) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Until the daemon can reload, this must not end it.
    share_one_heap()
    start_logging()
    sockets, notifier = passed_sockets(), Notifier()
    config, folder = read_config(args, required=True), state_dir(args)
    with sole_daemon(folder, is_lasting=not args.once):
        serve = partial(_serve, args, config, sockets, notifier)
        try:
            serve()
        except MailfilterError:
            if config.store.url or not is_marked(folder):
                raise
            notifier.send(EXTEND_TIMEOUT_USEC=REPAIR_SECONDS * 10**6, STATUS="repairing the store")
            repair(folder)
            serve()


def _serve(args: Namespace, config: Config, sockets: dict[str, socket.socket], notifier: Notifier) -> None:
    folder = state_dir(args)
    with open_engine(args, config) as engine:
        require_soundness(engine.store, at_a_glance=True)
        config = with_their_models(config, engine.store)  # In case the store has only just come up.
        context = Context(config, config_path(args), folder, engine, args.dry_run, sockets)
        if args.once:
            _run_once(context)
        else:
            with Upkeep(engine):
                uvloop.run(Daemon(context, notifier).run())


def _run_once(context: Context) -> None:
    from mailfilter.accounts.single_pass import run_once

    try:
        run_once(context)
    finally:
        (upkeep := Upkeep(context.engine)).tidy()
        upkeep.back_up()
