"""From release 0.2.0 to 0.3.0."""

from collections.abc import Callable

from mailfilter.store.database import Database

STEPS: list[str | Callable[[Database], None]] = []
