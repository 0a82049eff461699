"""Pauses between tries that double while something keeps failing."""

import asyncio
import random
import time


class Backoff:
    def __init__(self, first: float, longest: float) -> None:
        """In seconds. A try that outlasts the longest pause was a success, and the pauses start again from `first`."""
        self._first, self._longest = first, longest
        self._next = first
        self._resumed_at = time.monotonic()

    def next_pause(self) -> float:
        """Call it at each failure. A random part keeps the many who failed together from trying again together."""
        pause = self._first if time.monotonic() - self._resumed_at > self._longest else self._next
        self._next = min(2 * pause, self._longest)
        pause *= random.uniform(1, 1.2)
        self._resumed_at = time.monotonic() + pause
        return pause


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    try:
        return await asyncio.wait_for(event.wait(), seconds)
    except TimeoutError:
        return False
