"""The page for staff, which shows counts and nothing of any one user."""

from fastapi import APIRouter, Request, Response

from terret_preferences.application import PreferenceService
from terret_preferences.domain.aspects import ASPECTS
from terret_preferences.domain.sharing import MIN_USERS
from terret_preferences.links import LINK_S
from terret_preferences.queries.replies import REASONS, REFUSALS
from terret_runtime.web.auth import Anyone
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page


def router(service: PreferenceService) -> APIRouter:
    """The service's home page."""
    routes = staff_pages()

    @routes.get("/")
    async def home(request: Request, caller: Anyone) -> Response:
        return page(
            request,
            "home.html",
            overviews=await service.queries.overviews(caller.agents),
            aspects=ASPECTS,
            reasons=REASONS,
            refusals=REFUSALS,
            min_users=MIN_USERS,
            minutes=LINK_S // 60,
        )

    return routes
