"""Closes connections to models when the service stops."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence


async def close_on_stop(closers: Sequence[Callable[[], Awaitable[None]]]) -> None:
    """Wait until this task is cancelled, and then call each closer."""
    try:
        await asyncio.Future()
    finally:
        for close in closers:
            await close()
