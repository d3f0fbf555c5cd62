"""A user trades the link from their agent for a short session, in a cookie."""

from typing import Annotated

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


async def _visitor(request: Request) -> User:
    subject = await check_cookie(request, VISIT)
    if subject is None:
        raise Unauthenticated(EXPIRED)
    return user_of(subject)


Visitor = Annotated[User, Depends(_visitor)]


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
        response = redirect(OWN_PAGE)
        site.set_cookie(request, response, VISIT, site.tickets.issue(VISIT, subject, VISIT_S))
        return response

    return routes
