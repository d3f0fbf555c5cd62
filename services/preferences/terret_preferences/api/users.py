"""Exporting and erasing a user, and the link to their own page."""

from fastapi import APIRouter, Request

from terret.api.preferences import PageLink, UserExport
from terret_preferences.api.auth import CanActForUsers
from terret_preferences.api.routing import USER_PATH, AgentName, EncodedRoute, UserId
from terret_preferences.application import PreferenceService
from terret_preferences.links import issue_link
from terret_runtime.web.pages.site import Pages


def router(service: PreferenceService) -> APIRouter:
    """The routes for a user as a whole."""
    routes = APIRouter(prefix=USER_PATH, tags=["preferences"], route_class=EncodedRoute)

    @routes.get("")
    async def export(_: CanActForUsers, agent: AgentName, user: UserId) -> UserExport:
        """All that is kept of the user."""
        return await service.queries.export(service.user(agent, user))

    @routes.delete("", status_code=204)
    async def erase(_: CanActForUsers, agent: AgentName, user: UserId) -> None:
        """Erase the user, and answer when it is done."""
        await service.erase(service.user(agent, user))

    @routes.post("/link")
    async def link(request: Request, _: CanActForUsers, agent: AgentName, user: UserId) -> PageLink:
        """A link to the user's own page. Whoever opens it can correct and erase, so give it to them alone."""
        site = Pages.of(request)
        return issue_link(site, site.address(request), service.user(agent, user))

    return routes
