"""Sending a request to its provider within a budget, and pricing the reply."""

import asyncio
import re
import time
import urllib.request
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Protocol

import aiohttp
import httpx
from yarl import URL

from terret_trials.gateway.budget import Budget
from terret_trials.gateway.calls import MALFORMED, ModelRequest, Reply
from terret_trials.gateway.ceilings import ADDED_LIMITS, BoundedRequest, fit, input_tokens, with_limit
from terret_trials.gateway.outcomes import TOO_MUCH_OUTPUT, is_rate_limit
from terret_trials.gateway.prices import PriceList, UnknownPrice
from terret_trials.gateway.protocols import ChatCompletions
from terret_trials.gateway.rate_limits import RateLimit
from terret_trials.gateway.upstreams import Upstream

CONNECTING_S = 10
RATE_LIMIT_S = 60
RATE_LIMIT_ATTEMPTS = 20
"""A call that is still rate-limited after this long, or this many attempts, has met an outage."""
SHORTEST_KEY = 8
"""A shorter key is a placeholder, which an error may hold by chance."""
MAX_REPLY_BYTES = 256 * 2**20
CONNECTION_HEADERS = frozenset(
    {"host", "connection", "keep-alive", "upgrade", "expect", "te", "transfer-encoding"}
    | {"content-length", "content-encoding", "accept-encoding", "set-cookie", "alt-svc"}
)
"""Headers that are about one connection, and so are not passed on in either direction."""
USAGE_ALONE = re.compile(rb'data:(?=.*"choices":\s*\[\])(?=.*"usage":\s*\{).*\r?\n\r?\n')
ENDINGS = (b"\n\n", b"\r\n\r\n")
FAILURES = (aiohttp.ClientError, OSError, TimeoutError)


class Payer(Protocol):
    """The run that a call is sent for."""

    budget: Budget
    paid_usd: float
    has_ended: bool

    def waiting(self) -> AbstractContextManager[None]:
        """Mark a wait that is not the run's own doing."""

    def keep(self, task: asyncio.Task[None]) -> None:
        """Have the run's end wait for a task."""


class Forwarder:
    """Sends one upstream's calls. A reply is read to its end even if the run has gone, to learn its cost."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._prices = PriceList(upstream.url, upstream.price)
        self._rate_limits: defaultdict[str, RateLimit] = defaultdict(RateLimit)
        self._overruns: defaultdict[str, float] = defaultdict(float)
        """For each model, the dearest call that passed its ceiling, as one with hosted tools can."""
        self._streams_usage = True
        self._longest_limit = ADDED_LIMITS[0]
        self._session = _new_session(upstream)

    async def close(self) -> None:
        """Close the connections."""
        await self._session.close()

    async def send(self, request: ModelRequest, payer: Payer) -> Reply:
        """The provider's reply as soon as it has begun. A rate limit is waited out."""
        rate_limit = self._rate_limits[request.model]
        give_up_at = time.monotonic() + RATE_LIMIT_S
        for _ in range(RATE_LIMIT_ATTEMPTS):
            if rate_limit.wait_s:
                with payer.waiting():
                    await rate_limit.wait()
            reply = await self._send_within_budget(request, payer)
            if reply.status != 429 or not is_rate_limit(429, reply.body.decode(errors="replace")):
                rate_limit.note_success()
                return reply
            rate_limit.close(reply.headers)
            if time.monotonic() > give_up_at:
                break
        reply.headers = {**reply.headers, "x-should-retry": "false"}
        return reply

    async def _send_within_budget(self, request: ModelRequest, payer: Payer) -> Reply:
        hides_usage = self._streams_usage and _lacks_usage(request)
        try:
            bounded = self._bound(_with_usage(request) if hides_usage else request, payer.budget)
        except UnknownPrice:
            cause = (
                "no price is known for a model that it calls, so no budget could bound it. Check the name, "
            )
            remedy = "or state the dollars for a million tokens: price = { input = 2.5, output = 10 }"
            return Reply.error(400, "misconfigured", cause + remedy)
        except MALFORMED:
            return Reply.error(400, "refused", "the request's settings have the wrong type")
        with payer.waiting():
            is_covered = await payer.budget.reserve(bounded.ceiling_usd)
        if not is_covered:
            return Reply.error(402, "capped", "what is left of the budget might not cover this call")
        if payer.has_ended:
            payer.budget.settle(bounded.ceiling_usd, 0)
            return Reply.error(503, "outage", "the run ended while this call waited")
        begun: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        payer.keep(asyncio.create_task(self._exchange(bounded, hides_usage, payer, begun)))
        reply = await asyncio.shield(begun)
        if self._learns_to_add_less(reply, hides_usage, bounded.added_limit):
            return await self._send_within_budget(request, payer)
        return reply

    def _bound(self, request: ModelRequest, budget: Budget) -> BoundedRequest:
        if not request.protocol:
            return BoundedRequest(request, 0)
        bounded = fit(request, self._prices, budget)
        if bounded.added_limit and bounded.added_limit > self._longest_limit:
            bounded = with_limit(request, self._prices, self._longest_limit)
        return bounded._replace(ceiling_usd=max(bounded.ceiling_usd, self._overruns[request.model]))

    def _learns_to_add_less(self, reply: Reply, added_usage: bool, added_limit: int | None) -> bool:
        """Whether the server refused something that the gateway had added, which it then adds no more."""
        if reply.status not in (400, 422):
            return False
        if added_usage and b"stream_options" in reply.body:
            self._streams_usage = False
            return True
        if added_limit == ADDED_LIMITS[0] and TOO_MUCH_OUTPUT.search(reply.body):
            self._longest_limit = ADDED_LIMITS[1]
            return True
        return False

    async def _exchange(
        self, bounded: BoundedRequest, hides_usage: bool, payer: Payer, begun: asyncio.Future[Reply]
    ) -> None:
        """Send a request, hand over its reply as it begins, and pay. One given up on costs its ceiling."""
        reply = Reply.error(502, "outage", f"{self._upstream.host} gives no answer")
        sent_at = reply.sent_at
        hidden: list[bytes] = []
        cost_usd = bounded.ceiling_usd
        try:
            try:
                async with self._post(bounded.request) as response:
                    reply = Reply(response.status, _passed_headers(response))
                    reply.sent_at = sent_at
                    reply.is_whole = False
                    await self._receive(response, reply, hidden if hides_usage else None, begun.set_result)
                    reply.is_whole = True
            except FAILURES:
                pass
            cost_usd = 0 if reply.has_ended else self._conclude(bounded, reply, hidden)
        except BaseException:
            reply.outcome = "outage"
            raise
        finally:
            reply.cost_usd = cost_usd
            payer.paid_usd += cost_usd
            payer.budget.settle(bounded.ceiling_usd, cost_usd)
            reply.end()
            if not begun.done():
                begun.set_result(reply)

    def _post(self, request: ModelRequest) -> "aiohttp.client._RequestContextManager":
        url = URL(self._upstream.origin + request.path, encoded=True)
        return self._session.request(
            request.method, url, data=request.body or None, headers=request.headers, allow_redirects=False
        )

    async def _receive(
        self,
        response: aiohttp.ClientResponse,
        reply: Reply,
        hidden: list[bytes] | None,
        hand_over: Callable[[Reply], None],
    ) -> None:
        """Fill in a reply's body. An error is handed over whole, and without the key that it may quote."""
        if reply.status >= 300:
            error = await response.read()
            key = self._upstream.key.encode()
            reply.add(error.replace(key, b"[key]") if len(key) >= SHORTEST_KEY else error)
            return
        if reply.is_stream or response.content_length is None:  # any other goes on in one write
            hand_over(reply)
        chunks: AsyncIterator[bytes] = response.content.iter_any()
        if hidden is not None:
            chunks = _without_usage(chunks, hidden)
        async for chunk in chunks:
            reply.add(chunk)
            if response.content.total_bytes > MAX_REPLY_BYTES:
                raise aiohttp.ClientPayloadError

    def _conclude(self, bounded: BoundedRequest, reply: Reply, hidden: list[bytes]) -> float:
        """Read a reply that has all arrived, and give its cost."""
        request = bounded.request
        protocol = request.protocol
        if not protocol:
            return 0
        reply.read(protocol, b"".join(hidden))
        if reply.outcome == "misconfigured":
            name = self._upstream.key_variable or "the key"
            suspects = {402: "the account", 404: "the base URL", 405: "the base URL"}
            check = suspects.get(reply.status, f"{name} and the base URL")
            reply.cause = f"{self._upstream.host} refuses its calls with status {reply.status}. Check {check}"
        if bounded.added_limit and reply.content.finish == protocol.cut_off:
            reply.outcome = "capped"
        content = reply.content
        if reply.status >= 300 or (content.error and not content.usage and not content.written_bytes):
            return 0
        limit = protocol.output_limit(request.fields)
        usage = reply.usage(
            protocol, input_tokens(request), limit and limit * protocol.choices(request.fields)
        )
        cost_usd = self._prices.cost_usd(request.model, usage)
        if cost_usd > bounded.ceiling_usd:
            self._overruns[request.model] = cost_usd
        return cost_usd


def _lacks_usage(request: ModelRequest) -> bool:
    """Whether it asks for a stream that would not say what it cost."""
    if not isinstance(request.protocol, ChatCompletions) or not request.fields.get("stream"):
        return False
    options = request.fields.get("stream_options")
    return not (isinstance(options, dict) and options.get("include_usage"))


def _with_usage(request: ModelRequest) -> ModelRequest:
    options = (request.fields.get("stream_options") or {}) | {"include_usage": True}
    return request.with_fields(request.fields | {"stream_options": options})


async def _without_usage(chunks: AsyncIterator[bytes], hidden: list[bytes]) -> AsyncIterator[bytes]:
    """A stream less the event that the agent did not ask for, whose lack of choices could crash it."""
    unfinished = b""
    async for chunk in chunks:
        arrived = unfinished + chunk
        end = max(arrived.rfind(ending) + len(ending) if ending in arrived else 0 for ending in ENDINGS)
        events = arrived[:end]
        unfinished = arrived[end:]
        hidden += USAGE_ALONE.findall(events)
        if shown := USAGE_ALONE.sub(b"", events):
            yield shown
    if unfinished:
        yield unfinished


def _passed_headers(response: aiohttp.ClientResponse) -> dict[str, str]:
    headers = {name.lower(): value for name, value in response.headers.items()}
    return {name: value for name, value in headers.items() if name not in CONNECTION_HEADERS}


def _new_session(upstream: Upstream) -> aiohttp.ClientSession:
    is_secure = upstream.url.startswith("https")
    proxy = urllib.request.getproxies().get("https" if is_secure else "http")
    return aiohttp.ClientSession(
        # Idle connections are dropped well before a server would, or a call could meet one as it closes.
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=4, ssl=_certificates() if is_secure else True
        ),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECTING_S),
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=None if urllib.request.proxy_bypass(upstream.host) else proxy,
    )


_certificates = cache(httpx.create_ssl_context)
