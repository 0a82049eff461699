"""One daemon to a state folder.

A POSIX record lock, because another process can test it without taking it, and a forked worker does not inherit it.
The file has one byte if its last holder meant to stay, and none after a single pass.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mailfilter.errors import StoreError
from mailfilter.status.stoppages import DaemonState

FILE_NAME = "daemon.lock"


@contextmanager
def sole_daemon(state_dir: Path, *, is_lasting: bool) -> Iterator[None]:
    with ExitStack() as held:
        try:
            state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(state_dir / FILE_NAME, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            held.callback(os.close, descriptor)
            os.lockf(descriptor, os.F_TLOCK, 0)
            os.ftruncate(descriptor, is_lasting)
        except BlockingIOError:
            raise StoreError(
                f"another daemon is already running on {state_dir}: stop it first, or name another --state-dir"
            ) from None
        except OSError as error:
            raise StoreError(f"cannot use the state folder {state_dir}: {error.strerror}") from None
        yield


def is_daemon_running(state_dir: Path) -> bool:
    """Never ask this in the daemon itself: closing the file would drop its lock."""
    try:
        file = (state_dir / FILE_NAME).open("rb")
    except OSError:
        return False
    with file:
        try:
            os.lockf(file.fileno(), os.F_TEST, 0)
        except (BlockingIOError, PermissionError):
            return True
    return False


def daemon_state(state_dir: Path) -> DaemonState:
    if is_daemon_running(state_dir):
        return "running"
    with suppress(OSError):
        if (state_dir / FILE_NAME).stat().st_size:
            return "stopped"
    return "unused"
