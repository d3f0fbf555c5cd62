"""The live harness, kept fresh in the background and served from the last good copy in an outage."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, ValidationError, model_validator

from terret import harness
from terret.client.background import BackgroundLoop
from terret.client.connection import Connection
from terret.errors import Unavailable, explain
from terret.files import write_atomically
from terret.model import Model

POLL_S = 1.0


class Version(Model):
    """One version of a harness: its files and their digest."""

    model_config = ConfigDict(extra="ignore")

    digest: str
    files: harness.Files

    @model_validator(mode="after")
    def _check_digest(self) -> Self:
        if harness.digest(self.files) != self.digest:
            raise ValueError("the files do not have this digest")
        return self


class Canary(Version):
    """A version that is served to a share of the users."""

    share: float
    salt: str

    def includes(self, user: str) -> bool:
        """Whether a user is in the share. Every client gives the same answer."""
        drawn = hashlib.sha256(f"{self.salt}:{user}".encode(errors="surrogatepass")).digest()
        return int.from_bytes(drawn[:8]) < self.share * 2**64


class Live(Version):
    """The live version, with the canary if one is running."""

    canary: Canary | None = None

    def version_for(self, user: str | None) -> Version:
        """The version that this user gets."""
        if self.canary and user is not None and self.canary.includes(user):
            return self.canary
        return self


class LiveCache:
    """A copy of the live version, in memory and on disk, that polls the ledger."""

    def __init__(self, connection: Connection, cache: Path | None) -> None:
        self._connection = connection
        self._etag = ""
        installation = hashlib.sha256(connection.address.encode()).hexdigest()[:16]
        folder = cache or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "terret/live")
        expanded = os.path.expanduser(folder)  # noqa: PTH111  (unlike Path's, it never raises)
        self._copy = Path(expanded, f"{connection.agent}-{installation}.json")
        self.polling = BackgroundLoop(self.refresh, POLL_S)
        self.latest: Live | None = None

    def current(self) -> Live:
        """The latest version that is known. Only the first call waits."""
        if self.latest is None:
            try:
                self.latest = self.refresh()
            except Unavailable:
                with suppress(OSError, ValidationError):
                    self.latest = Live.model_validate_json(self._copy.read_bytes())
                if self.latest is None:
                    raise
        self.polling.start()
        return self.latest

    def refresh(self) -> Live:
        """Ask the ledger for the live version."""
        path = f"/ledger/v1/agents/{self._connection.agent}/live"
        headers = {"If-None-Match": self._etag} if self._etag else None
        response = self._connection.request("GET", path, headers)
        if self.latest is None or response.status_code != 304:
            try:
                self.latest = Live.model_validate_json(response.content)
            except ValidationError as error:
                raise Unavailable(f"The ledger's answer is not a harness: {explain(error)}.") from None
            self._etag = response.headers.get("ETag", "")
            self._save_copy(response.content)
        return self.latest

    def _save_copy(self, answer: bytes) -> None:
        with suppress(OSError):  # on a read-only disk, the copy in memory still serves
            self._copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._copy, answer, private=True)
