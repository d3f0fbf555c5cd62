"""The page for staff, which shows nothing of any user."""

from fastapi import APIRouter, Request, Response

from terret_preferences.links import LINK_S
from terret_runtime.web.auth import Anyone
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page


def router() -> APIRouter:
    """The service's home page."""
    routes = staff_pages()

    @routes.get("/")
    async def home(request: Request, _: Anyone) -> Response:
        return page(request, "home.html", minutes=LINK_S // 60)

    return routes
