"""Whether the config file is still the one that the running daemon has read."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from mailfilter.private_files import write_private

FILE_NAME = "loaded-config"


def fingerprint(config_path: Path) -> bytes:
    """Its digest and its path."""
    try:
        digest = xxh3_64_hexdigest(config_path.read_bytes())
    except OSError:
        digest = "unreadable"
    return digest.encode() + b" " + os.fsencode(config_path.absolute())


def note_loaded(state_dir: Path, loaded: bytes) -> None:
    with suppress(OSError):  # A full disk is told of elsewhere, and must not stop the daemon.
        (state_dir / FILE_NAME).unlink(missing_ok=True)
        write_private(state_dir / FILE_NAME, loaded)


def reload_notices(state_dir: Path) -> Iterator[str]:
    """While a daemon runs."""
    with suppress(OSError):
        loaded = (state_dir / FILE_NAME).read_bytes()
        if loaded != fingerprint(path := Path(os.fsdecode(loaded.partition(b" ")[2]))):
            yield (
                f"{path} has been edited, and the daemon still runs on what it read before. Reload it: send SIGHUP, "
                "or run `systemctl reload mailfilter`, with --user for a service of your own."
            )
