"""Routers for pages, and the checks that a request passes before it reaches one."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode, urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from terret.errors import Forbidden, Unauthenticated
from terret_runtime.web.limits import refuse_nul
from terret_runtime.web.pages.sessions import check_cookie, session_principal
from terret_runtime.web.pages.site import HEADERS, Pages
from terret_runtime.web.pages.tickets import SESSION


class PageRoute(APIRoute):
    """A route that refuses forms from other sites, and sets the security headers."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            request.scope["page"] = True
            if request.method != "GET" and not _is_from_our_page(request):
                raise Forbidden("This form was sent from another site, so nothing was done.")
            refuse_nul(request.scope)
            # A form sends its empty fields too, and they mean "any".
            filled = [(name, value) for name, value in request.query_params.multi_items() if value]
            request.scope["query_string"] = urlencode(filled).encode()
            response = await handle(Request(request.scope, request.receive))
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def open_pages() -> APIRouter:
    """A router whose pages need no session."""
    return APIRouter(route_class=PageRoute, include_in_schema=False)


def staff_pages() -> APIRouter:
    """A router whose pages need a session. They state permissions as the API's routes do."""
    return APIRouter(route_class=PageRoute, include_in_schema=False, dependencies=[Depends(_signed_in)])


async def _signed_in(request: Request) -> None:
    pages = Pages.of(request)
    principal = session_principal(pages, await check_cookie(request, SESSION))
    if principal is None:
        raise Unauthenticated("Sign in first.")
    request.scope["caller"] = principal
    pages.authenticator.limit_rate(principal)


def _is_from_our_page(request: Request) -> bool:
    """Browsers say where a request comes from. Whatever says nothing is no browser, and has no cookies."""
    if source := request.headers.get("sec-fetch-site"):
        return source == "same-origin"
    ours = urlsplit(Pages.of(request).address(request))
    return request.headers.get("origin") in (None, f"{ours.scheme}://{ours.netloc}")
