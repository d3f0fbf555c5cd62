"""A call to a model: the agent's request, and the reply that any number of readers can follow."""

import asyncio
import contextlib
import hashlib
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec

from terret_trials.gateway.outcomes import FAILED_FINISHES, Outcome, error_outcome
from terret_trials.gateway.prices import Tokens, Usage
from terret_trials.gateway.protocols import Content, Json, Protocol
from terret_trials.gateway.upstreams import Upstream

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What reading JSON of an unexpected shape raises."""
FIRST_EVENT = re.compile(rb"\s*(data|event|id|retry)?:")


@dataclass(frozen=True)
class ModelRequest:
    """An agent's request, as it would go to the provider."""

    upstream: Upstream
    protocol: Protocol | None
    """None for a route that costs nothing, such as the list of models."""
    method: str
    path: str
    """With its query. Like `headers`, it may hold the real key."""
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    fields: Json = field(repr=False)
    """The body, parsed."""

    @property
    def model(self) -> str:
        """The model that it asks for."""
        return self.protocol.model(self.path, self.fields) if self.protocol else ""

    @property
    def digest(self) -> str:
        """A name that is the same for requests with the same server, path and body."""
        place = f"{self.upstream.origin}{self.path.partition('?')[0]}\n"
        return hashlib.blake2b(place.encode() + self.body, digest_size=16).hexdigest()

    def with_fields(self, fields: Json) -> Self:
        """The request with another body."""
        return replace(self, body=msgspec.json.encode(fields), fields=fields)


class Reply:
    """A reply, which may still be arriving. Its outcome and its cost hold once it has ended."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        self.status = status
        self.headers = headers
        self.sent_at = time.monotonic()
        """When its request was sent, after any wait for a rate limit or for the budget."""
        self.chunks: list[bytes] = []
        self.is_whole = True
        """False if the connection broke before its end."""
        self.outcome: Outcome = "answered"
        self.cause = ""
        """For a person, where the outcome is `misconfigured`. It quotes nothing of a request."""
        self.content = Content()
        self.cost_usd = 0.0
        self.has_ended = False
        self._changed = asyncio.Event()

    @classmethod
    def error(cls, status: int, outcome: Outcome, message: str) -> Self:
        """The gateway's own error, in a form that every provider's client can read."""
        is_final = {} if outcome == "outage" else {"x-should-retry": "false"}
        reply = cls(status, {"content-type": "application/json"} | is_final)
        error = {"type": "terret_gateway", "code": status, "message": f"Terret's gateway: {message}"}
        reply.add(msgspec.json.encode({"type": "error", "error": error}))
        reply.outcome = outcome
        reply.cause = message
        reply.end()
        return reply

    @property
    def body(self) -> bytes:
        """All that has arrived."""
        return b"".join(self.chunks)

    @property
    def is_stream(self) -> bool:
        """Whether it is made of server-sent events. Some servers do not label them so."""
        is_labelled = "event-stream" in self.headers.get("content-type", "")
        return is_labelled or bool(self.chunks and FIRST_EVENT.match(self.chunks[0]))

    @property
    def has_stopped_short(self) -> bool:
        """Whether a reply that has been read lacks its end."""
        lacks_end = self.is_stream and not self.content.finish and b"[DONE]" not in self.body[-64:]
        return lacks_end or not self.is_whole

    def add(self, chunk: bytes) -> None:
        """Hand the readers some more of the body."""
        self.chunks.append(chunk)
        self._changed.set()

    def end(self) -> None:
        """Tell the readers that there is no more."""
        self.has_ended = True
        self._changed.set()

    async def follow(self) -> AsyncIterator[bytes]:
        """The body from its start, as it arrives."""
        position = 0
        while position < len(self.chunks) or not self.has_ended:
            if position == len(self.chunks):
                self._changed.clear()
                await self._changed.wait()
                continue
            arrived = self.chunks[position:]
            position += len(arrived)
            yield b"".join(arrived)

    async def wait(self) -> None:
        """Wait until it has ended."""
        while not self.has_ended:
            self._changed.clear()
            await self._changed.wait()

    def read(self, protocol: Protocol, hidden: bytes = b"") -> None:
        """Work out the content and the outcome from the body, and from any events kept out of it."""
        self.content = content = Content()
        if self.status >= 300:
            self.outcome = error_outcome(self.status, self.body.decode(errors="replace"))
            return
        events = list(self._events(hidden))
        for event in events:
            with contextlib.suppress(*MALFORMED):
                protocol.read(event, content)
        if not events and not self.has_stopped_short:
            content.error = "the reply is not JSON"  # such as a proxy's page about maintenance
        if content.error:
            self.outcome = error_outcome(200, str(content.error))
        elif content.finish in FAILED_FINISHES or self.has_stopped_short:
            self.outcome = "outage"

    def usage(
        self, protocol: Protocol, most_input_tokens: int, most_output_tokens: int | None = None
    ) -> Usage:
        """What a reply that has been read says that it used. Where it does not say, a token for each byte."""
        content = self.content
        tokens = _stated_tokens(protocol, content.usage)
        if not tokens or self.has_stopped_short:
            written = min(content.written_bytes, most_output_tokens or content.written_bytes)
            tokens["input_tokens"] = tokens.get("input_tokens", most_input_tokens)
            tokens["output_tokens"] = max(tokens.get("output_tokens", 0), written)
        stated_usd = content.usage.get("cost") or self.headers.get("x-litellm-response-cost")
        return Usage(tokens, content.model, _dollars(stated_usd), content.service_tier)

    def _events(self, hidden: bytes) -> Iterator[Any]:
        documents = [self.body]
        if self.is_stream:
            lines = (self.body + hidden).splitlines()
            documents = [line[5:] for line in lines if line.startswith(b"data:")]
        for document in documents:
            with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                value = msgspec.json.decode(document)
                yield from value if isinstance(value, list) else [value]


Fetch = Callable[[ModelRequest], Awaitable[Reply]]
"""Gives the reply to a request as soon as it has begun."""


@dataclass
class Call:
    """One call of a run."""

    request: str
    """The request's digest."""
    model: str
    began: float = field(default_factory=time.monotonic)
    seconds: float = 0
    status: int = 0
    outcome: Outcome | None = None
    """None while the call is under way."""
    cost_usd: float = 0
    """The price of its reply, whoever paid for that."""


def _stated_tokens(protocol: Protocol, usage: Json) -> Tokens:
    from genai_prices.data_snapshot import get_snapshot

    provider, flavour = protocol.extractor
    reader = get_snapshot().find_provider(None, provider, None)
    try:
        _, counts = reader.extract_usage({protocol.usage_field: usage}, api_flavor=flavour)
    except ValueError:
        return {}
    return {name: count for name, count in vars(counts).items() if count}


def _dollars(value: Any) -> float | None:
    """A cost that a server states. One of 0 says only that the server knows no price."""
    try:
        usd = float(value)
    except (TypeError, ValueError):
        return None
    return usd if 0 < usd < 1e6 else None
