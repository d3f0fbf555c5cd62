"""The commands of a campaign's stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from terret.api.proposer import Proposal, Round
from terret.events import Actor
from terret_proposer.domain.values import Attempt, Ending, Plan, StepResult
from terret_runtime.eventlog.decider import Command


@dataclass(frozen=True)
class StartCampaign(Command):
    """Start a campaign with this plan."""

    plan: Plan
    epoch: int
    actor: Actor


@dataclass(frozen=True)
class RecordStep(Command):
    """Keep a step's result, so that a replay does not take the step again."""

    name: str
    step: StepResult


@dataclass(frozen=True)
class DropProposal(Command):
    """Record a proposal that does not go to the gate."""

    proposal: Proposal
    diff: str


@dataclass(frozen=True)
class SubmitProposal(Command):
    """Send a proposal to the gate."""

    proposal: Proposal
    files: Mapping[str, str]


@dataclass(frozen=True)
class RecordAnswer(Command):
    """Record the gate's answer to a proposal."""

    proposal: str
    accepted: bool
    fault: bool


@dataclass(frozen=True)
class ConcludeRound(Command):
    """Record a round, and the attempts whose fate it changed."""

    round: Round
    attempts: Sequence[Attempt]


@dataclass(frozen=True)
class CancelCampaign(Command):
    """Ask the campaign's search to stop."""

    actor: Actor


@dataclass(frozen=True)
class EndCampaign(Command):
    """Record that the search has stopped."""

    ending: Ending


RunningCommand = RecordStep | DropProposal | SubmitProposal | ConcludeRound | CancelCampaign | EndCampaign
"""Those that only a running campaign acts on."""

CampaignCommand = StartCampaign | RecordAnswer | RunningCommand
