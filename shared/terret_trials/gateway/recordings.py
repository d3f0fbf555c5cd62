"""A run's model calls, kept so that another run can be given the same replies at the same pace."""

import asyncio
import time
import zlib
from typing import Self

import msgspec

from terret_trials.gateway.calls import Reply
from terret_trials.gateway.outcomes import Outcome
from terret_trials.gateway.protocols import Protocol

STEP_S = 0.02
"""Parts of a stream that arrive within this time are kept as one."""
MAX_STORED_BYTES = 16 * 2**20
"""Of a recording's replies. Later ones are left out, and are fetched again by whoever needs them."""


class Exchange(msgspec.Struct, eq=False):
    """One reply, and a digest of its request. Until a reply has begun, it is a provider that gives none."""

    request: str
    seed_number: int | None = None
    """Which of its pair's seeds it was sampled with."""
    status: int = 504
    headers: dict[str, str] = {}
    began_s: float = 0
    """Like the other times, from when the request was sent."""
    chunks: list[tuple[float, bytes]] = []
    ended_s: float = 0
    is_whole: bool = True
    outcome: Outcome = "outage"
    cause: str = ""
    cost_usd: float = 0

    async def record(self, reply: Reply) -> None:
        """Fill it in from a reply, as that arrives."""
        self.status = reply.status
        self.headers = dict(reply.headers)
        self.began_s = time.monotonic() - reply.sent_at
        async for chunk in reply.follow():
            arrived_s = time.monotonic() - reply.sent_at
            if self.chunks and arrived_s - self.chunks[-1][0] < STEP_S:
                arrived_s, earlier = self.chunks.pop()
                chunk = earlier + chunk
            self.chunks.append((arrived_s, chunk))
        self.ended_s = time.monotonic() - reply.sent_at
        self.is_whole = reply.is_whole
        self.outcome = reply.outcome
        self.cause = reply.cause
        self.cost_usd = reply.cost_usd

    async def play(self, reply: Reply, protocol: Protocol) -> None:
        """Give its body at the pace at which it came, so that latency and time limits mean what they did."""
        reply.cost_usd = self.cost_usd
        try:
            for arrived_s, chunk in self.chunks:
                await asyncio.sleep(reply.sent_at + arrived_s - time.monotonic())
                reply.add(chunk)
            await asyncio.sleep(reply.sent_at + self.ended_s - time.monotonic())
            reply.is_whole = self.is_whole
            reply.read(protocol)
            reply.outcome = self.outcome
            reply.cause = self.cause
        finally:
            reply.end()


class Recording(msgspec.Struct):
    """A run's replies, with the trial number and the time that it was told."""

    trial: int
    now: str
    exchanges: list[Exchange] = []

    @classmethod
    def decode(cls, body: bytes) -> Self:
        """Read a stored recording."""
        return msgspec.msgpack.decode(zlib.decompress(body), type=cls)

    def encode(self) -> bytes:
        """The recording as it is stored: without its seeds, or outages that will have passed."""
        kept = []
        size = 0
        for exchange in self.exchanges:
            size += sum(len(chunk) for _, chunk in exchange.chunks)
            if exchange.outcome in ("answered", "refused") and size <= MAX_STORED_BYTES:
                kept.append(msgspec.structs.replace(exchange, seed_number=None))
        return zlib.compress(msgspec.msgpack.encode(Recording(self.trial, self.now, kept)))
