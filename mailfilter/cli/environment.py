"""Where a command finds its config, state and model.

Once the system service is installed, root and the service's user work on its folders. Everyone else has their own.
"""

import atexit
import os
import stat
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from mailfilter.config import Config, load_config
from mailfilter.engine import DEFAULT_MODEL, Engine
from mailfilter.engine.users import log_of_user
from mailfilter.errors import MailfilterError, UsageError
from mailfilter.judge import Policy
from mailfilter.store import Store, open_store
from mailfilter.store.sqlite import FILE_NAME

SYSTEM_CONFIG = Path("/etc/mailfilter/config.toml")
SYSTEM_STATE = Path("/var/lib/mailfilter")
_STARTED = time.time() - 2  # File times can be coarse.


def server_record() -> Path:
    """Where `init-server` notes what it has changed."""
    return SYSTEM_CONFIG.with_name("init-server.json")


def user_config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def config_path(args: Namespace) -> Path:
    own = user_config_home() / "mailfilter" / "config.toml"
    is_roots_only_one = os.geteuid() == 0 and SYSTEM_CONFIG.exists() and not own.exists()
    is_system = not os.environ.get("XDG_CONFIG_HOME") and (is_roots_only_one or _is_for_system_service())
    path = Path(args.config or (SYSTEM_CONFIG if is_system else own))
    if path.absolute() == SYSTEM_CONFIG:
        _repair_at_exit(share_with_group, SYSTEM_CONFIG.parent)
    return path


def state_dir(args: Namespace) -> Path:
    default = SYSTEM_STATE if not os.environ.get("XDG_STATE_HOME") and _is_for_system_service() else None
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    folder = Path(args.state_dir or default or home / "mailfilter")
    _repair_at_exit(hand_to_owner, folder.absolute())
    return folder


def model_name(args: Namespace) -> str:
    """With `--for`, that of the user's layer."""
    return log_of_user(read_config(args), args.user, args.model) if args.user else args.model or DEFAULT_MODEL


def read_config(args: Namespace, *, required: bool = False) -> Config:
    """Its accounts have the models and the state of their mailboxes, whatever has been edited."""
    config, folder = _config_as_written(args, required), state_dir(args)
    if config.account and (config.store.url or os.path.lexists(folder / FILE_NAME)):
        from mailfilter.accounts.sync.renames import follow_renames, with_their_models

        # A store that fails is reported by whoever opens it next.
        with suppress(MailfilterError), closing(open_store(folder, config.store)) as store:
            config = with_their_models(config, store)
            follow_renames(config, store, folder)
    return config


@contextmanager
def open_state(args: Namespace, config: Config) -> Iterator[Store]:
    """For a command that neither judges nor teaches."""
    if args.model and not args.model.isprintable():
        raise UsageError(f"--model is {args.model!r}: choose a printable name")
    with closing(open_store(state_dir(args), config.store)) as store:
        hand_to_owner(state_dir(args))  # Now too: the daemon may want a new store before this command ends.
        yield store


@contextmanager
def open_engine(args: Namespace, config: Config | None = None) -> Iterator[Engine]:
    config = config or _config_as_written(args)
    with open_state(args, config) as store:
        yield Engine(store, Policy.of(config))


def _config_as_written(args: Namespace, required: bool = False) -> Config:
    path = config_path(args)
    return load_config(path) if required or args.config or os.path.lexists(path) else Config()


def _is_for_system_service() -> bool:
    try:
        return os.geteuid() in (0, SYSTEM_STATE.stat().st_uid)
    except OSError:
        return False


@cache
def _repair_at_exit(repair: Callable[[Path], None], folder: Path) -> None:
    atexit.register(repair, folder)


def hand_to_owner(folder: Path) -> None:
    """Give the files that root has just written in the folder to whoever owns the folder.

    A command run with sudo stays root, since it has to read root's mail and write root's backups.
    """
    if os.geteuid() != 0 or not folder.is_dir() or (owner := folder.stat()).st_uid == 0:
        return
    # The owner may have planted links, so none is followed. No file is opened: closing one would drop our locks on it.
    for _, folders, files, parent in os.fwalk(folder.resolve()):
        for name in folders + files:
            with suppress(FileNotFoundError):
                found = os.stat(name, dir_fd=parent, follow_symlinks=False)
                is_ours = found.st_uid == 0 and found.st_ctime >= _STARTED
                if is_ours and (stat.S_ISDIR(found.st_mode) or found.st_nlink == 1):
                    os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)


def share_with_group(folder: Path) -> None:
    """Let the group of this folder, which only root can write to, read what is in it."""
    if os.geteuid() != 0 or not folder.is_dir() or (group := folder.stat().st_gid) == 0:
        return
    for path in folder.rglob("*"):
        found = path.lstat()
        if found.st_gid == 0 and not path.is_symlink():
            os.chown(path, -1, group)
            path.chmod(found.st_mode | (found.st_mode & (stat.S_IRUSR | stat.S_IXUSR)) >> 3)
