"""Weighs each running canary as its users' scores come in."""

import asyncio
import time
from collections.abc import Iterator

from sqlalchemy import select

from terret.api.gate.verdicts import CanaryVerdict
from terret.events import Event
from terret.model import now
from terret_gate.agent import Agent
from terret_gate.agent.releases import WeighCanary
from terret_gate.agent.state import Canary
from terret_gate.events import CanaryObserved
from terret_gate.gate import Gate
from terret_gate.statistics.canary import Arrival, judge_canary
from terret_gate.tables import changes
from terret_runtime.eventlog.decider import Decider

REST_S = 0.5
"""Between two weighings, each of which reads all the scores."""
REWEIGH_S = 30.0
"""A canary is weighed this often with no new score, since silence can end it."""

Observations = tuple[CanaryObserved, ...]


def _gather(observations: Observations, event: Event) -> Observations:
    return (*observations, event) if isinstance(event, CanaryObserved) else observations


SCORES: Decider[Observations, CanaryObserved] = Decider((), lambda _, observed: [observed], _gather)

_running = select(changes.c.agent).where(changes.c.state == "canary").distinct()


def stream(agent: str, change: str) -> str:
    return f"canary/{agent}/{change}"


async def weigh(gate: Gate, name: str, agent: Agent, canary: Canary) -> CanaryVerdict:
    observations = await gate.log.load(SCORES, stream(name, canary.change))
    age_s = (now() - observations[0].at).total_seconds() if observations else 0

    def judge() -> CanaryVerdict:
        return judge_canary(list(_arrivals(observations, canary.digest, agent.live)), canary.policy, age_s)

    return await asyncio.to_thread(judge)


async def watch(gate: Gate) -> None:
    weighed: dict[str, tuple[Agent, int, float]] = {}

    async def weigh_news() -> bool:
        async with gate.database.read() as sql:
            names = list(await sql.scalars(_running))
        news = False
        for name in names:
            agent = await gate.agent(name)
            if not agent.canary:
                continue
            observations = await _observations(gate, name, agent.canary)
            seen = (agent, len(observations), time.monotonic() // REWEIGH_S)
            if seen != weighed.get(name):
                verdict = await weigh(gate, name, agent, agent.canary)
                if verdict.decision != "wait":
                    await gate.do(WeighCanary(name, agent.canary.change, verdict))
                weighed[name] = seen
                news = True
        return news

    while True:
        await gate.log.changed.until(weigh_news)
        await asyncio.sleep(REST_S)


async def _observations(gate: Gate, name: str, canary: Canary) -> Observations:
    """What a canary has been told. Where that is nothing, an empty observation starts its clock."""
    scores = stream(name, canary.change)
    if not await gate.log.load(SCORES, scores):
        await gate.log.handle(SCORES, scores, CanaryObserved(agent=name, at=now(), scores={}))
    return await gate.log.load(SCORES, scores)


def _arrivals(observations: Observations, canary: str, live: str) -> Iterator[Arrival]:
    """Every score in order. An observation keeps each version's order only, so the two are spread evenly."""
    for observed in observations:
        at_s = (observed.at - observations[0].at).total_seconds()
        placed = []
        for digest in (live, canary):
            scores = observed.scores.get(digest, [])
            for number, score in enumerate(scores):
                placed.append(((number + 0.5) / len(scores), Arrival(digest == canary, score, at_s)))
        yield from (arrival for _, arrival in sorted(placed))
