"""What the proposer knows of an agent: from `terret apply`, from the gate, and from production."""

from terret_proposer.domain.agent.decide import decide
from terret_proposer.domain.agent.evolve import evolve
from terret_proposer.domain.agent.state import Agent
from terret_runtime.eventlog.decider import Decider, json_snapshots

AGENT = Decider(Agent(), decide, evolve, snapshots=json_snapshots(Agent))


def agent_stream(agent: str) -> str:
    """The name of an agent's stream."""
    return f"agent/{agent}"
