"""The HTTP face of a service: tokens, traces, and errors as RFC 9457 problems."""

import time
from collections.abc import Iterable, Mapping
from http import HTTPStatus

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from opentelemetry.trace import SpanKind
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from terret.errors import PROBLEM, STATUS, Invalid, TerretError, TooLarge, describe
from terret_runtime.metrics import REQUESTS
from terret_runtime.settings import Settings
from terret_runtime.telemetry import span
from terret_runtime.web.auth import Authenticator
from terret_runtime.web.pages import sign_in
from terret_runtime.web.pages.site import Pages

MAX_BODY_BYTES = 2**20
"""A route that takes a harness or a suite states a larger `max_body_size` of its own."""
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def build_app(service: str, routers: Iterable[APIRouter], settings: Settings) -> FastAPI:
    app = _App(
        title=f"Terret {service}",
        version="1",
        openapi_url=f"/{service}/openapi.json",
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        # FastAPI's own spans hold the path, and so a user's id.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for router in [*routers, sign_in.router()]:
        app.include_router(router, prefix=f"/{service}")
    app.state.authenticator = Authenticator(settings)
    app.state.site = Pages(service, settings, app.state.authenticator)
    guarded = ["v1/", "metrics"] + ([] if settings.open_schema else ["openapi.json"])
    app.add_middleware(
        AuthMiddleware, tuple(f"/{service}/{path}" for path in guarded), app.state.authenticator
    )
    for kind in (TerretError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _handle)
    return app


class _App(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        return _word_size_refusals(super().build_middleware_stack())


def _word_size_refusals(app: ASGIApp) -> ASGIApp:
    """Starlette's limit on bodies answers in plain text, from outside every handler, and names no figure."""

    async def worded(scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def replacing(message: Message) -> None:
            nonlocal replaced
            if message.get("status") == 413 and PROBLEM not in Headers(raw=message["headers"]).values():
                replaced, limit = True, scope.get(MAX_BODY_SIZE_SCOPE_KEY, MAX_BODY_BYTES) / 2**20
                await problem(TooLarge(f"This route takes at most {limit:g} MiB."))(scope, receive, send)
            elif not replaced:
                await send(message)

        await app(scope, receive, replacing)

    return worded


class AuthMiddleware:
    """Identifies a caller before their request's body is read, and traces and times the request."""

    def __init__(self, app: ASGIApp, guarded: tuple[str, ...], authenticator: Authenticator) -> None:
        self._app, self._guarded, self._authenticator = app, guarded, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(self._guarded):
            return await self._app(scope, receive, send)
        headers, began, status = Headers(scope=scope), time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        with span("request", headers.get("traceparent"), SpanKind.SERVER) as current:
            try:
                await (await self._admit(scope, headers))(scope, receive, noting_status)
            finally:
                route = f"{scope['method']} {scope['route'].path}" if "route" in scope else "no route"
                current.update_name(route)
                current.set_attribute("http.response.status_code", status)
                REQUESTS.labels(route, status).observe(time.perf_counter() - began)

    async def _admit(self, scope: Scope, headers: Headers) -> ASGIApp:
        try:
            bearer = headers.get("authorization", "").partition(" ")[2]
            scope["caller"] = await self._authenticator.identify(bearer)
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:  # PostgreSQL cannot even compare it
                raise Invalid("A URL cannot hold a NUL character.")
        except TerretError as error:
            return problem(error)
        return self._app


def problem(error: Exception) -> JSONResponse:
    status, detail, headers = _explain(error)
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return JSONResponse(body, status, headers, PROBLEM)


def _explain(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    headers: Mapping[str, str] | None = None
    match error:
        case TerretError():
            status, detail = next(STATUS[kind] for kind in type(error).__mro__ if kind in STATUS), str(error)
            headers = HEADERS.get(status)
        case RequestValidationError():
            status, detail = 422, describe(error.errors())
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
        case _:
            status, detail = 500, "The service failed. Its log has the cause."
    return status, detail.encode(errors="replace").decode(), headers


async def _handle(request: Request, error: Exception) -> Response:
    lost = "text/html" in request.headers.get("accept", "") and not {"route", "caller"} & request.scope.keys()
    if lost or "page" in request.scope:
        return Pages.of(request).failure(request, *_explain(error)[:2])
    return problem(error)
