"""What an agent's budget can detect, worked out before anything is spent."""

import asyncio

from terret.api.gate.plans import Plan, Shortfall
from terret.model import now
from terret_gate.domain.decide.judgements import BUDGET_TOO_SMALL
from terret_gate.domain.questions import new_question, terms_against_best
from terret_gate.domain.state import Agent
from terret_gate.judging.questions import load_question
from terret_gate.queries.visibility import sees_controls
from terret_gate.statistics import Budget, Question, plan, shortfall
from terret_gate.store import GateStore
from terret_runtime.principals import Principal

NO_LIMIT = 10**9


async def get_shortfall(
    store: GateStore, name: str, caller: Principal, usd_per_run: float | None
) -> Shortfall:
    """Why what is left of the budget is too little for one verdict, if it is."""
    agent = await store.agent(name)
    question = await _next_question(store, name, agent)
    reason = shortfall(question, Budget(agent.policy.max_runs, agent.left_usd), usd_per_run)
    if reason and not sees_controls(caller):
        reason = BUDGET_TOO_SMALL
    return Shortfall(shortfall=reason)


async def get_plan(
    store: GateStore,
    name: str,
    *,
    runs: int | None,
    usd: float | None,
    usd_per_run: float | None,
    seconds_per_run: float | None,
) -> Plan:
    """The plan for the gate's own budget, or for a total of `runs` or `usd` that the proposer shares."""
    agent = await store.agent(name)
    question = await _next_question(store, name, agent)
    shared = runs is not None or usd is not None
    if shared:
        budget = Budget(runs or NO_LIMIT, NO_LIMIT if usd is None else usd)
    else:
        attempts_left = max(1, agent.policy.attempts - agent.attempts)
        budget = Budget(agent.policy.max_runs * attempts_left, agent.left_usd)
    return await asyncio.to_thread(
        plan, question, budget, shared=shared, usd_per_run=usd_per_run, seconds_per_run=seconds_per_run
    )


async def _next_question(store: GateStore, name: str, agent: Agent) -> Question:
    """What a new candidate would be asked now."""
    record = new_question(agent, terms_against_best(agent, "", "better"), seed=0, at=now())
    return await load_question(store, name, record)
