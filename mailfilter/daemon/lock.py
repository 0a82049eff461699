"""One daemon to a state folder.

A POSIX record lock, because another process can test it without taking it, and a forked worker does not inherit it.
The file has one byte if its last holder meant to stay, and none after a single pass.
"""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mailfilter.errors import StoreError
from mailfilter.status.stoppages import DaemonState

FILE_NAME = "daemon.lock"
RELOAD_ANSWER = "last-reload"  # Why the daemon refused it, or empty.

_FLOCK = struct.Struct("hhqqi4x")  # Type, whence, start, length and process, as in fcntl(2).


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


def daemon_pid(state_dir: Path) -> int | None:
    """0 if it runs in another container. Never ask this in the daemon itself: closing the file would drop its lock."""
    try:
        with (state_dir / FILE_NAME).open("rb") as file:
            kind, *_, pid = _FLOCK.unpack(fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0)))
    except OSError:
        return None
    return None if kind == fcntl.F_UNLCK else max(int(pid), 0)


def is_daemon_running(state_dir: Path) -> bool:
    return daemon_pid(state_dir) is not None


def daemon_state(state_dir: Path) -> DaemonState:
    if is_daemon_running(state_dir):
        return "running"
    with suppress(OSError):
        if (state_dir / FILE_NAME).stat().st_size:
            return "stopped"
    return "unused"
