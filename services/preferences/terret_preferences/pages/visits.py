"""A user trades the link from their agent for a short session, in a cookie.

Each visit has a cookie of its own, which its pages' addresses name. So two tabs never act for each other.
"""

import secrets
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Form, Request, Response

from terret.errors import Unauthenticated
from terret_preferences.identity import User
from terret_preferences.links import LINK, user_of
from terret_runtime.web.pages.routing import open_pages
from terret_runtime.web.pages.sessions import check_cookie
from terret_runtime.web.pages.site import Pages, page, redirect

VISIT = "visit"
"""The purpose of a session's ticket."""
VISIT_S = 30 * 60
MAX_LINK_CHARS = 2_000
EXPIRED = "This link has expired. Ask the agent for a new one."
OWN_PAGE = "/preferences/me"


class Visit(NamedTuple):
    """One opening of a user's link."""

    id: str
    user: User


async def _visit(request: Request, visit: str = "") -> Visit:
    subject = await check_cookie(request, _purpose(visit))
    if subject is None:
        raise Unauthenticated(EXPIRED)
    return Visit(visit, user_of(subject))


Visiting = Annotated[Visit, Depends(_visit)]


def _purpose(visit: str) -> str:
    return f"{VISIT}_{visit}"


def router() -> APIRouter:
    """The page that a link opens, and the form that it sends."""
    routes = open_pages()

    @routes.get("/open")
    async def opening(request: Request) -> Response:
        return page(request, "open.html")

    @routes.post("/open")
    async def enter(request: Request, link: Annotated[str, Form(max_length=MAX_LINK_CHARS)] = "") -> Response:
        request.scope["purpose"] = VISIT
        site = Pages.of(request)
        subject = site.tickets.subject(LINK, link)
        if subject is None:
            raise Unauthenticated(EXPIRED)
        visit = secrets.token_hex(6)
        ticket = site.tickets.issue(_purpose(visit), subject, VISIT_S)
        response = redirect(f"{OWN_PAGE}?visit={visit}")
        site.set_cookie(request, response, _purpose(visit), ticket, seconds=VISIT_S)
        return response

    return routes
