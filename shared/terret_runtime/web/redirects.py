"""Sends a request for the proposer on to its own host, where it cannot act in a reviewer's session."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from terret_runtime.settings import Settings


def router(service: str, settings: Settings) -> APIRouter:
    """A redirect for the proposer's paths, if its public URL differs from this service's."""
    routes = APIRouter(include_in_schema=False)
    origin = settings.public_urls.get("proposer")
    if origin is None or origin == settings.public_urls.get(service):
        return routes

    @routes.api_route("/proposer/{path:path}", methods=["GET", "POST", "PUT"])
    async def redirect(request: Request) -> Response:
        target = f"{origin.rstrip('/')}{request.scope['raw_path'].decode()}?{request.url.query}"
        return RedirectResponse(target.removesuffix("?"), 307)

    return routes
