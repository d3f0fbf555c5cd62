"""Keeps a request whose client has given up from taking effect later."""

import asyncio

import anyio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from terret.errors import Unavailable
from terret_runtime.database import before_writing


class AbandonedRequestMiddleware:
    """Stops a request at its first write if the client has disconnected, as while it waited for a lock."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self._app(scope, receive, send)
        client = _Client(receive)
        token = before_writing.set(client.check_connected)
        try:
            await self._app(scope, client.receive, send)
        finally:
            before_writing.reset(token)


class _Client:
    """A request's messages, with a look ahead for the one that says that the client has gone."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._unread: Message | None = None
        self._request_task = asyncio.current_task()

    async def receive(self) -> Message:
        message = self._unread or await self._receive()
        self._unread = None
        return message

    async def check_connected(self) -> None:
        # A task that the request started works for others too, and a request that has begun is finished.
        if asyncio.current_task() is not self._request_task:
            return
        self._request_task = None
        with anyio.CancelScope() as without_waiting:
            without_waiting.cancel()
            self._unread = await self._receive()
        if self._unread and self._unread["type"] == "http.disconnect":
            raise Unavailable("The client gave up, so nothing was done.")
