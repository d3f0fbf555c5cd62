"""A campaign's state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from terret.api.proposer import Proposal, Round
from terret.events import Actor
from terret_proposer.domain.values import Attempt, Ending, Plan, StepResult


@dataclass(frozen=True)
class Campaign:
    """A campaign's plan, and all that it has done."""

    plan: Plan
    epoch: int
    """The agent's, when the campaign started."""
    started_by: Actor
    started_at: datetime
    steps: Mapping[str, StepResult] = field(default_factory=dict)
    proposals: Mapping[str, Proposal] = field(default_factory=dict)
    rounds: tuple[Round, ...] = ()
    history: Mapping[str, Attempt] = field(default_factory=dict)
    """By edit, with what earlier campaigns passed on."""
    gate_fault: str | None = None
    """The proposal that the gate could not judge."""
    cancelled_by: str | None = None
    ending: Ending | None = None

    @property
    def id(self) -> str:
        """The campaign's id."""
        return self.plan.campaign
