"""The proposer's HTTP API."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import PlainTextResponse

from terret.api.proposer import (
    CampaignReport,
    CampaignRequest,
    CampaignSummary,
    Preflight,
    RunDetail,
    RunList,
    WeaknessReport,
)
from terret.model import AgentName
from terret_proposer import queries
from terret_proposer.proposer import Proposer
from terret_runtime.web.auth import Author, Operator, Requires
from terret_runtime.web.principals import Principal
from terret_trials.proposer_project import ProposerProject
from terret_trials.runs import Setup

MAX_PROJECT_BYTES = 256 * 2**20
CANCEL_WAIT_S = 30

Reader = Annotated[Principal, Depends(Requires("author", "reviewer", "auditor", "operator"))]
Steward = Annotated[Principal, Depends(Requires("author", "operator"))]
Limit = Annotated[int, Query(ge=1, le=1_000)]
Count = Annotated[int, Query(ge=0, lt=2**31)]


def campaign_routes(proposer: Proposer) -> APIRouter:
    routes = APIRouter(prefix="/v1/agents/{agent}", tags=["campaigns"])

    @routes.post("/preflight")
    async def preflight(agent: AgentName, _: Author, order: CampaignRequest | None = None) -> Preflight:
        """Answer as starting a campaign would, and spend nothing."""
        return await proposer.preflight(agent, order or CampaignRequest())

    @routes.post("/campaigns", status_code=201)
    async def start_campaign(
        agent: AgentName, caller: Author, order: CampaignRequest | None = None
    ) -> CampaignReport:
        """The caller counts as an author of its proposals. An agent has one campaign at a time."""
        return await queries.report(
            proposer, agent, await proposer.start(agent, order or CampaignRequest(), caller.actor)
        )

    @routes.get("/campaigns")
    async def list_campaigns(
        agent: AgentName, _: Reader, limit: Limit = 20, before: Count | None = None
    ) -> list[CampaignSummary]:
        """The newest first. `before` is a campaign's number."""
        return await queries.campaigns(proposer, agent, limit, before)

    @routes.get("/campaigns/{id}")
    async def get_campaign(
        agent: AgentName, id: str, _: Reader, wait: Annotated[float, Query(ge=0, le=60)] = 0
    ) -> CampaignReport:
        """`latest` names the newest. With `wait`, answer when it ends or after that many seconds."""

        async def ended() -> bool:
            return bool((await proposer.campaign(agent, id)).ending)

        await proposer.log.changed.until(ended, wait)
        return await queries.report(proposer, agent, id)

    @routes.post("/campaigns/{id}/cancel")
    async def cancel_campaign(agent: AgentName, id: str, caller: Steward) -> CampaignReport:
        """Stop paying for runs. A proposal that is with the gate is still judged."""
        await proposer.cancel(agent, id, caller.actor)
        return await get_campaign(agent, id, caller, CANCEL_WAIT_S)

    @routes.get("/campaigns/{id}/patch", response_class=PlainTextResponse)
    async def get_patch(
        agent: AgentName,
        id: str,
        _: Reader,
        proposal: str | None = None,
        prefix: Annotated[str, Query(pattern=r"^([^\x00-\x1f]+/)?$")] = "",
    ) -> str:
        """What the gate accepted, or one proposal, for `git apply`. `prefix` is the harness's folder."""
        return await queries.patch(proposer, agent, id, proposal, prefix)

    return routes


def agent_routes(proposer: Proposer) -> APIRouter:
    routes = APIRouter(prefix="/v1/agents/{agent}", tags=["agents"])

    @routes.put("", max_body_size=MAX_PROJECT_BYTES)
    async def configure(agent: AgentName, project: ProposerProject, _: Operator) -> Setup:
        """Take the dev suite, the runner and `[proposer]`. A running campaign keeps the old ones."""
        return await proposer.configure(agent, project)

    @routes.get("/weaknesses")
    async def get_weaknesses(agent: AgentName, _: Reader) -> WeaknessReport:
        return await queries.weak_spots(proposer, agent)

    @routes.get("/runs")
    async def list_runs(
        agent: AgentName,
        _: Reader,
        version: str | None = None,
        case: str | None = None,
        failed: bool = False,
        offset: Count = 0,
        limit: Limit = 50,
    ) -> RunList:
        """The dev runs of best, or of the version whose digest begins so."""
        return await queries.runs(proposer, agent, version, case, failed, offset, limit)

    @routes.get("/runs/{id:path}")
    async def get_run(agent: AgentName, id: str, _: Reader) -> RunDetail:
        return await queries.trace(proposer, agent, id)

    return routes
