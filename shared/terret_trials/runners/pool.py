"""A pool of invokers, so that a program is not loaded anew for each call."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from terret.errors import Unavailable
from terret_trials.runners.errors import Raised, Unusable
from terret_trials.runners.invokers import Invoker

LOADING_S = 120


class IdleInvoker(NamedTuple):
    """An invoker between two calls, and the version that it last served."""

    version: str
    invoker: Invoker


class Pool:
    """Lends invokers, and never again one that timed out or whose process died.

    Invokers that keep state are lent only for the version that they last served, or are renewed first.
    """

    def __init__(self, make: Callable[[], Invoker], concurrency: int, by_version: bool) -> None:
        self._make = make
        self._concurrency = concurrency
        self._by_version = by_version
        self._idle: list[IdleInvoker] = []

    @asynccontextmanager
    async def lend(self, version: str) -> AsyncIterator[Invoker]:
        """An invoker for one call of this version."""
        key = version if self._by_version else ""
        invoker = await self._take(key)
        try:
            yield invoker
        except Raised:
            await self._give_back(key, invoker)
            raise
        except BaseException:
            await invoker.close()
            raise
        await self._give_back(key, invoker)

    async def close(self) -> None:
        """Close the idle invokers."""
        while self._idle:
            await self._idle.pop().invoker.close()

    async def _take(self, version: str) -> Invoker:
        for idle in reversed(self._idle):
            if idle.version == version:
                self._idle.remove(idle)
                if idle.invoker.alive:
                    return idle.invoker
                await idle.invoker.close()
                return await self._take(version)
        if len(self._idle) > self._concurrency:
            oldest = self._idle.pop(0).invoker
            if await _survives(oldest, oldest.renew):
                return oldest
        return await self._new()

    async def _new(self) -> Invoker:
        invoker = self._make()
        try:
            async with asyncio.timeout(max(LOADING_S, invoker.program.timeout_s)):
                await invoker.prepare()
        except BaseException as error:
            await invoker.close()
            if isinstance(error, TimeoutError):
                raise Unusable("it takes too long to load") from None
            raise
        return invoker

    async def _give_back(self, key: str, invoker: Invoker) -> None:
        if await _survives(invoker, invoker.clean_up):
            self._idle.append(IdleInvoker(key, invoker))


async def _survives(invoker: Invoker, step: Callable[[], Awaitable[bool]]) -> bool:
    """Take a step between two calls. If it fails, the invoker is closed and no run is the worse for it."""
    is_sound = False
    try:
        async with asyncio.timeout(LOADING_S):
            is_sound = await step()
    except (OSError, RecursionError, Unavailable, Unusable):
        pass
    finally:
        if not is_sound:
            await invoker.close()
    return is_sound
