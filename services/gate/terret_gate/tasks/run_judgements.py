"""The leader works through each agent's queue: one judgement at a time, and the agents side by side."""

from functools import partial

from sqlalchemy import select

from terret.api.gate.changes import UNDECIDED
from terret_gate.application import GateService
from terret_gate.application.judgements import advance_queue
from terret_gate.tables import changes
from terret_runtime.tasks import run_per_key
from terret_runtime.telemetry import span

_agents_with_queues = select(changes.c.agent).where(changes.c.state.in_(UNDECIDED)).distinct()


async def run_judgements(service: GateService) -> None:
    """Judge whatever is queued, for as long as this replica leads."""
    store = service.store
    await service.agreement.established.wait()
    # Each agent gets one visit: a judgement whose change was declined while nobody led has yet to end.
    unvisited = set(await store.agent_names())

    async def find_agents() -> set[str]:
        async with store.database.read() as sql:
            names = unvisited.union(await sql.scalars(_agents_with_queues))
        unvisited.clear()
        return names

    await run_per_key(store.log.changed, find_agents, partial(_empty_queue, service))


async def _empty_queue(service: GateService, name: str) -> None:
    store = service.store
    while True:
        agent = await store.agent(name)
        if not agent.judging and not agent.queue:
            return
        change = agent.judging.change if agent.judging else agent.queue[0].id
        async with store.database.read() as sql:
            trace = await sql.scalar(select(changes.c.trace).filter_by(agent=name, id=change))
        with span("judge", trace):
            await advance_queue(service, name, agent)
