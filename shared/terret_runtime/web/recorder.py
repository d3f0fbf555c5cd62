"""What a middleware notes of a response on its way out."""

import time

from starlette.types import Message, Send


class ResponseRecorder:
    """Stands in for an ASGI `send`, and keeps the response's status and the time that it has taken."""

    def __init__(self, send: Send) -> None:
        self.status = 500
        """A request that ends with no response has failed."""
        self._send = send
        self._began = time.perf_counter()

    @property
    def seconds(self) -> float:
        """The time since the request came."""
        return time.perf_counter() - self._began

    async def __call__(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        await self._send(message)
