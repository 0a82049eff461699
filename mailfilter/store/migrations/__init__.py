"""One file a format, whose steps turn a store of the format before into this one. They convert old backups too.

A step is SQL for both databases, or a function. All run in one transaction. A step spells out its own SQL and calls
no code that reads today's tables, since it must go on working when those change.
"""

import time
from collections.abc import Callable, Sequence

from mailfilter.store.database import Database
from mailfilter.store.migrations import format_1, format_2, format_3

Steps = Sequence[str | Callable[[Database], None]]

FORMATS: list[Steps] = [format_1.STEPS, format_2.STEPS, format_3.STEPS]


def run(database: Database, steps: Steps) -> None:
    for step in steps:
        if callable(step):
            step(database)
        else:
            for statement in filter(str.strip, step.format(**database.types, now=time.time()).split(";")):
                database.query(statement)
