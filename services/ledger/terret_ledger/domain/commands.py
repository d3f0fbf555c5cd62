"""The ledger's one command. It records whatever it is told, and only then decides what that means."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from terret.events.operations import NO_AGENT
from terret.model import is_agent_name
from terret_ledger.domain.state import GovernanceEntry
from terret_runtime.eventlog.decider import Command


@dataclass(frozen=True)
class CheckEntry(Command):
    """Check the log's next governance entry against the controls."""

    entry: GovernanceEntry

    @classmethod
    def of(cls, entry: GovernanceEntry) -> Self:
        """The command for this entry, with its agent and time."""
        agent = entry.leaf.agent or NO_AGENT
        is_one_agent = is_agent_name(agent)  # a grant's entry has a pattern there
        return cls(agent if is_one_agent else NO_AGENT, entry, at=datetime.fromisoformat(entry.leaf.time))
