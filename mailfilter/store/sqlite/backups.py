"""Automatic backups: copies of the store in its state folder, made daily and before a migration."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from pathlib import Path

from mailfilter.errors import StoreError
from mailfilter.private_files import locked
from mailfilter.store import Store
from mailfilter.store.clock import DAY
from mailfilter.store.sqlite import BACKUPS, FILE_NAME
from mailfilter.store.sqlite.plain_database import DamageError, Sqlite
from mailfilter.store.sqlite.soundness import examine

BEFORE_UPGRADE = "before-upgrade"
UPGRADE_DAYS = 30  # For so long that backup is kept.


class Backups:
    def __init__(self, state_dir: Path, count: int = 0) -> None:
        self._store = state_dir / FILE_NAME
        self._folder = state_dir / BACKUPS
        self._count = count

    @classmethod
    def of(cls, store: Store) -> "Backups":
        """With PostgreSQL none are made, and those that an earlier SQLite store left go at the next erasure."""
        return cls(store.state_dir, 0 if store.settings.url else store.settings.backups)

    def all(self) -> list[Path]:
        """The newest first. One that a wrong clock dated in the future is not new."""
        return sorted(self._folder.glob("*.db"), key=_age)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """No other process makes or deletes a copy of the store meanwhile."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with locked(self._folder):
                yield
        except OSError as error:
            raise StoreError(f"cannot copy the store {self._store}: {error.strerror}") from None
        except MemoryError:
            raise StoreError(f"cannot copy the store {self._store}: out of memory") from None

    def take_daily(self) -> None:
        with self.alone():
            if self._count and not self._todays.exists():
                self._require_backup_room()
                self._require_soundness()
                self._write(self._todays)
            daily = [each for each in self.all() if BEFORE_UPGRADE not in each.name]
            for each in self.all():
                if each in daily[self._count :] or (each not in daily and _age(each) > UPGRADE_DAYS * DAY):
                    each.unlink()

    def take_before_upgrade(self, is_outdated: Callable[[], bool]) -> None:
        with self.alone():
            if is_outdated():  # Another process may have been first.
                self._require_soundness()
                self._write(self._folder / f"{BEFORE_UPGRADE}.db")

    @contextmanager
    def renewing(self) -> Iterator[None]:
        """Around an erasure. Then one fresh backup replaces them all, so that none holds what was erased."""
        with self.alone():
            old, has_store = list(self._folder.iterdir()), self._store.exists()
            if old and has_store:
                self._require_soundness()
            yield
            for each in old:
                each.unlink()
            if old and has_store:
                with suppress(StoreError):  # The erasure stands. The daemon tries again, and tells if it fails.
                    self._write(self._todays)

    @property
    def _todays(self) -> Path:
        return self._folder / f"{date.today()}.db"

    def require_room(self, copies: int, purpose: str) -> None:
        needed = copies * sum(path.stat().st_size for path in self._store.parent.glob(f"{FILE_NAME}*"))
        if shutil.disk_usage(self._folder).free < needed:
            raise StoreError(f"{purpose} needs {needed // 10**6 + 1:,} MB free in {self._store.parent}: make room")

    def _require_backup_room(self) -> None:
        self.require_room(2, "a backup (which `backups = 0` under [store] turns off)")  # The store must have room left.

    def _require_soundness(self) -> None:
        if not examine(self._store):
            raise DamageError.of(f"the store {self._store}")

    def _write(self, path: Path) -> None:
        (draft := self._folder / "draft").unlink(missing_ok=True)
        if not self._count:
            return
        self._require_backup_room()
        try:
            draft.touch(mode=0o600)
            with closing(Sqlite(self._store, "mode=ro")) as store, draft.open("rb") as file:
                store.query("VACUUM INTO ?", [str(draft.absolute())])
                os.fsync(file)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _age(path: Path) -> float:
    return abs(time.time() - path.stat().st_mtime)
