"""The paths of a user's routes, in which the user's id may hold any character."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Path
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from terret.feedback import MAX_NAME
from terret.model import AGENT_PATTERN

AGENT_PATH = "/v1/agents/{agent}"
USER_PATH = AGENT_PATH + "/users/{user}"

AgentName = Annotated[str, Path(pattern=AGENT_PATTERN)]
UserId = Annotated[str, Path(max_length=MAX_NAME, description="Percent-encoded, `/` included.")]


class EncodedRoute(APIRoute):
    """Splits the path before it decodes it, so that `%2F` stays inside a user's id."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Match the path as it was sent, and then decode its parameters."""
        raw = scope.get("raw_path") or b""
        if b"%" not in raw:
            return super().matches(scope)
        match, found = super().matches({**scope, "path": raw.decode("latin-1")})
        if match != Match.NONE:
            found["path_params"] = {name: unquote(part) for name, part in found["path_params"].items()}
        return match, found
