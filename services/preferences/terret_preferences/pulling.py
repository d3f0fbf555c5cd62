"""Pulls feedback in batches, without the task and timer that nats-py's `fetch` starts for each message."""

import asyncio
import json
from contextlib import suppress

from nats.aio.msg import Msg
from nats.errors import NoRespondersError

from terret_runtime.messaging.bus import Bus
from terret_runtime.messaging.topology import FEEDBACK
from terret_runtime.metrics import LAG

NEXT = f"$JS.API.CONSUMER.MSG.NEXT.{FEEDBACK.stream}.{FEEDBACK.owner}"
MAX_BYTES = 32 * 2**20
PATIENCE_S = 5


async def pull(bus: Bus, most: int, timeout: float) -> list[Msg]:
    """The messages that wait, or else the first to come within `timeout`."""
    messages = await _request(bus, most, no_wait=True) or await _request(bus, 1, expires=int(timeout * 1e9))
    LAG.labels(FEEDBACK.stream).set(messages[-1].metadata.num_pending if messages else 0)
    return messages


async def _request(bus: Bus, batch: int, **options: int) -> list[Msg]:
    """A status ends a short batch. Each request has its own inbox, so a late status ends no other."""
    messages: list[Msg] = []
    ended, status = asyncio.Event(), None

    async def hear(message: Msg) -> None:
        nonlocal status
        if message.reply:
            messages.append(message)
        else:
            status = (message.headers or {}).get("Status")
        if status or len(messages) == batch:
            ended.set()

    request = json.dumps({"batch": batch, "max_bytes": MAX_BYTES, **options}).encode()
    async with bus.listening(inbox := bus.nats.new_inbox(), hear):
        await bus.nats.publish(NEXT, request, inbox)
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), PATIENCE_S)
    if status == "503":
        raise NoRespondersError
    return messages
