"""The access log: a line for each request, with its caller, route, agent and outcome.

A route is named by its template, since a path or a query may hold a user's id.
"""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from terret.model import is_agent_name
from terret_runtime.principals import Principal
from terret_runtime.web.recorder import ResponseRecorder

logger = logging.getLogger("terret.access")

UNLOGGED_ROUTES = ("/healthz", "/readyz", "/static/{name}")
REFUSALS = {
    HTTPStatus.UNAUTHORIZED: "unauthenticated",
    HTTPStatus.FORBIDDEN: "forbidden",
    HTTPStatus.TOO_MANY_REQUESTS: "throttled",
}


class AccessLogMiddleware:
    """Logs each request to the API or the pages once it has ended."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        # A route's own `path` lacks the prefixes under which it was included.
        self._templates = {id(route.original_route): route.path for route in iter_route_contexts(routes)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not logger.isEnabledFor(logging.INFO):
            return await self._app(scope, receive, send)
        response = ResponseRecorder(send)
        try:
            await self._app(scope, receive, response)
        finally:
            _log(scope, self._templates, response.status, response.seconds)


def _log(scope: Scope, templates: Mapping[int, str | None], status: int, seconds: float) -> None:
    route, agent = _route_and_agent(scope, templates)
    if route and route.endswith(UNLOGGED_ROUTES):
        return
    caller: Principal | None = scope.get("caller")
    fields = {
        "caller": caller.name if caller else None,
        "credential": caller.credential if caller else None,
        "method": scope["method"],
        "route": route,
        "agent": scope.get("agents") or (agent if agent and is_agent_name(agent) else None),
        "status": status,
        "outcome": _outcome(scope.get("failure", status)),
        "ms": round(seconds * 1000, 1),
    }
    if "trace_id" in scope:
        fields["trace_id"] = scope["trace_id"]
    logger.info("%s %s %s", scope["method"], route, status, extra={"fields": fields})


def _route_and_agent(scope: Scope, templates: Mapping[int, str | None]) -> tuple[str | None, str | None]:
    """The template and its `{agent}`. A request that was refused before routing is matched here."""
    if "route" in scope:
        return templates.get(id(scope["route"])), scope["path_params"].get("agent")
    for route in iter_route_contexts(scope["app"].routes):
        match, found = route.matches(scope)
        if match == Match.FULL:
            return route.path, found["path_params"].get("agent")
    return None, None


def _outcome(status: HTTPStatus) -> str:
    if status < HTTPStatus.BAD_REQUEST:
        return "ok"
    return REFUSALS.get(status, "refused" if status < HTTPStatus.INTERNAL_SERVER_ERROR else "failed")
