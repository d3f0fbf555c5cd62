"""The pages that list, show and cancel campaigns."""

from fastapi import APIRouter, Request, Response

from terret.model import AgentName
from terret_proposer.api.auth import CanCancelCampaign, CanListAgents, CanRead
from terret_proposer.api.schemas import Count
from terret_proposer.application import ProposerService
from terret_proposer.queries import campaigns
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page, redirect

PAGE_SIZE = 20


def router(service: ProposerService) -> APIRouter:
    """The routes of the campaigns' pages."""
    routes = staff_pages()

    @routes.get("/")
    async def home(request: Request, caller: CanListAgents) -> Response:
        names = [name for name in await campaigns.agent_names(service) if caller.covers(name)]
        if len(names) == 1:
            return redirect(f"/proposer/agents/{names[0]}/campaigns/latest")
        latest = []
        for name in names:
            latest += await campaigns.summaries(service, name, limit=1)
        return page(request, "campaigns.html", agent=None, campaigns=latest, more=False)

    @routes.get("/agents/{agent}")
    async def list_campaigns(
        request: Request, agent: AgentName, _: CanRead, before: Count | None = None
    ) -> Response:
        found = await campaigns.summaries(service, agent, PAGE_SIZE + 1, before)
        return page(
            request, "campaigns.html", agent=agent, campaigns=found[:PAGE_SIZE], more=len(found) > PAGE_SIZE
        )

    @routes.get("/agents/{agent}/campaigns/{id}")
    async def show_campaign(request: Request, agent: AgentName, id: str, _: CanRead) -> Response:
        report = await campaigns.report(service, agent, id)
        campaign = await service.load_campaign(agent, report.id)
        return page(request, "campaign.html", report=report, cancelled_by=campaign.cancelled_by)

    @routes.post("/agents/{agent}/campaigns/{id}/cancel")
    async def cancel_campaign(agent: AgentName, id: str, caller: CanCancelCampaign) -> Response:
        await service.cancel_campaign(agent, id, caller.actor)
        return redirect(f"/proposer/agents/{agent}/campaigns/{id}")

    return routes
