"""The ways to call the user's code. Each takes a request, and gives the JSON that came back."""

import asyncio
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from terret.errors import Unavailable
from terret_trials.config import Program
from terret_trials.runners.snapshot import Runner
from terret_trials.sandbox.folders import remove
from terret_trials.sandbox.landlock import Boundary
from terret_trials.sandbox.paths import SandboxPaths
from terret_trials.sandbox.process import MAX_ANSWER_BYTES

if TYPE_CHECKING:
    import ssl

    import httpx

Request = dict[str, Any]

TOO_LONG = f"The answer is longer than {MAX_ANSWER_BYTES // 2**20} MiB."
OUTAGE = b'{"provider_failure": true}'
# 520 to 530 are what Cloudflare answers for a server that is down, and 529 is Anthropic's "overloaded".
OUTAGE_STATUSES = (408, 429, 502, 503, 504, *range(520, 531))
FAULT_STATUSES = (401, 402, 403, 404, 405, 407, 415, 501)
CACHE_HEADERS = ("cache-status", "x-cache", "x-cache-status", "cf-cache-status")


class Crashed(Exception):
    """The code ran and failed. `killed` says that a signal ended it, which may have come from outside."""

    def __init__(self, words: str, killed: bool = False) -> None:
        super().__init__(words)
        self.killed = killed


class Raised(Crashed):
    """The code failed, and its caller is still sound."""


class Unusable(Exception):
    """The code cannot start, or gave no usable answer. Only `detail` may quote a case."""

    def __init__(self, cause: str, detail: str = "") -> None:
        self.cause, self.detail = cause, detail


@dataclass
class Libraries:
    """The installed libraries that sessions import, which templates then import for them."""

    wanted: list[str] = field(default_factory=list)
    given_up: bool = False
    """Whether importing them has spoiled a template."""
    _first_importers: dict[str, str | None] = field(default_factory=dict)

    def note(self, names: list[str], version: str | None) -> None:
        """`version` is given where it has code of its own. It cannot alone choose what others import."""
        known = set(self.wanted)
        for name in dict.fromkeys(names):
            first = self._first_importers.setdefault(name, version)
            if name not in known and (version is None or version != first):
                self.wanted.append(name)


@dataclass
class Installed:
    """What all the callers of one program share."""

    program: Program
    runner: Runner
    site: SandboxPaths
    boundary: Boundary
    scratch: Path
    keeps_state: bool
    """Whether calls for one version may share a process, as they may where a rerun gives the same answer."""
    has_answered: bool = False
    unforkable: bool = False
    """Whether importing the user's module leaves something that forks would share."""
    libraries: Libraries = field(default_factory=Libraries)

    @cached_property
    def links(self) -> dict[Path, Path]:
        """What stays in the project's folder, by where a run expects it beside its code."""
        declared = (*self.program.reads, *self.program.writes, *self.program.sockets)
        if missing := next((name for name in declared if not self.site.path(name).exists()), None):
            raise Unusable(f"it declares the path {missing}, which does not exist")
        paths = [Path(os.path.normpath(p)) for p in (*self.site.environments, *map(self.site.path, declared))]
        project = self.site.project
        return {path.relative_to(project): path for path in paths if project and project in path.parents}


class Invoker(ABC):
    """Makes one call at a time, and has a private folder for the files of each."""

    protection = "remote"
    complaints = ""
    """The end of what the last call wrote on standard error."""
    cached = False
    """Whether an HTTP cache gave the last answer."""

    def __init__(self, installed: Installed) -> None:
        self.installed, self.program = installed, installed.program
        self.folder = Path(tempfile.mkdtemp(dir=installed.scratch, prefix=""))
        self.artifacts = str(self.folder / "artifacts")
        Path(self.artifacts).mkdir()

    @property
    def alive(self) -> bool:
        return True

    async def prepare(self) -> None:  # noqa: B027  (most have nothing to prepare)
        """Do, once, what should not count against a call's time."""

    @abstractmethod
    async def call(self, request: Request) -> bytes: ...

    async def close(self) -> None:
        await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)

    async def tidy(self) -> bool:
        """Clear away a call's files, and say whether the next can follow."""
        if os.listdir(self.artifacts):  # noqa: PTH208
            await asyncio.to_thread(_empty, Path(self.artifacts))
        return True

    async def renew(self) -> bool:
        """Forget all that was kept for one version, and say whether another can follow."""
        return True


class UrlCaller(Invoker):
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
            verify=_trust(),
        )

    async def call(self, request: Request) -> bytes:
        import httpx

        assert self.client
        url, body = str(self.program.url), bytearray()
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
        status, text = response.status_code, body[:2000].decode(errors="replace")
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
def _trust() -> "ssl.SSLContext":
    import httpx

    return httpx.create_ssl_context()


def _empty(folder: Path) -> None:
    """The folder itself stays, since a boundary is tied to it."""
    for path in folder.iterdir():
        remove(path)
