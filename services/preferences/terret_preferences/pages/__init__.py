"""A user's own page, and the link by which their agent sends them to it."""

from datetime import datetime, timedelta
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Form, Request, Response

from terret.errors import Invalid, Unauthenticated
from terret.feedback import MAX_NAME
from terret.model import Model, now
from terret_preferences.api import USER, AgentName, UserId
from terret_preferences.desk import Desk, Statement
from terret_preferences.profile.state import IN_FORCE
from terret_preferences.reading import ASPECTS, OTHER
from terret_preferences.routing import EncodedRoute
from terret_runtime.web.auth import Agent, Anyone
from terret_runtime.web.pages.routing import open_pages, staff_pages
from terret_runtime.web.pages.sessions import check_cookie
from terret_runtime.web.pages.site import Pages, page, redirect

LINK, LINK_S = "link", 15 * 60
VISIT, VISIT_S = "visit", 30 * 60
EXPIRED = "This link has expired. Ask the agent for a new one."
HOME = "/preferences/me"

Label = Annotated[str, Form(max_length=MAX_NAME)]
Words = Annotated[str, Form(max_length=2_000)]


class Link(Model):
    url: str
    expires_at: datetime


class User(NamedTuple):
    agent: str
    who: str


async def _visitor(request: Request) -> User:
    if (subject := await check_cookie(request, VISIT)) is None:
        raise Unauthenticated(EXPIRED)
    return User(*subject.split("."))


Visitor = Annotated[User, Depends(_visitor)]


def routers(desk: Desk) -> list[APIRouter]:
    staff = staff_pages()

    @staff.get("/")
    async def home(request: Request, _: Anyone) -> Response:
        return page(request, "home.html", minutes=LINK_S // 60)

    return [staff, _linking(desk), _entering(), _own(desk)]


def _linking(desk: Desk) -> APIRouter:
    routes = APIRouter(tags=["preferences"], route_class=EncodedRoute)

    @routes.post(f"{USER}/link")
    async def link(request: Request, _: Agent, agent: AgentName, user: UserId) -> Link:
        """Whoever opens it can see, correct and erase what is known of this user. Give it to them alone."""
        site = Pages.of(request)
        ticket = site.tickets.issue(LINK, f"{agent}.{desk.identity.who(agent, user)}", LINK_S)
        return Link(
            url=f"{site.address(request)}/open#{ticket}", expires_at=now() + timedelta(seconds=LINK_S)
        )

    return routes


def _entering() -> APIRouter:
    routes = open_pages()

    @routes.get("/open")
    async def opening(request: Request) -> Response:
        return page(request, "open.html")

    @routes.post("/open")
    async def enter(request: Request, link: Words = "") -> Response:
        site, response, request.scope["purpose"] = Pages.of(request), redirect(HOME), VISIT
        if (subject := site.tickets.subject(LINK, link)) is None:
            raise Unauthenticated(EXPIRED)
        site.set_cookie(request, response, VISIT, site.tickets.issue(VISIT, subject, VISIT_S))
        return response

    return routes


def _own(desk: Desk) -> APIRouter:
    routes = open_pages()

    @routes.get("/me")
    async def me(request: Request, user: Visitor) -> Response:
        known, (_, words) = await desk.export(user.who), await desk.profiles.get(user.who)
        return page(
            request, "me.html", agent=user.agent, known=known, words=words, aspects=ASPECTS, states=IN_FORCE
        )

    @routes.get("/me/export")
    async def export(user: Visitor) -> Response:
        text = (await desk.export(user.who)).model_dump_json(indent=2)
        headers = {"Content-Disposition": 'attachment; filename="preferences.json"'}
        return Response(text, headers=headers, media_type="application/json")

    @routes.post("/me/preferences/{id}")
    async def correct(
        user: Visitor, id: str, value: Label = "", text: Words = "", task: Label = "", setting: Label = ""
    ) -> Response:
        given = {"value": value} if value else {"aspect": OTHER, "text": text}  # their own words stay words
        change = Statement(**given, task=task or None, setting=setting or None)
        await desk.state(*user, change, id)
        return redirect(f"{HOME}?done=corrected")

    @routes.post("/me/preferences/{id}/remove")
    async def remove(user: Visitor, id: str) -> Response:
        await desk.remove(*user, id)
        return redirect(f"{HOME}?done=removed")

    @routes.post("/me/habits/remove")
    async def forget(user: Visitor, domain: Words) -> Response:
        await desk.skills.forget(*user, domain)
        return redirect(f"{HOME}?done=removed")

    @routes.post("/me/erase")
    async def erase(user: Visitor, sure: Annotated[bool, Form()] = False) -> Response:
        if not sure:
            raise Invalid("Nothing was erased. Tick the box first.")
        await desk.erase(*user)
        return redirect(f"{HOME}?done=erased")

    return routes
