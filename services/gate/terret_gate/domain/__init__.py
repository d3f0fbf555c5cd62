"""The gate's rules, with no I/O: a decider for each kind of stream, and the streams' names."""

from terret_gate.domain import canary_scores, inspections
from terret_gate.domain.commands import RecordCanaryScores, RecordInspection
from terret_gate.domain.decide import decide
from terret_gate.domain.evolve import evolve
from terret_gate.domain.state import Agent
from terret_runtime.eventlog.decider import Command, Decider, json_snapshots

AGENT: Decider[Agent, Command] = Decider(Agent(), decide, evolve, snapshots=json_snapshots(Agent))
"""An agent's controls, proposals and releases."""

CANARY_SCORES: Decider[canary_scores.Observations, RecordCanaryScores] = Decider(
    (), canary_scores.decide, canary_scores.evolve
)
"""The users' scores in one canary. The state is the events themselves, so a snapshot would spare nothing."""

INSPECTIONS: Decider[inspections.Readings, RecordInspection] = Decider(
    (), inspections.decide, inspections.evolve
)
"""Who has read an agent's held-out runs."""

NOTICES_STREAM = "notices"
"""What the webhook sends, for all agents."""


def agent_stream(agent: str) -> str:
    """The stream of `AGENT`."""
    return f"agent/{agent}"


def canary_stream(agent: str, change: str) -> str:
    """The stream of `CANARY_SCORES`."""
    return f"canary/{agent}/{change}"


def inspections_stream(agent: str) -> str:
    """The stream of `INSPECTIONS`."""
    return f"inspections/{agent}"


def announcements_stream(agent: str) -> str:
    """The stream of what the proposer and preferences are told of an agent."""
    return f"news/{agent}"
