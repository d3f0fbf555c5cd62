"""Calling a runner or a scorer over HTTP."""

import os
import re
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from terret.errors import Unavailable
from terret_trials.runners.errors import Crashed, Unusable
from terret_trials.runners.invokers import OUTAGE, TOO_LONG, Invoker, Request
from terret_trials.sandbox.process import MAX_ANSWER_BYTES

if TYPE_CHECKING:
    import ssl

    import httpx


# 520 to 530 are what Cloudflare answers for a server that is down, and 529 is Anthropic's "overloaded".
OUTAGE_STATUSES = (408, 429, 502, 503, 504, *range(520, 531))
FAULT_STATUSES = (401, 402, 403, 404, 405, 407, 415, 501)
CACHE_HEADERS = ("cache-status", "x-cache", "x-cache-status", "cf-cache-status")


class UrlInvoker(Invoker):
    """Posts each request to the program's URL."""

    client: "httpx.AsyncClient | None" = None

    async def prepare(self) -> None:
        import httpx

        headers = {name: self._filled(value) for name, value in self.program.headers.items()}
        # Well under any server's own limit, or its closing an idle connection would look like a crash.
        limits = httpx.Limits(keepalive_expiry=1)
        self.client = httpx.AsyncClient(
            headers={"content-type": "application/json", "cache-control": "no-cache, no-store"} | headers,
            timeout=httpx.Timeout(None, connect=min(10, self.program.timeout_s / 2)),
            limits=limits,
            verify=_ssl_context(),
        )

    async def call(self, request: Request) -> bytes:
        import httpx

        assert self.client
        url = str(self.program.url)
        body = bytearray()
        self.client.cookies.clear()  # or the server would take this run for the last one's sequel
        try:
            async with self.client.stream("POST", url, content=msgspec.json.encode(request)) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        raise Crashed(TOO_LONG)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise Unavailable(f"Nothing answers at {url} ({type(error).__name__}).") from None
        except (httpx.InvalidURL, httpx.LocalProtocolError):
            raise Unusable("its URL or one of its headers is not valid") from None
        except httpx.HTTPError as error:
            raise Crashed(f"The connection failed: {type(error).__name__}.") from None
        status = response.status_code
        text = body[:2000].decode(errors="replace")
        self.cached = _is_from_cache(response.headers)
        if status in OUTAGE_STATUSES:
            return OUTAGE
        if response.is_redirect or status in FAULT_STATUSES:
            raise Unusable(f"it answers {status} {httpx.codes.get_reason_phrase(status)}", text)
        if response.is_error:
            raise Crashed(f"The server answered {status}.\n{text}")
        return bytes(body)

    async def close(self) -> None:
        await super().close()
        if self.client:
            await self.client.aclose()

    def _filled(self, header: str) -> str:
        def value(name: re.Match[str]) -> str:
            if name[1] not in self.program.env or name[1] not in os.environ:
                raise Unusable(f"a header needs {name[1]}, which must be listed in `env` and set")
            return os.environ[name[1]]

        return re.sub(r"\$\{(\w+)\}", value, header)


def _is_from_cache(headers: "httpx.Headers") -> bool:
    """A cache gives a fresh answer an `Age` of 0, or none."""
    statuses = " ".join(headers.get(name, "") for name in CACHE_HEADERS).lower()
    return headers.get("age", "0") != "0" or "hit" in re.split("[^a-z]", statuses)


@cache
def _ssl_context() -> "ssl.SSLContext":
    import httpx

    return httpx.create_ssl_context()
