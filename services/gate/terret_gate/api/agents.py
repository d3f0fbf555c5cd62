"""An agent's controls, where it stands, and what its budget can show."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query

from terret.api.gate.agents import (
    Applied,
    Status,
)
from terret.api.gate.fields import Digest
from terret.api.gate.plans import Plan, Shortfall
from terret.api.gate.releases import Reason
from terret_gate import evidence, intake, queries
from terret_gate.agent.controls import Renew
from terret_gate.agent.judgements import TOO_SMALL
from terret_gate.api.parts import PREFIX, Member, Name, Overseer
from terret_gate.gate import Gate
from terret_gate.statistics import Budget, plan, shortfall
from terret_gate.views import sees_controls
from terret_runtime.web.auth import Anyone, Operator, Reviewer
from terret_trials.gate_api import Application

APPLICATION_BYTES = 512 * 2**20

Amount = Annotated[float | None, Query(ge=0, le=1e9, allow_inf_nan=False)]


def router(gate: Gate) -> APIRouter:
    routes = APIRouter(tags=["agents"])

    @routes.get("/v1/agents")
    async def agents(caller: Member) -> list[str]:
        return [name for name in await queries.agents(gate) if caller.agent in (None, name)]

    @routes.put(PREFIX, max_body_size=APPLICATION_BYTES)
    async def apply(agent: Name, application: Application, caller: Operator, again: bool = False) -> Applied:
        """Register an agent, or ask for a change of its controls. `again` asks for one that was declined."""
        return await intake.apply(gate, agent, caller.actor, application, again)

    @routes.get(PREFIX)
    async def status(agent: Name, caller: Member, digest: Digest | None = None) -> Status:
        return await queries.status(gate, agent, caller, digest)

    @routes.get(f"{PREFIX}/retired")
    async def retired(agent: Name, _: Anyone) -> dict[str, list[str]]:
        """The files of earlier live versions that a folder with the live one should no longer hold."""
        return await queries.retired(gate, agent)

    @routes.post(f"{PREFIX}/renew")
    async def renew(agent: Name, body: Reason, caller: Reviewer) -> Status:
        """Start the attempts and the budget again."""
        await gate.do(Renew(agent, caller.actor, body.reason))
        return await queries.status(gate, agent, caller)

    @routes.get(f"{PREFIX}/shortfall")
    async def budget_shortfall(agent: Name, caller: Member, usd_per_run: Amount = None) -> Shortfall:
        """Why the budget is too small for one verdict, if it is."""
        question, left = await evidence.next_question(gate, agent)
        why = shortfall(question, Budget(question.policy.max_runs, left.usd), usd_per_run)
        return Shortfall(shortfall=why if sees_controls(caller) or not why else TOO_SMALL)

    @routes.get(f"{PREFIX}/plan")
    async def plan_budget(
        agent: Name,
        _: Overseer,
        runs: Annotated[int | None, Query(ge=1, le=10**9)] = None,
        usd: Amount = None,
        usd_per_run: Amount = None,
        seconds_per_run: Amount = None,
    ) -> Plan:
        """What the gate's budget can detect, or a total of `runs` or `usd` shared with the proposer."""
        question, budget = await evidence.next_question(gate, agent)
        if shared := runs is not None or usd is not None:
            budget = Budget(runs or 10**9, 1e9 if usd is None else usd)
        prices = {"usd_per_run": usd_per_run, "seconds_per_run": seconds_per_run}
        return await asyncio.to_thread(plan, question, budget, shared=shared, **prices)

    return routes
