"""The page of a dev run."""

from fastapi import APIRouter, Request, Response

from terret.model import AgentName
from terret_proposer.api.auth import CanRead
from terret_proposer.application import ProposerService
from terret_proposer.queries import runs
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page


def router(service: ProposerService) -> APIRouter:
    """The route of a dev run's page."""
    routes = staff_pages()

    @routes.get("/agents/{agent}/run")
    async def show_run(
        request: Request, agent: AgentName, id: str, _: CanRead, campaign: str | None = None
    ) -> Response:
        run = await runs.run_detail(service, agent, id, campaign)
        return page(request, "run.html", agent=agent, run=run)

    return routes
