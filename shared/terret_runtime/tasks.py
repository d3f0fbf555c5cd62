"""The shapes of background work. A task is an async function of no arguments that resumes from storage."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Hashable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from terret_runtime.notifier import ChangeNotifier
from terret_runtime.retry import keep_running

Task = Callable[[], Awaitable[None]]
Key = TypeVar("Key", bound=Hashable)


@asynccontextmanager
async def in_background(tasks: Iterable[Task]) -> AsyncIterator[None]:
    """Keep the tasks running for as long as the block lasts."""
    running = {asyncio.create_task(keep_running(task)) for task in tasks}
    try:
        yield
    finally:
        while running:  # `wait_for` can swallow a cancellation that comes with its result
            for task in running:
                task.cancel()
            _, running = await asyncio.wait(running, timeout=1)


async def run_forever(tasks: Iterable[Task]) -> None:
    """Keep the tasks running until this is cancelled."""
    async with in_background(tasks):
        await asyncio.Future()


async def run_every(seconds: float, work: Callable[[], Awaitable[object]]) -> None:
    """Do the work now, and again each time that many seconds after it has ended."""
    while True:
        await work()
        await asyncio.sleep(seconds)


async def run_per_key(
    changed: ChangeNotifier,
    find_keys: Callable[[], Awaitable[Collection[Key]]],
    work: Callable[[Key], Awaitable[None]],
) -> None:
    """Do the work for each key that has some: side by side, but never twice at once for one key."""
    busy: set[Key] = set()

    async def find_idle_keys() -> set[Key]:
        return set(await find_keys()) - busy

    async def work_on(key: Key) -> None:
        await keep_running(partial(work, key))
        busy.remove(key)
        changed.notify()  # more work for this key may have come meanwhile

    async with asyncio.TaskGroup() as group:
        while keys := await changed.until(find_idle_keys):
            busy |= keys
            for key in keys:
                group.create_task(work_on(key))
