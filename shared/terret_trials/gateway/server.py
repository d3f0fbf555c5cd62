"""The server on loopback, and the slots whose keys tell it which run a call belongs to."""

import asyncio
import logging
import re
import secrets
import socket
from collections.abc import Iterable
from functools import partial
from typing import Self

import msgspec
from aiohttp import web

from terret_trials.gateway.calls import ModelRequest, Reply
from terret_trials.gateway.forwarding import CONNECTION_HEADERS, Forwarder
from terret_trials.gateway.meter import Meter
from terret_trials.gateway.protocols import Json, is_free, protocol_for
from terret_trials.gateway.upstreams import Upstream

KEY_PREFIX = "sk-terret-"
KEY = re.compile(f"{KEY_PREFIX}[0-9a-f]{{32}}")
KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
MAX_REQUEST_BYTES = 64 * 2**20
BACKLOG = 1_024
BYPASS = "To let runs reach the provider themselves, with the real key, set `gateway = false`"

# aiohttp would log the bytes of a request that it cannot parse, which may be a held-out case.
_silent = logging.getLogger("terret.gateway.server")
_silent.disabled = True


class Slot:
    """Keys for a process that makes one run at a time. Its calls go to whichever `meter` it is given."""

    def __init__(self, gateway: "Gateway", upstreams: Iterable[Upstream]) -> None:
        self._gateway = gateway
        self.keys = {f"{KEY_PREFIX}{secrets.token_hex(16)}": upstream for upstream in upstreams}
        self.meter: Meter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point the providers' clients at the gateway."""
        variables = {}
        for key, upstream in self.keys.items():
            variables[upstream.key_variable] = key
            variables |= dict.fromkeys(upstream.address_variables, self._gateway.url_for(upstream))
        return variables

    def close(self) -> None:
        """Make the keys worthless."""
        for key in self.keys:
            self._gateway.slots.pop(key, None)


class Gateway:
    """Takes the model calls of any number of runs. It starts to listen when its first slot is opened."""

    def __init__(self) -> None:
        self.port = 0
        self.slots: dict[str, Slot] = {}
        """By key."""
        self._forwarders: dict[Upstream, Forwarder] = {}
        self._http: web.Server | None = None
        self._listener: asyncio.Server | None = None
        self._starting = asyncio.Lock()

    async def open_slot(self, upstreams: Iterable[Upstream]) -> Slot:
        """A new slot, with a key for each upstream."""
        await self.start()
        slot = Slot(self, upstreams)
        self.slots |= dict.fromkeys(slot.keys, slot)
        return slot

    async def start(self) -> None:
        """Listen on a free port, unless it does already."""
        async with self._starting:
            if not self._listener:
                await asyncio.to_thread(_load_prices)
                own = socket.create_server(("127.0.0.1", 0))
                self.port = own.getsockname()[1]
                self._listener = await self.listen_on(own)

    async def listen_on(self, listener: socket.socket) -> asyncio.Server:
        """Take calls from a socket, such as one inside a run's own network. The caller closes the result."""
        self._http = self._http or web.Server(self._handle, access_log=None, logger=_silent)
        return await asyncio.get_running_loop().create_server(self._http, sock=listener, backlog=BACKLOG)

    def url_for(self, upstream: Upstream) -> str:
        """The base URL that stands for an upstream's. It keeps the path, which clients may look at."""
        return f"http://127.0.0.1:{self.port}{upstream.url.removeprefix(upstream.origin)}"

    async def close(self) -> None:
        """Stop listening, and close every connection."""
        if self._listener and self._http:
            self._listener.close()
            self._http.pre_shutdown()
            await self._http.shutdown(0.1)
        for forwarder in self._forwarders.values():
            await forwarder.close()

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        key = _key_in(incoming)
        slot = self.slots.get(key)
        if not slot or not slot.meter:
            cause = "this is not the key of a run under way. Read the key from its usual variable"
            return await _deliver(Reply.error(401, "misconfigured", cause), incoming)
        meter = slot.meter
        waited_before_s = meter.waited_s
        reply = await self._answer(incoming, key, slot.keys[key], meter)
        if reply.has_ended:
            meter.stop_for(reply)
        if not incoming.transport:
            meter.note_hang_up(meter.waited_s - waited_before_s)
        return await _deliver(reply, incoming)

    async def _answer(self, incoming: web.BaseRequest, key: str, upstream: Upstream, meter: Meter) -> Reply:
        protocol = protocol_for(incoming.method, incoming.path)
        if not protocol and not is_free(incoming.method, incoming.path):
            return _unmetered(incoming)
        try:
            body = await incoming.clone(client_max_size=MAX_REQUEST_BYTES).read()
            fields = msgspec.json.decode(body, type=Json) if protocol else {}
        except web.HTTPRequestEntityTooLarge:
            return Reply.error(413, "refused", f"a request may have {MAX_REQUEST_BYTES // 2**20} MiB at most")
        except (ValueError, RecursionError):
            return Reply.error(400, "refused", "the request is not a JSON object")
        if fields.get("background"):
            return Reply.error(400, "misconfigured", f"a call in the background cannot be metered. {BYPASS}")
        headers = {
            name: value.replace(key, upstream.key) if name.lower() in KEY_HEADERS else value
            for name, value in incoming.headers.items()
            if name.lower() not in CONNECTION_HEADERS
        }
        path = incoming.rel_url.raw_path_qs
        path = re.sub(f"(?<=[?&]key=){key}", lambda _: upstream.key, path)
        request = ModelRequest(upstream, protocol, incoming.method, path, headers, body, fields)
        if upstream not in self._forwarders:
            self._forwarders[upstream] = Forwarder(upstream)
        return await meter.answer(request, partial(self._forwarders[upstream].send, payer=meter))


def _key_in(incoming: web.BaseRequest) -> str:
    places = [incoming.headers.get(name, "") for name in KEY_HEADERS]
    found = KEY.search(" ".join([*places, incoming.query_string]))
    return found[0] if found else ""


def _unmetered(incoming: web.BaseRequest) -> Reply:
    """The reply on a route that is not passed on. Clients probe some, and do without them."""
    paid = re.search(
        r"/(audio|images|videos|files|uploads|batches|threads|vector_stores|realtime)\b", incoming.path
    )
    if paid:
        cause = f"it calls the provider's {paid[1]} API, which the gateway cannot meter. {BYPASS}"
        return Reply.error(400, "misconfigured", cause)
    return Reply.error(404, "refused", f"only calls to a model are passed on. {BYPASS}")


async def _deliver(reply: Reply, incoming: web.BaseRequest) -> web.StreamResponse:
    """Write a reply to the agent as it arrives. One that the provider broke off is broken off here too."""
    if reply.has_ended and reply.is_whole:
        return web.Response(status=reply.status, headers=reply.headers, body=reply.body)
    response = web.StreamResponse(status=reply.status, headers=reply.headers)
    await response.prepare(incoming)
    async for chunk in reply.follow():
        await response.write(chunk)
    if not reply.is_whole and incoming.transport:
        incoming.transport.close()
    return response


def _load_prices() -> None:
    """The list takes a fifth of a second to import, which no call should wait for."""
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()
