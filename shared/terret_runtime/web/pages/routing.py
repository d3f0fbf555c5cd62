"""What a request passes before it reaches a page."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode, urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from terret.errors import Forbidden, Invalid, Unauthenticated
from terret_runtime.web.pages.site import HEADERS, Pages
from terret_runtime.web.pages.tickets import SESSION
from terret_runtime.web.principals import Principal, Token

VOUCHED = "~"
"""Begins a session's subject where a provider named the caller. Otherwise the subject names a token."""


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            request.scope["page"] = True
            if request.method != "GET" and not _is_from_our_page(request):
                raise Forbidden("This form was sent from another site, so nothing was done.")
            if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                raise Invalid("A URL cannot hold a NUL character.")
            # A form sends its empty fields too, and they mean "any".
            filled = [(name, value) for name, value in request.query_params.multi_items() if value]
            request.scope["query_string"] = urlencode(filled).encode()
            response = await handle(Request(request.scope, request.receive))
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def open_pages() -> APIRouter:
    return APIRouter(route_class=PageRoute, include_in_schema=False)


def staff_pages() -> APIRouter:
    """Its routes need a session, and state their roles with the same dependencies as the API's."""
    return APIRouter(route_class=PageRoute, include_in_schema=False, dependencies=[Depends(_signed_in)])


async def admit(request: Request, purpose: str) -> str | None:
    """The subject of the request's cookie. A form must also bear the token that its page was given."""
    site, request.scope["purpose"] = Pages.of(request), purpose
    if (subject := site.tickets.subject(purpose, ticket := site.cookie(request, purpose))) is None:
        return None
    request.scope["csrf"] = site.tickets.sign("form", ticket)
    if request.method != "GET":
        sent = (await request.form()).get("csrf")
        if not isinstance(sent, str) or not site.tickets.verify("form", ticket, sent):
            raise Forbidden("This form is out of date, so nothing was done. Load its page again.")
    return subject


def subject_of(caller: Principal) -> str:
    if isinstance(caller, Token):
        return caller.sha256
    return VOUCHED + urlsafe_b64encode(caller.model_dump_json().encode()).decode().rstrip("=")


def caller_of(site: Pages, subject: str | None) -> Principal | None:
    """A token is looked up each time, so revoking it ends its sessions."""
    if subject is None:
        return None
    if subject.startswith(VOUCHED):
        return Principal.model_validate_json(urlsafe_b64decode(f"{subject[1:]}==")) if site.provider else None
    by_id = {token.id: token.sha256 for token in site.settings.tokens}  # a link names its tokens briefly
    return site.authenticator.holder(by_id.get(subject, subject))


async def _signed_in(request: Request) -> None:
    site = Pages.of(request)
    if (caller := caller_of(site, await admit(request, SESSION))) is None:
        raise Unauthenticated("Sign in first.")
    request.scope["caller"] = caller
    site.authenticator.admit(caller)


def _is_from_our_page(request: Request) -> bool:
    """Browsers say where a request comes from. Whatever says nothing is no browser, and has no cookies."""
    if source := request.headers.get("sec-fetch-site"):
        return source == "same-origin"
    ours = urlsplit(Pages.of(request).address(request))
    return request.headers.get("origin") in (None, f"{ours.scheme}://{ours.netloc}")
