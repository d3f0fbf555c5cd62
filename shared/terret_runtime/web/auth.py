"""Who is calling, and what their roles allow."""

import logging
import time
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from pydantic import ValidationError

from terret.errors import Forbidden, Throttled, Unauthenticated, explain
from terret_runtime.principals import ROLES, TOKENS, Principal, Role, Token, hash_token
from terret_runtime.settings import Settings

logger = logging.getLogger("terret.auth")


class Authenticator:
    """Finds the principal behind a bearer token, and limits each one's rate of requests."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tokens = {token.sha256: token for token in settings.tokens}
        self._file_stamp: object = None
        self._buckets: dict[str, tuple[float, float]] = {}
        self.provider = None
        if settings.oidc:
            from terret_runtime.web.oidc import Provider  # slow to load, and often not needed

            self.provider = Provider(settings.oidc)

    async def identify(self, bearer: str) -> Principal:
        """The holder of an API token, or of a provider's."""
        principal: Principal | None = self.find_token(hash_token(bearer))
        if principal is None and self.provider and bearer.count(".") == 2:
            principal = await self.provider.identify(bearer)
        if principal is None:
            raise Unauthenticated("This needs a valid token, sent as `Authorization: Bearer TOKEN`.")
        self.limit_rate(principal)
        return principal

    def find_token(self, sha256: str) -> Token | None:
        """The API token with this hash. One in the tokens file is revoked as soon as the file changes."""
        if self._settings.tokens_file:
            self._reload_if_changed(self._settings.tokens_file)
        return self._tokens.get(sha256)

    def limit_rate(self, principal: Principal) -> None:
        """Take one request from the principal's token bucket, which holds two seconds of their rate."""
        rate = self._settings.rate_per_s
        now = time.monotonic()
        left, counted_at = self._buckets.get(principal.name, (2 * rate, now))
        left = min(2 * rate, left + (now - counted_at) * rate)
        if left < 1:
            raise Throttled(f"{principal.name} is past {rate:g} requests a second.")
        self._buckets[principal.name] = (left - 1, now)

    def _reload_if_changed(self, path: Path) -> None:
        try:
            status = path.stat()
            stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
            if stamp != self._file_stamp:
                self._file_stamp = stamp
                self._trust(TOKENS.validate_json(path.read_bytes()))
        except ValidationError as error:
            logger.error("No token in %s is trusted: %s", path, explain(error))
            self._trust([])
        except OSError:
            self._file_stamp = None
            self._trust([])

    def _trust(self, from_file: list[Token]) -> None:
        self._tokens = {token.sha256: token for token in [*self._settings.tokens, *from_file]}


class Requires(HTTPBearer):
    """A route's dependency: gives the caller, if they have any of the roles."""

    def __init__(self, *roles: Role) -> None:
        super().__init__(scheme_name="token")
        self.roles = roles

    async def __call__(self, request: Request) -> Principal:  # type: ignore[override]
        caller: Principal = request.scope["caller"]
        if caller.roles.isdisjoint(self.roles):
            raise Forbidden(f"This needs the role {' or '.join(self.roles)}, which {caller.name} lacks.")
        if "agent" in request.path_params:
            caller.check_agent(request.path_params["agent"])
        return caller


Anyone = Annotated[Principal, Depends(Requires(*ROLES))]
Operator = Annotated[Principal, Depends(Requires("operator"))]
Author = Annotated[Principal, Depends(Requires("author"))]
Reviewer = Annotated[Principal, Depends(Requires("reviewer"))]
Auditor = Annotated[Principal, Depends(Requires("auditor"))]
Inspector = Annotated[Principal, Depends(Requires("inspector"))]
Agent = Annotated[Principal, Depends(Requires("agent"))]
