"""The time by which things expire. A clock that leaps ahead is believed once it has stayed there for a week."""

import logging
import time

from mailfilter.store.database import Database

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400

logger = logging.getLogger(__name__)


class Clock:
    def __init__(self, database: Database) -> None:
        self._database = database

    def believed(self) -> float:
        now, (believed, _) = time.time(), self._readings()
        return now if now <= believed + WEEK else believed

    def observe(self) -> float:
        """Take note of the machine's clock, and return the time that is then believed."""
        now, (believed, doubted) = time.time(), self._readings()
        if now <= believed + WEEK or (doubted and now > doubted + WEEK):
            if doubted or now > believed + HOUR:
                # Never back: after a start in 1970 the true time would seem a leap.
                self._database.query("UPDATE clock SET believed = ?, doubted = NULL", [max(now, believed)])
            return now
        if not doubted or now < doubted:
            logger.info("%d days seem to have passed at once: nothing expires for a week", (now - believed) / DAY)
            self._database.query("UPDATE clock SET doubted = ?", [now])
        return believed

    def _readings(self) -> tuple[float, float | None]:
        rows = self._database.query("SELECT believed, doubted FROM clock")
        return (rows[0][0], rows[0][1]) if rows else (time.time(), None)
