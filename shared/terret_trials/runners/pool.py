"""Callers that are ready for another call."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from terret.errors import Unavailable
from terret_trials.runners.invokers import Invoker, Raised, Unusable

LOADING_S = 120


class Pool:
    """Lends callers, and never again one that timed out or whose process died.

    Callers that keep state are lent only for the version that they last served, or are renewed first.
    """

    def __init__(self, make: Callable[[], Invoker], concurrency: int, by_version: bool) -> None:
        self._make = make
        self._concurrency = concurrency
        self._by_version = by_version
        self._resting: list[tuple[str, Invoker]] = []

    @asynccontextmanager
    async def lend(self, version: str) -> AsyncIterator[Invoker]:
        key = version if self._by_version else ""
        caller = await self._take(key)
        try:
            yield caller
        except Raised:
            await self._give_back(key, caller)
            raise
        except BaseException:
            await caller.close()
            raise
        await self._give_back(key, caller)

    async def close(self) -> None:
        while self._resting:
            await self._resting.pop()[1].close()

    async def _take(self, key: str) -> Invoker:
        while places := [place for place, (own, _) in enumerate(self._resting) if own == key]:
            _, caller = self._resting.pop(places[-1])
            if caller.alive:
                return caller
            await caller.close()
        if len(self._resting) > self._concurrency:
            _, caller = self._resting.pop(0)
            if await _survives(caller, caller.renew):
                return caller
        return await self._new()

    async def _new(self) -> Invoker:
        caller = self._make()
        try:
            async with asyncio.timeout(max(LOADING_S, caller.program.timeout_s)):
                await caller.prepare()
        except BaseException as error:
            await caller.close()
            if isinstance(error, TimeoutError):
                raise Unusable("it takes too long to load") from None
            raise
        return caller

    async def _give_back(self, key: str, caller: Invoker) -> None:
        if await _survives(caller, caller.tidy):
            self._resting.append((key, caller))


async def _survives(caller: Invoker, step: Callable[[], Awaitable[bool]]) -> bool:
    """Take a step between two calls. If it fails, the caller is closed and no run is the worse for it."""
    is_sound = False
    try:
        async with asyncio.timeout(LOADING_S):
            is_sound = await step()
    except (OSError, RecursionError, Unavailable, Unusable):
        pass
    finally:
        if not is_sound:
            await caller.close()
    return is_sound
