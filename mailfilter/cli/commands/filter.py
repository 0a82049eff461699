"""`filter`: a stage of a delivery pipeline. Whatever else fails, the message comes out and the status is 0.

Only if the message itself cannot be read or written is the status 75, on which the caller keeps its own copy.
"""

import errno
import os
import select
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stderr, suppress
from io import StringIO
from typing import BinaryIO, TextIO

from mailfilter.mail.printable import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "The message is always passed on: if it cannot be judged, it is marked unsure."


def run(args: Namespace) -> None:
    source, sink = _blocking(sys.__stdin__, "input"), _blocking(sys.__stdout__, "output")
    message = source.read()
    with redirect_stderr(StringIO()) as warnings:  # They wait until the message is safe.
        try:
            message = _tagged(message, args)
        except Exception as error:
            _warn("untagged", error)
    with open(sink.fileno(), "wb", closefd=False) as output:  # Buffered even under `python -u`, so written whole.
        output.write(message)
    _tell(warnings.getvalue(), sink)


def _blocking(stream: TextIO | None, name: str) -> BinaryIO:
    """A stream that does not wait would take or give only part of the message."""
    if stream is None:
        raise OSError(errno.EBADF, f"standard {name} is closed")
    os.set_blocking(stream.fileno(), True)
    return stream.buffer


def _tagged(received: bytes, args: Namespace) -> bytes:
    # Imported here, so that even a broken installation loses no mail.
    from mailfilter.cli.environment import open_engine, read_config
    from mailfilter.config.listeners import TransitSettings
    from mailfilter.judge import Judgement, Reason, Verdict
    from mailfilter.mail.headers import edit_header
    from mailfilter.mta.envelope import Envelope, split_preamble
    from mailfilter.mta.judging import Judge, Judged
    from mailfilter.mta.spool import Content

    preamble, message = split_preamble(received)
    settings = TransitSettings()
    try:
        config = read_config(args)
        settings = config.transit
        with open_engine(args, config) as engine:
            content = Content(message, message, len(message))
            judged = Judge(engine, config, args.model).for_all(content, Envelope([args.user]))
    except Exception as error:
        _warn("unscored", error)
        judged = Judged.of((), "", Judgement(Verdict.UNSURE, Reason.ERROR), message, settings)
    return preamble + edit_header(message, judged.edits)


def _warn(state: str, error: Exception) -> None:
    print(f"mailfilter: passing the message on {state}: {printable(str(error))}", file=sys.stderr)


def _tell(warnings: str, sink: BinaryIO) -> None:
    """On standard error, unless that is closed, full, or the place where the message went."""
    if warnings and sys.__stderr__:
        with suppress(OSError):
            errors = sys.__stderr__.fileno()
            is_apart = os.isatty(errors) or not os.path.sameopenfile(errors, sink.fileno())
            if is_apart and select.select([], [errors], [], 0)[1]:
                os.write(errors, warnings.encode(errors="replace")[: select.PIPE_BUF])
