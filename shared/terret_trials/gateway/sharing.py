"""Giving a run the replies that another run got to the same requests, and else the same seeds.

The other run has ended by then, so neither ever waits for the other. docs/promise.md has the proof.
"""

import asyncio
import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterable
from itertools import count
from typing import Any, Self
from urllib.parse import parse_qsl

import msgspec

from terret_trials.config import RunnerConfig
from terret_trials.gateway.calls import Fetch, ModelRequest, Reply
from terret_trials.gateway.outcomes import REFUSED_PROMPT
from terret_trials.gateway.protocols import ChatCompletions, Gemini, Json
from terret_trials.gateway.recordings import Exchange
from terret_trials.gateway.upstreams import meters_agent

INCIDENTAL_HEADER = re.compile(
    r"^(authorization|x-api-key|x-goog-api-key|api-key|baggage)$"
    r"|trace|retry|idempotency|(request|session|conversation|correlation|invocation)[-_]id"
)
INCIDENTAL_FIELDS = ("metadata", "user", "safety_identifier", "prompt_cache_key")
"""These, like those headers, name a caller or a call and have no bearing on the reply."""
ACTS_AT_THE_PROVIDER = re.compile(
    rb'"(?:conversation|container|mcp_servers)":\s*["{\[]|"type":\s*"(?:mcp|code_interpreter|code_execution)'
)
"""A call that runs tools or keeps state at the provider must be made for real by each run."""


def can_share(config: RunnerConfig) -> bool:
    """Whether a runner's runs share replies. A deterministic one's are stored whole, and reused so."""
    return meters_agent(config) and config.share_replies and not config.deterministic


class Seeds:
    """A pair's seeds. Each call of a run has another, so a request that is repeated gets a new reply."""

    def __init__(self, secret: str, refusing: set[str]) -> None:
        self._secret = secret
        self._refusing = refusing
        """The models whose servers take no seed."""

    async def fetch(self, request: ModelRequest, fetch: Fetch, number: int) -> Reply:
        """Fetch a reply with one of the seeds, unless the agent set its own or the server takes none."""
        digest = hashlib.blake2b(f"{self._secret} {number}".encode(), digest_size=4).digest()
        seeded = _with_seed(request, int.from_bytes(digest) >> 1)
        model = f"{request.upstream.origin} {request.model}"
        if seeded is None or model in self._refusing:
            return await fetch(request)
        reply = await fetch(request.with_fields(seeded))
        if reply.status not in (400, 422) or REFUSED_PROMPT.search(reply.body.decode(errors="replace")):
            return reply
        reply = await fetch(request)
        if reply.status < 300:
            self._refusing.add(model)
        return reply


class SharedReplies:
    """The source of one run's replies. It hands out each `earlier` reply once, and fetches the others.

    With `until_divergence`, the first request that has no earlier reply ends their use.
    """

    def __init__(self, earlier: Iterable[Exchange], seeds: Seeds, *, until_divergence: bool = False) -> None:
        self._unread: defaultdict[str, list[Exchange]] = defaultdict(list)
        for exchange in earlier:
            self._unread[exchange.request].append(exchange)
        self._seeds = seeds
        self._until_divergence = until_divergence
        self._used_seeds: set[int] = set()
        self._tasks: list[asyncio.Task[None]] = []
        self.exchanges: list[Exchange] = []
        """All that the run used, in the order of its requests."""
        self.agent_exchanges: list[Exchange] = []
        """Those that were not its scorer's."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def for_agent(self, request: ModelRequest, fetch: Fetch) -> Reply:
        """The reply to one of the agent's requests."""
        name = request_name(request)
        earlier = self._take(name, request)
        exchange = earlier or Exchange(name, next(n for n in count() if n not in self._used_seeds))
        if exchange.seed_number is not None:
            self._used_seeds.add(exchange.seed_number)
        self.exchanges.append(exchange)
        self.agent_exchanges.append(exchange)
        return await (self._play(exchange, request) if earlier else self._fetch(exchange, request, fetch))

    async def for_scorer(self, request: ModelRequest, fetch: Fetch) -> Reply:
        """The reply to one of the scorer's requests. So the same output gets the same grade."""
        name = f"scorer {request_name(request)}"
        earlier = self._take(name, request)
        exchange = earlier or Exchange(name)
        self.exchanges.append(exchange)
        return await (self._play(exchange, request) if earlier else self._fetch(exchange, request, fetch))

    def _take(self, name: str, request: ModelRequest) -> Exchange | None:
        # A reply that was sampled with a seed which this run has used would not be independent.
        unread = [exchange for exchange in self._unread[name] if exchange.seed_number not in self._used_seeds]
        if unread and not ACTS_AT_THE_PROVIDER.search(request.body):
            self._unread[name].remove(unread[0])
            return unread[0]
        if self._until_divergence:
            self._unread.clear()
        return None

    async def _play(self, exchange: Exchange, request: ModelRequest) -> Reply:
        assert request.protocol
        reply = Reply(exchange.status, exchange.headers)
        self._keep(exchange.play(reply, request.protocol))
        await (asyncio.sleep(exchange.began_s) if reply.status < 300 else reply.wait())
        return reply

    async def _fetch(self, exchange: Exchange, request: ModelRequest, fetch: Fetch) -> Reply:
        asked_at = time.monotonic()
        try:
            if exchange.seed_number is None:
                reply = await fetch(request)
            else:
                reply = await self._seeds.fetch(request, fetch, exchange.seed_number)
        except asyncio.CancelledError:
            exchange.ended_s = time.monotonic() - asked_at
            raise
        self._keep(exchange.record(reply))
        return reply

    def _keep(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(work))


def request_name(request: ModelRequest) -> str:
    """A digest of all in a request that bears on its reply. The order of fields does, as in a schema."""
    path, _, query = request.path.partition("?")
    parameters = [(name, value) for name, value in parse_qsl(query) if name != "key"]
    headers = [(name.lower(), value) for name, value in request.headers.items()]
    headers = sorted((name, value) for name, value in headers if not INCIDENTAL_HEADER.search(name))
    fields = {name: value for name, value in request.fields.items() if name not in INCIDENTAL_FIELDS}
    parts = [request.upstream.origin, path, parameters, headers, fields]
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=16).hexdigest()


def _with_seed(request: ModelRequest, seed: int) -> Json | None:
    """The request's fields with a seed. None where it has one, or its protocol has no place for one."""
    fields = request.fields
    if isinstance(request.protocol, ChatCompletions) and fields.get("seed") is None:
        return fields | {"seed": seed}
    if isinstance(request.protocol, Gemini):
        name = "generation_config" if "generation_config" in fields else "generationConfig"
        settings = fields.get(name) or {}
        if isinstance(settings, dict) and settings.get("seed") is None:
            return fields | {name: settings | {"seed": seed}}
    return None
