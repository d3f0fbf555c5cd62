"""A campaign's record. The search chooses what happens; this sees to it that each thing happens once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from terret.api.proposer import Proposal, Round
from terret.errors import NotFound
from terret.events import Actor, Event
from terret.events.proposer import CampaignFinished, CampaignStarted, ProposalDropped, ProposalSubmitted
from terret_proposer import events
from terret_proposer.edits import Attempt
from terret_proposer.report import Ending, Plan
from terret_proposer.search import Step
from terret_runtime.eventlog.decider import Decider


@dataclass(frozen=True)
class Campaign:
    plan: Plan
    epoch: int
    started_by: Actor
    started_at: datetime
    steps: Mapping[str, Step] = field(default_factory=dict)
    proposals: Mapping[str, Proposal] = field(default_factory=dict)
    rounds: tuple[Round, ...] = ()
    history: Mapping[str, Attempt] = field(default_factory=dict)
    gate_fault: str | None = None
    """The proposal that the gate could not judge."""
    cancelled_by: str | None = None
    ending: Ending | None = None


class Start(NamedTuple):
    plan: Plan
    epoch: int
    actor: Actor


class Remember(NamedTuple):
    name: str
    step: Step


class Drop(NamedTuple):
    proposal: Proposal
    diff: str


class Submit(NamedTuple):
    proposal: Proposal
    files: Mapping[str, str]


class Conclude(NamedTuple):
    round: Round
    attempts: Sequence[Attempt]


class Cancel(NamedTuple):
    actor: Actor


class End(NamedTuple):
    ending: Ending


Command = Start | Remember | Drop | Submit | Conclude | Cancel | End


def stream(campaign: str) -> str:
    return f"campaign/{campaign}"


def decide(campaign: Campaign | None, timed: tuple[Command, datetime]) -> Sequence[Event]:
    command, at = timed
    if isinstance(command, Start):
        plan, agent = command.plan, command.plan.setup.agent
        return [
            events.CampaignPlanned(agent=agent, at=at, plan=plan, epoch=command.epoch, actor=command.actor),
            CampaignStarted(agent=agent, at=at, campaign=plan.campaign, actor=command.actor),
        ]
    if campaign is None:
        raise NotFound("There is no such campaign.")
    if campaign.ending:
        return []
    stamp: dict[str, Any] = {"agent": campaign.plan.setup.agent, "at": at}
    match command:
        case Remember(name, step) if name not in campaign.steps:
            return [events.StepTaken(**stamp, name=name, step=step)]
        case Drop(proposal) | Submit(proposal) if proposal.id not in campaign.proposals:
            made = events.ProposalMade(**stamp, campaign=campaign.plan.campaign, proposal=proposal)
            return [made, _told(campaign, command, stamp)]
        case Conclude(round, attempts) if round.number > len(campaign.rounds):
            return [events.RoundConcluded(**stamp, round=round, attempts=tuple(attempts))]
        case Cancel(actor) if not campaign.cancelled_by:
            return [events.CancelRequested(**stamp, by=actor.name)]
        case End(ending):
            told = ending.model_dump(include={"stopped", "runs", "cost_usd"})
            finished = CampaignFinished(**stamp, campaign=campaign.plan.campaign, **told)
            return [events.CampaignEnded(**stamp, ending=ending), finished]
    return []


def evolve(campaign: Campaign | None, event: Event) -> Campaign | None:
    if isinstance(event, events.CampaignPlanned):
        history = {attempt.edit.id: attempt for attempt in event.plan.history}
        return Campaign(event.plan, event.epoch, event.actor, event.at, history=history)
    return campaign and replace(campaign, **_changes(campaign, event))


def _changes(campaign: Campaign, event: Event) -> dict[str, Any]:
    match event:
        case events.StepTaken():
            return {"steps": {**campaign.steps, event.name: event.step}}
        case events.ProposalMade():
            return {"proposals": {**campaign.proposals, event.proposal.id: event.proposal}}
        case events.AnswerNoted():
            decision = "accepted" if event.accepted else "not accepted"
            answered = campaign.proposals[event.proposal].model_copy(update={"decision": decision})
            fault = event.proposal if event.fault else None
            return {"proposals": {**campaign.proposals, event.proposal: answered}, "gate_fault": fault}
        case events.RoundConcluded():
            history = {**campaign.history, **{attempt.edit.id: attempt for attempt in event.attempts}}
            return {"rounds": (*campaign.rounds, event.round), "history": history}
        case events.CancelRequested():
            return {"cancelled_by": event.by}
        case events.CampaignEnded():
            return {"ending": event.ending}
    return {}


def _told(campaign: Campaign, command: Drop | Submit, stamp: dict[str, Any]) -> Event:
    proposal = command.proposal
    common = stamp | proposal.model_dump(include={"parent", "summary", "claimed_gain"})
    common |= {"proposal": proposal.id, "campaign": campaign.plan.campaign, "started_by": campaign.started_by}
    if isinstance(command, Drop):
        return ProposalDropped(**common, diff=command.diff, reason=proposal.reason)
    return ProposalSubmitted(**common, files=dict(command.files), claim=proposal.claim)


CAMPAIGN: Decider[Campaign | None, tuple[Command, datetime]] = Decider(None, decide, evolve)
