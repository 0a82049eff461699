"""The one answer to "has filtering or learning stopped?", which `status`, `check`, /healthz and the page all give."""

import time
from collections.abc import Iterator
from typing import Literal

from mailfilter.config import Config
from mailfilter.status.wording import ago
from mailfilter.store import Store
from mailfilter.store.account_health import Health

STALE_SECONDS = 30 * 60  # A watcher reports every few minutes, even when nothing happens.
NOT_RUNNING = "The daemon is not running here: start it with `mailfilter run`, or `mailfilter install-service`."

Condition = Literal["ok", "warning", "failing", "stale", "waiting"]
DaemonState = Literal["running", "stopped", "unused"]  # Unused: never started, or `run --once` has taken over.


def condition(report: Health | None) -> Condition:
    if report is None:
        return "waiting"
    if report.last_scan != report.at:
        return "failing"
    if abs(time.time() - report.at) > STALE_SECONDS:  # The clock may have been put back since.
        return "stale"
    return "warning" if report.problem else "ok"


def stoppages(store: Store, config: Config, daemon: DaemonState, account: str = "") -> Iterator[str]:
    """Whoever may see one `account` only is told nothing of the others, nor of the machine's paths."""
    known = store.health.all()
    reports = [known.get(each.name) for each in config.account if account in ("", each.name)]
    if daemon != "running" and _is_daemon_missed(config, daemon, reports):
        yield NOT_RUNNING
    problems = store.problems.all()
    if obstacle := store.database.why_unwritable():
        problems.append(f"Nothing can be learned or moved: {obstacle}")
    yield from ["Part of the filter has stopped: ask whoever runs it."] if account and problems else problems
    for report in filter(None, reports):
        if condition(report) == "failing":
            yield f"{report.account}: {report.problem}"
        elif condition(report) == "stale":
            yield f"{report.account} was last scanned {ago(report.last_scan)}: new mail is not being filtered."


def _is_daemon_missed(config: Config, daemon: DaemonState, reports: list[Health | None]) -> bool:
    """Accounts may be served by cron or by another machine, and then a fresh scan outweighs a missing daemon."""
    if config.transit_listeners or config.transit.has_maildirs:
        return True
    is_left_alone = daemon == "stopped" and not config.store.url
    return any(is_left_alone or condition(report) in ("stale", "waiting") for report in reports)
