"""`run`: the daemon."""

import signal
from argparse import ArgumentParser, Namespace

import uvloop

from mailfilter.accounts.sync.renames import with_their_models
from mailfilter.cli.environment import config_path, open_engine, read_config, state_dir
from mailfilter.daemon.journal import start_logging
from mailfilter.daemon.lifecycle import Daemon
from mailfilter.daemon.lock import sole_daemon
from mailfilter.daemon.systemd import Notifier, passed_sockets
from mailfilter.daemon.upkeep import Upkeep
from mailfilter.service import Context


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="log what would be done, and change no mail")
    parser.add_argument("--once", action="store_true", help="make one pass over the accounts and exit")


def run(args: Namespace) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Until the daemon can reload, this must not end it.
    start_logging()
    sockets, notifier = passed_sockets(), Notifier()
    config, folder = read_config(args, required=True), state_dir(args)
    with sole_daemon(folder, is_lasting=not args.once), open_engine(args, config) as engine:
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
        Upkeep(context.engine).tidy()
