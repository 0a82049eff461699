"""What repairs leave in the state folder: each a damaged file, and a note of what was lost."""

import shutil
from contextlib import suppress
from pathlib import Path

from mailfilter.store.sqlite import FILE_NAME, SET_ASIDE

DRAFT, NOTE = "repairing", "what-was-lost.txt"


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
