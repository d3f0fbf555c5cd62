"""The leader weighs each running canary as its users' scores come in."""

import time
from functools import partial
from typing import NamedTuple

from sqlalchemy import select

from terret_gate.application import GateService, canaries
from terret_gate.domain import CANARY_SCORES, canary_stream
from terret_gate.domain.state import Agent
from terret_gate.tables import changes
from terret_runtime.tasks import run_every

REST_S = 0.5
"""The pause between two weighings, each of which reads all the scores."""
REWEIGH_S = 30.0
"""A canary is weighed this often with no new score, since silence can end it."""

_agents_with_canaries = select(changes.c.agent).where(changes.c.state == "canary").distinct()


class Weighing(NamedTuple):
    """What a canary was last weighed on."""

    agent: Agent
    observations: int
    period: float


async def watch_canaries(service: GateService) -> None:
    """End each canary as soon as its scores, or their absence, call for that."""
    weigh_changed = partial(_weigh_changed, service, {})
    await run_every(REST_S, partial(service.store.log.changed.until, weigh_changed))


async def _weigh_changed(service: GateService, latest: dict[str, Weighing]) -> bool:
    """Weigh the canaries that have changed since their `latest` weighing, and say whether there were any."""
    store = service.store
    async with store.database.read() as sql:
        names = list(await sql.scalars(_agents_with_canaries))
    weighed_any = False
    for name in names:
        agent = await store.agent(name)
        if agent.canary is None:
            continue
        observations = await store.log.load(CANARY_SCORES, canary_stream(name, agent.canary.change))
        if not observations:
            await canaries.start_clock(service, name, agent.canary)
        weighing = Weighing(agent, len(observations), time.monotonic() // REWEIGH_S)
        if weighing != latest.get(name):
            await canaries.conclude_if_decided(service, name, agent, agent.canary)
            latest[name] = weighing
            weighed_any = True
    return weighed_any
