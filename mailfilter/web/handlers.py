"""Takes a request to its page or button, on the store's thread."""

import asyncio
import hashlib
import re
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from aiohttp import web

from mailfilter.errors import UsageError
from mailfilter.service import Context
from mailfilter.web.buttons import Confirmation, Form
from mailfilter.web.pages import PAGES, show
from mailfilter.web.visit import Visit

KEPT_PRESSES = 100
MAX_WAITING = 64

Result = TypeVar("Result")

_OWN_ADDRESS = re.compile(rf"(?:{'|'.join(map(re.escape, PAGES))})(?:\?[\w.~%+=&-]*)?", re.A)


class StoreThread:
    """The page's own, so that a flood of requests takes no threads from mail."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "web")
        self._waiting = 0

    async def run(self, work: Callable[[], Result]) -> Result:
        if self._waiting >= MAX_WAITING:
            raise web.HTTPServiceUnavailable(text="Too many requests at once: try again.\n")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)
        finally:
            self._waiting -= 1

    async def close(self, application: web.Application) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


class Handlers:
    def __init__(self, context: Context, thread: StoreThread) -> None:
        self._context = context
        self._thread = thread
        # By scope and press, for the store's thread alone. In memory, since Undo is for the moment after.
        self._confirmations: dict[tuple[str, str], Confirmation] = {}

    async def page(self, address: str, request: web.Request, scope: str) -> web.Response:
        visit, query = Visit(self._context, scope), request.query
        text = await self._thread.run(
            lambda: show(address, visit, query, self._confirmations.get((scope, query.get("done", ""))))
        )
        return web.Response(text=text, content_type="text/html")

    async def button(
        self, act: Callable[[Visit, Form], Confirmation], request: web.Request, scope: str
    ) -> web.Response:
        try:
            form = Form([(name, value) for name, value in (await request.post()).items() if isinstance(value, str)])
        except (ValueError, LookupError):
            raise UsageError("The form cannot be read.") from None
        if self._context.dry_run:
            raise UsageError("The daemon runs with --dry-run, so it neither learns nor moves mail.")
        # The same form, from the same showing of a page, is the same press: a double click sends it twice.
        identity = ascii([request.path, form.get("showing") or secrets.token_hex(), form, form.ticked])
        press = hashlib.sha256(identity.encode()).hexdigest()[:16]

        def act_once() -> None:
            if (scope, press) not in self._confirmations:
                self._confirmations[scope, press] = act(Visit(self._context, scope), form)
            if len(self._confirmations) > KEPT_PRESSES:
                del self._confirmations[next(iter(self._confirmations))]

        await self._thread.run(act_once)
        back = form["back"] if _OWN_ADDRESS.fullmatch(form.get("back", "")) else "./"
        raise web.HTTPSeeOther(f"{back}{'&' if '?' in back else '?'}done={press}")

    def undo(self, visit: Visit, form: Form) -> Confirmation:
        pressed = self._confirmations.get(press := (visit.scope, form.get("press", "")))
        if not (pressed and pressed.undo):
            return Confirmation("That can no longer be undone.")
        self._confirmations[press] = pressed.undo()
        return self._confirmations[press]
