"""Waiting for a change without polling for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from typing import TypeVar

T = TypeVar("T")

RECHECK_S = 5.0
"""A waiter looks again this often anyway, so a lost notification costs only time."""


class ChangeNotifier:
    """Wakes those who wait whenever something may have changed."""

    def __init__(self) -> None:
        self._notified = asyncio.Event()

    def notify(self) -> None:
        """Wake everyone who waits now."""
        self._notified.set()
        self._notified = asyncio.Event()

    async def until(self, look: Callable[[], Awaitable[T | None]], timeout: float | None = None) -> T | None:
        """What `look` finds, as soon as that is truthy, or None once the time is up."""
        deadline = inf if timeout is None else time.monotonic() + timeout
        while True:
            notified = self._notified
            if found := await look():
                return found
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                return None
            with suppress(TimeoutError):
                async with asyncio.timeout(min(seconds_left, RECHECK_S)):
                    await notified.wait()
