"""Routes for an agent's controls, its status, and what its budget can show."""

from typing import Annotated

from fastapi import APIRouter, Query

from terret.api.gate.agents import Applied, Status
from terret.api.gate.fields import Digest
from terret.api.gate.plans import Plan, Shortfall
from terret.api.gate.releases import Reason
from terret_gate.api.auth import (
    CanApply,
    CanListAgents,
    CanReadChanges,
    CanReadControls,
    CanRetire,
    CanReview,
)
from terret_gate.api.schemas import AGENT_PATH, APPLICATION_BYTES, AgentInPath, Amount
from terret_gate.application import GateService, controls
from terret_gate.domain.commands import ReinstateAgent, RenewAllowance, RetireAgent
from terret_gate.queries.agents import get_status, list_agents
from terret_gate.queries.plans import NO_LIMIT, get_plan, get_shortfall
from terret_trials.gate_api import Application


def router(service: GateService) -> APIRouter:
    """The routes for agents."""
    routes = APIRouter(tags=["agents"])
    store = service.store

    @routes.get("/v1/agents")
    async def agents(caller: CanListAgents) -> list[str]:
        """The names of the registered agents."""
        return await list_agents(store, caller)

    @routes.put(AGENT_PATH, max_body_size=APPLICATION_BYTES)
    async def apply(
        agent: AgentInPath, application: Application, caller: CanApply, again: bool = False
    ) -> Applied:
        """Register an agent, or ask for a change of its controls. `again` asks for one that was declined."""
        return await controls.apply(service, agent, caller.actor, application, again)

    @routes.get(AGENT_PATH)
    async def status(agent: AgentInPath, caller: CanReadChanges, digest: Digest | None = None) -> Status:
        """The agent's versions, and all that waits for a verdict or a review."""
        return await get_status(store, agent, caller, digest)

    @routes.post(f"{AGENT_PATH}/renew")
    async def renew(agent: AgentInPath, body: Reason, caller: CanReview) -> Status:
        """Start the attempts and the budget again."""
        await service.execute(RenewAllowance(agent, caller.actor, body.reason))
        return await get_status(store, agent, caller)

    @routes.post(f"{AGENT_PATH}/retire")
    async def retire(agent: AgentInPath, body: Reason, caller: CanRetire) -> Status:
        """Decline the agent's open changes, stop serving its harness, and take nothing new for it."""
        await service.execute(RetireAgent(agent, caller.actor, body.reason))
        return await get_status(store, agent, caller)

    @routes.post(f"{AGENT_PATH}/reinstate")
    async def reinstate(agent: AgentInPath, body: Reason, caller: CanRetire) -> Status:
        """Bring a retired agent back."""
        await service.execute(ReinstateAgent(agent, caller.actor, body.reason))
        return await get_status(store, agent, caller)

    @routes.get(f"{AGENT_PATH}/shortfall")
    async def budget_shortfall(
        agent: AgentInPath, caller: CanReadChanges, usd_per_run: Amount = None
    ) -> Shortfall:
        """Why the budget is too small for one verdict, if it is."""
        return await get_shortfall(store, agent, caller, usd_per_run)

    @routes.get(f"{AGENT_PATH}/plan")
    async def plan_budget(
        agent: AgentInPath,
        _: CanReadControls,
        runs: Annotated[int | None, Query(ge=1, le=NO_LIMIT)] = None,
        usd: Amount = None,
        usd_per_run: Amount = None,
        seconds_per_run: Amount = None,
    ) -> Plan:
        """What the gate's budget can detect, or a total of `runs` or `usd` shared with the proposer."""
        return await get_plan(
            store, agent, runs=runs, usd=usd, usd_per_run=usd_per_run, seconds_per_run=seconds_per_run
        )

    return routes
