"""Who is calling, and what their roles allow."""

import logging
import time
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from pydantic import ValidationError

from terret.errors import Forbidden, Throttled, Unauthenticated, explain
from terret_runtime.settings import Settings
from terret_runtime.web.principals import ROLES, TOKENS, Principal, Role, Token, hash_token

logger = logging.getLogger("terret.auth")


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tokens = {token.sha256: token for token in settings.tokens}
        self._file_stamp: object = None
        self._allowance: dict[str, tuple[float, float]] = {}
        self.provider = None
        if settings.oidc:
            from terret_runtime.web.oidc import (
                Provider,  # its libraries are worth loading only where it is used
            )

            self.provider = Provider(settings.oidc)

    async def identify(self, bearer: str) -> Principal:
        caller: Principal | None = self.holder(hash_token(bearer))
        if caller is None and self.provider and bearer.count(".") == 2:
            caller = await self.provider.identify(bearer)
        if caller is None:
            raise Unauthenticated("This needs a valid token, sent as `Authorization: Bearer TOKEN`.")
        self.admit(caller)
        return caller

    def holder(self, sha256: str) -> Token | None:
        """The file is looked at each time, so a token is revoked as soon as the file changes."""
        if (path := self._settings.tokens_file) is None:
            return self._tokens.get(sha256)
        try:
            status = path.stat()
            if (stamp := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._file_stamp:
                self._file_stamp = stamp
                self._trust(TOKENS.validate_json(path.read_bytes()))
        except ValidationError as error:
            logger.error("No token in %s is trusted: %s", path, explain(error))
            self._trust([])
        except OSError:
            self._file_stamp = None
            self._trust([])
        return self._tokens.get(sha256)

    def admit(self, caller: Principal) -> None:
        """A bucket for each caller, which holds two seconds of their rate."""
        rate, now = self._settings.rate_per_s, time.monotonic()
        left, then = self._allowance.get(caller.name, (2 * rate, now))
        if (left := min(2 * rate, left + (now - then) * rate)) < 1:
            raise Throttled(f"{caller.name} is past {rate:g} requests a second.")
        self._allowance[caller.name] = (left - 1, now)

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
