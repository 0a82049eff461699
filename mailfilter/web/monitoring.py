"""/metrics and /healthz. They need no token, so they hold nothing of any mail, and no account's name either:
names are often addresses. An account goes by its place in the config, counted from 1.
"""

from collections.abc import Iterator
from functools import cache

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from mailfilter.engine import DEFAULT_MODEL
from mailfilter.errors import StoreError
from mailfilter.lesson import Label
from mailfilter.service import Context
from mailfilter.status.attention import suspect_logins
from mailfilter.status.health import account_statuses
from mailfilter.status.stoppages import stoppages
from mailfilter.store.history import Action
from mailfilter.web.handlers import StoreThread

MAX_ACCOUNTS = 25  # More than this are one source, since each has some twenty series.


class Monitoring:
    def __init__(self, context: Context, thread: StoreThread) -> None:
        self._store = context.engine.store
        self._config = context.config
        self._thread = thread
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace="mailfilter", registry=self._registry)

    async def health(self, request: web.Request) -> web.Response:
        try:
            accounts = await self._thread.run(lambda: account_statuses(self._store, self._config, {}))
            stopped = await self._thread.run(self._count_stoppages)
        except StoreError:
            return web.json_response({"status": "store-down"}, status=503)
        if unwell := sum(account.health in ("failing", "stale") for account in accounts):
            return web.json_response({"status": "accounts-failing", "accounts": unwell}, status=503)
        if stopped:
            return web.json_response({"status": "stopped", "problems": stopped}, status=503)
        return web.json_response({"status": "ok"})

    async def metrics(self, request: web.Request) -> web.Response:
        text = await self._thread.run(lambda: generate_latest(self._registry))
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    def collect(self) -> list[Metric]:
        try:
            metrics = list(self._from_store())
        except StoreError:
            metrics = []
        return [GaugeMetricFamily("mailfilter_store_up", "Whether the store answers.", bool(metrics)), *metrics]

    def _count_stoppages(self) -> int:
        return len(list(stoppages(self._store, self._config, "running")))

    def _from_store(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "mailfilter_problems", "What has stopped filtering or learning.", self._count_stoppages()
        )
        yield GaugeMetricFamily(
            "mailfilter_suspect_logins", "Logins that suddenly send much spam.", len(suspect_logins(self._store))
        )
        up = GaugeMetricFamily("mailfilter_account_up", "Whether the account is being scanned.", labels=["source"])
        scanned = GaugeMetricFamily(
            "mailfilter_account_last_scan_timestamp_seconds", "When its last scan ended.", labels=["source"]
        )
        taken = CounterMetricFamily("mailfilter_actions", "Decisions and corrections.", labels=["source", "action"])
        taught = GaugeMetricFamily("mailfilter_lessons", "Lessons in the source's model.", labels=["source", "label"])

        accounts = account_statuses(self._store, self._config, {})
        groups = {f"account-{place}": [account] for place, account in enumerate(accounts, 1)}
        sources = [(name, [name], {DEFAULT_MODEL}) for name in self._config.transit_listeners]
        for source, members in ({"accounts": accounts} if len(accounts) > MAX_ACCOUNTS else groups).items():
            sources.append((source, [each.name for each in members], {each.model for each in members}))
            up.add_metric([source], all(each.health in ("ok", "warning") for each in members))
            scanned.add_metric([source], min(each.last_scan or 0 for each in members))
        totals, counts = self._store.history.totals(), cache(self._store.lessons.counts)
        for source, names, models in sources:
            for action in Action:
                taken.add_metric([source, action], sum(totals[name][action] for name in names if name in totals))
            for label in Label:
                taught.add_metric([source, label], sum(counts(model)[label] for model in models))
        yield from (up, scanned, taken, taught)
