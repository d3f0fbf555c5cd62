"""The gate's decider: one agent's controls, proposals and releases. Each command holds its own rule."""

from functools import reduce

from terret.errors import NotFound
from terret.events import Event
from terret_gate.agent.command import Command
from terret_gate.agent.controls import Apply, amend_if_approved
from terret_gate.agent.evolve import evolve
from terret_gate.agent.releases import lapse_emergencies, release_if_approved
from terret_gate.agent.state import Agent
from terret_runtime.eventlog.decider import Decider

__all__ = ["AGENT", "Agent", "Command", "unknown"]


def decide(agent: Agent, command: Command) -> list[Event]:
    """What the command causes, and then whatever that has made due."""
    if not agent.registered and not isinstance(command, Apply):
        raise unknown(command.agent)
    events = latest = list(command.decide(agent))
    for rule in (amend_if_approved, release_if_approved, lapse_emergencies):
        agent = reduce(evolve, latest, agent)
        latest = list(rule(agent, command.stamp))
        events = events + latest
    return events


def unknown(name: str) -> NotFound:
    return NotFound(f"The gate does not know the agent {name}. Register it with `terret apply`.")


AGENT = Decider(Agent(), decide, evolve)
