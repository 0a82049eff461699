"""One file a format, whose steps turn a store of the format before into this one. A new store takes them all.

A step is SQL for both databases, or a function. All run in one transaction. A step spells out its own SQL and calls
no code that reads today's tables, since it must go on working when those change.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from mailfilter.store.database import Database
from mailfilter.store.migrations import format_3

_HERE = Path(__file__).parent

Steps = Sequence[str | Path | Callable[[Database], None]]

FORMATS: list[Steps] = [[_HERE / "format_1.sql"], [_HERE / "format_2.sql"], format_3.STEPS]


def run(database: Database, steps: Steps) -> None:
    for step in steps:
        if callable(step):
            step(database)
        else:
            script = step.read_text("utf-8") if isinstance(step, Path) else step
            for statement in filter(str.strip, script.format(**database.types, now=time.time()).split(";")):
                database.query(statement)
