"""Listens, routes, and turns failures into replies that a person can read."""

import asyncio
import logging
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from mailfilter.config.sections import WebSettings
from mailfilter.errors import StoreError, UsageError
from mailfilter.service import Context, Service
from mailfilter.web.access import PLACE, Gate
from mailfilter.web.buttons import BUTTONS
from mailfilter.web.handlers import Handlers, StoreThread
from mailfilter.web.monitoring import Monitoring
from mailfilter.web.pages import PAGES
from mailfilter.web.rendering import STATIC, render

MAX_BODY = 16 * 1024
IDLE_SECONDS = 30

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # With no-referrer, browsers send our own forms with "Origin: null".
    "X-Content-Type-Options": "nosniff",
    "Server": "mailfilter",
}

logger = logging.getLogger(__name__)


def services(context: Context) -> list[Service]:
    return [WebServer(context, context.config.web)] if context.config.web else []


class WebServer(Service):
    name = "web"

    def __init__(self, context: Context, settings: WebSettings) -> None:
        self._context = context
        self._settings = settings

    async def start(self) -> None:
        application = self._application()
        self._runner = web.AppRunner(application, access_log=None, keepalive_timeout=IDLE_SECONDS, shutdown_timeout=5)
        await self._runner.setup()
        await web.SockSite(self._runner, self._context.sockets[self.name].dup()).start()

    async def serve(self, stopping: asyncio.Event) -> None:
        try:
            await stopping.wait()
        finally:
            await self._runner.cleanup()

    def _application(self) -> web.Application:
        thread = StoreThread()
        gate = Gate(self._settings, self._context.engine.store, thread)
        handlers, monitoring = Handlers(self._context, thread), Monitoring(self._context, thread)
        application = web.Application(middlewares=[_failure_pages], client_max_size=MAX_BODY)
        routes = application.router
        for place in ("", PLACE):
            for address in PAGES:
                routes.add_get(f"{place}/{address.strip('./')}", gate.guard(partial(handlers.page, address)))
            for address, act in (BUTTONS | {"undo": handlers.undo}).items():
                routes.add_post(f"{place}/{address}", gate.guard(partial(handlers.button, act)))
        routes.add_get(PLACE, _add_last_slash)
        routes.add_get("/metrics", monitoring.metrics)
        routes.add_get("/healthz", monitoring.health)
        routes.add_static("/static", STATIC)
        application.on_response_prepare.append(_add_headers)
        application.on_cleanup.append(thread.close)
        return application


async def _add_last_slash(request: web.Request) -> web.StreamResponse:
    raise web.HTTPFound(request.rel_url.with_path(f"{request.path}/").with_query(request.query))


@web.middleware
async def _failure_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    failure: web.HTTPError
    try:
        return await handler(request)
    except web.HTTPError as error:
        failure = error
    except UsageError as error:
        failure = web.HTTPBadRequest(text=str(error))
    except StoreError as error:
        logger.warning("status page: %s", error)
        failure = web.HTTPServiceUnavailable(text="The database is down or full. `mailfilter status` says more.")
    if "text/html" in request.headers.get("Accept", ""):
        failure.text, failure.content_type = render("failure", failure=failure), "text/html"
    raise failure


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
