"""Routes that start, follow and cancel campaigns."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse

from terret.api.proposer import CampaignReport, CampaignRequest, CampaignSummary, Preflight
from terret.model import AgentName
from terret_proposer.api.auth import CanCancelCampaign, CanRead, CanStartCampaign
from terret_proposer.api.schemas import Count, Limit
from terret_proposer.application import ProposerService
from terret_proposer.queries import campaigns

CANCEL_WAIT_S = 30

WaitSeconds = Annotated[float, Query(ge=0, le=60)]
Folder = Annotated[str, Query(pattern=r"^([^\x00-\x1f]+/)?$")]


def router(service: ProposerService) -> APIRouter:
    """The routes of an agent's campaigns."""
    routes = APIRouter(prefix="/v1/agents/{agent}", tags=["campaigns"])

    @routes.post("/preflight")
    async def preflight(
        agent: AgentName, _: CanStartCampaign, body: CampaignRequest | None = None
    ) -> Preflight:
        """Answer as starting a campaign would, and spend nothing."""
        return await service.preflight(agent, body or CampaignRequest())

    @routes.post("/campaigns", status_code=201)
    async def start_campaign(
        agent: AgentName, caller: CanStartCampaign, body: CampaignRequest | None = None
    ) -> CampaignReport:
        """Start a campaign. The caller counts as an author of its proposals. An agent has one at a time."""
        id = await service.start_campaign(agent, body or CampaignRequest(), caller.actor)
        return await campaigns.report(service, agent, id)

    @routes.get("/campaigns")
    async def list_campaigns(
        agent: AgentName, _: CanRead, limit: Limit = 20, before: Count | None = None
    ) -> list[CampaignSummary]:
        """The agent's campaigns, the newest first. `before` is a campaign's number."""
        return await campaigns.summaries(service, agent, limit, before)

    @routes.get("/campaigns/{id}")
    async def get_campaign(agent: AgentName, id: str, _: CanRead, wait: WaitSeconds = 0) -> CampaignReport:
        """One campaign, or the `latest`. With `wait`, answer when it ends or after that many seconds."""
        return await campaigns.report(service, agent, id, wait)

    @routes.post("/campaigns/{id}/cancel")
    async def cancel_campaign(agent: AgentName, id: str, caller: CanCancelCampaign) -> CampaignReport:
        """Stop paying for runs. A proposal that is with the gate is still judged."""
        await service.cancel_campaign(agent, id, caller.actor)
        return await campaigns.report(service, agent, id, CANCEL_WAIT_S)

    @routes.get("/campaigns/{id}/patch", response_class=PlainTextResponse)
    async def get_patch(
        agent: AgentName, id: str, _: CanRead, proposal: str | None = None, prefix: Folder = ""
    ) -> str:
        """What the gate accepted, or one proposal, for `git apply`. `prefix` is the harness's folder."""
        return await campaigns.patch(service, agent, id, proposal, prefix)

    return routes
