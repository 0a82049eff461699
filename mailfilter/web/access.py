"""Who may see mail: a request needs a token, a Host of ours and, to change anything, our own Origin."""

import hashlib
import ipaddress
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from mailfilter.config.sections import WebSettings
from mailfilter.store import Store
from mailfilter.store.web_tokens import WebTokens
from mailfilter.web.handlers import StoreThread

COOKIE = "mailfilter-token"
COOKIE_SECONDS = 90 * 86400
PLACE = "/{place:[0-9a-f]{32}}"  # The pages are also served below any such path, and link to each other relatively.
HOW_TO_GET_IN = """This page shows private mail, so it opens only from a link of its own.
Run `mailfilter web-link` and open the link that it prints. Add any `--config` and `--state-dir` that the daemon has.
In the demo, open the link that the demo has printed.
"""

# Its second argument is what the token opens.
PrivateHandler = Callable[[web.Request, str], Awaitable[web.StreamResponse]]


class Gate:
    def __init__(self, settings: WebSettings, store: Store, thread: StoreThread) -> None:
        self._origin = settings.origin
        self._tokens = WebTokens(store.database)
        self._thread = thread

    def guard(self, handler: PrivateHandler) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            self._check_host(request)
            is_link = request.method == "GET" and "token" in request.query
            scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
            bearer = bearer if scheme.lower() == "bearer" else ""
            token = request.query["token"] if is_link else bearer or request.cookies.get(COOKIE, "")
            account = await self._thread.run(lambda: self._tokens.account_of(token)) if token else None
            if account is None:
                raise web.HTTPUnauthorized(text=HOW_TO_GET_IN, headers={"WWW-Authenticate": "Bearer"})
            if is_link:
                raise self._moved_to_cookie(token)
            if request.method == "POST":
                self._check_origin(request, may_lack_one=bool(bearer))
            return await handler(request, account)

        return guarded

    def _check_host(self, request: web.Request) -> None:
        """Against DNS rebinding, which needs a name: so any address will do."""
        try:
            name = urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
            if name not in ("localhost", urlsplit(self._origin).hostname):
                ipaddress.ip_address(name)
        except ValueError:
            raise web.HTTPForbidden(text="This is not the page's host name: set `url` under [web].\n") from None

    def _check_origin(self, request: web.Request, may_lack_one: bool) -> None:
        origin = request.headers.get("Origin")
        is_ours = origin in (self._origin, f"http://{request.host}")
        if not (is_ours or (origin is None and may_lack_one)):
            raise web.HTTPForbidden(text="This form was not sent from the status page.\n")

    def _moved_to_cookie(self, token: str) -> web.HTTPException:
        """Keeps the token out of the address bar.

        A browser sends a cookie to every port of its host, so it is tied to a path that no other server there knows.
        """
        place = f"/{hashlib.sha256(f'place {token}'.encode()).hexdigest()[:32]}/"
        redirect = web.HTTPSeeOther(place)
        is_secure = self._origin.startswith("https:")
        redirect.set_cookie(
            COOKIE, token, path=place, max_age=COOKIE_SECONDS, httponly=True, samesite="Lax", secure=is_secure
        )
        return redirect
