"""Sets a damaged store aside, untouched, and puts a rebuilt one in its place.

All is prepared in a draft folder. Renaming that to `damaged-TIME` commits the repair: whoever opens the store next
finishes it. The folder then holds the old file and a note of what was lost, until the user discards them.
"""

import logging
import os
import shutil
import time
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

from mailfilter.private_files import locked, write_private
from mailfilter.store.sqlite import DAMAGE_MARK, FILE_NAME, REPAIRED, SET_ASIDE, WRITERS_LOCK, finish_repair
from mailfilter.store.sqlite.backups import Backups
from mailfilter.store.sqlite.plain_database import Sqlite
from mailfilter.store.sqlite.rebuilding import Gap, Rebuilding
from mailfilter.store.sqlite.salvage import DamagedCopy
from mailfilter.store.sqlite.soundness import examine

CONTENTS = {
    "lessons": "learned messages",
    "history": "history entries",
    "tallies": "daily counts",
    "listed_senders": "allowed or blocked senders",
    "web_tokens": "links to the page",
    "imap_requests": "moves that were asked for",
    "imap_intents": "moves under way",
    "imap_accounts": "records of accounts",
    "imap_folders": "records of folders",
    "imap_messages": "records of messages",
    "imap_places": "records of where messages lie",
    "maildir_files": "records of Maildir files",
    "votes": "records of what users share",
}
DRAFT, NOTE = "repairing", "what-was-lost.txt"

logger = logging.getLogger(__name__)


def repair(state_dir: Path) -> bool:
    """Whether it was damaged. Raises StoreError, and has then changed nothing."""
    path, draft, backups = state_dir / FILE_NAME, state_dir / DRAFT, Backups(state_dir)
    with backups.alone():
        with locked(state_dir):
            finish_repair(state_dir)
        shutil.rmtree(draft, ignore_errors=True)
        if not path.exists() or examine(path):
            (state_dir / DAMAGE_MARK).unlink(missing_ok=True)
            return False
        with locked(state_dir / WRITERS_LOCK):  # Later writers see the mark.
            backups.require_room(3, "the store is damaged, and its repair")
        try:
            losses = _described(_rebuild(path, draft, backups.all()))
            write_private(draft / NOTE, f"The store was damaged, and rebuilt on {date.today()}. {losses}".encode())
            aside = state_dir / SET_ASIDE.replace("*", time.strftime("%Y-%m-%d-%H%M%S"))
            while aside.exists():
                aside = aside.with_name(f"{aside.name}+")
            with locked(state_dir) as folder:
                draft.rename(aside)
                os.fsync(folder)
                finish_repair(state_dir)
                os.fsync(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    logger.warning("%s", notice_of(aside))
    return True


def _rebuild(path: Path, folder: Path, backups: list[Path]) -> dict[str, Gap]:
    (scratch := folder / "scratch").mkdir(parents=True)
    folder.chmod(0o700)
    (repaired := folder / REPAIRED).touch(mode=0o600)
    with closing(Sqlite(repaired)) as draft:
        for pragma in ("journal_mode=MEMORY", "synchronous=OFF", "secure_delete=ON"):
            draft.query(f"PRAGMA {pragma}")
        gaps = Rebuilding(DamagedCopy(path, scratch), draft).run(backups)
    shutil.rmtree(scratch)
    with repaired.open("rb") as file:
        os.fsync(file)
    return gaps


def _described(gaps: dict[str, Gap]) -> str:
    named = [(CONTENTS.get(table, f"records in {table}"), gap) for table, gap in gaps.items()]
    parts = {
        "Lost": [f"{what} (up to {gap.lost:,})" for what, gap in named if gap.lost],
        "Some may be lost of": [what for what, gap in named if gap.lost is None],
        "Restored from the last backup": [f"{what} ({gap.restored:,})" for what, gap in named if gap.restored],
    }
    return " ".join(f"{title}: {', '.join(each)}." for title, each in parts.items() if each) or "Nothing was lost."


def repair_notices(state_dir: Path) -> list[str]:
    return [notice_of(note.parent) for note in sorted(state_dir.glob(f"{SET_ASIDE}/{NOTE}"))]


def notice_of(folder: Path) -> str:
    old = folder / FILE_NAME
    where = f"The old file is {old}" if old.exists() else "The old file has been erased"
    return f"{(folder / NOTE).read_text()} {where}. `mailfilter repair --discard` removes it and this notice."


def damaged_files(state_dir: Path) -> list[Path]:
    return sorted(state_dir.glob(f"{SET_ASIDE}/{FILE_NAME}"))


def discard_damaged_files(state_dir: Path, *, with_notices: bool) -> None:
    """Inside `Backups.alone`."""
    shutil.rmtree(state_dir / DRAFT, ignore_errors=True)
    for path in list(state_dir.glob(f"{SET_ASIDE}/{FILE_NAME}*")):
        path.unlink()
    for note in list(state_dir.glob(f"{SET_ASIDE}/{NOTE}")) if with_notices else ():
        note.unlink()
        with suppress(OSError):  # The user has put something there.
            note.parent.rmdir()
