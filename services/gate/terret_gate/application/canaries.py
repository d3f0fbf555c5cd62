"""Gathering a canary's scores, and ending it once they suffice."""

from terret_gate.application import GateService
from terret_gate.domain import AGENT, CANARY_SCORES, agent_stream, canary_stream
from terret_gate.domain.commands import ConcludeCanary, RecordCanaryScores
from terret_gate.domain.state import Agent, Canary
from terret_gate.judging.canary import weigh_canary
from terret_runtime.eventlog.transaction import Transaction


async def record_scores(transaction: Transaction, change: str, command: RecordCanaryScores) -> None:
    """Add scores to a change's canary, unless that has ended."""
    agent = await transaction.load(AGENT, agent_stream(command.agent))
    if agent.canary and agent.canary.change == change:
        await transaction.handle(CANARY_SCORES, canary_stream(command.agent, change), command)


async def start_clock(service: GateService, name: str, canary: Canary) -> None:
    """Record an empty batch of scores, from which a canary's silence is timed."""
    await service.store.log.handle(
        CANARY_SCORES, canary_stream(name, canary.change), RecordCanaryScores(name, {})
    )


async def conclude_if_decided(service: GateService, name: str, agent: Agent, canary: Canary) -> None:
    """Promote the canary or roll it back, if its scores so far call for either."""
    verdict = await weigh_canary(service.store, name, canary, agent.live)
    if verdict.decision != "wait":
        await service.execute(ConcludeCanary(name, canary.change, verdict))
