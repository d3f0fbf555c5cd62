"""What each command causes in a campaign's stream. A replay repeats commands, which then cause nothing."""

from typing import assert_never

from terret.errors import NotFound
from terret.events import Event
from terret.events.proposer import CampaignFinished, CampaignStarted, ProposalDropped, ProposalSubmitted
from terret_proposer.domain.campaign import commands, events
from terret_proposer.domain.campaign.evolve import evolve
from terret_proposer.domain.campaign.state import Campaign
from terret_proposer.domain.values import StoredPlan


def decide(campaign: Campaign | None, command: commands.CampaignCommand) -> list[Event]:
    """The events that a command causes. A campaign that has ended takes only the gate's answers."""
    if isinstance(command, commands.StartCampaign):
        return [] if campaign else _start(command)
    if campaign is None:
        raise NotFound("There is no such campaign.")
    if isinstance(command, commands.RecordAnswer):
        return _record_answer(campaign, command)
    if campaign.ending:
        return []
    return _decide_while_running(campaign, command)


def _decide_while_running(campaign: Campaign, command: commands.RunningCommand) -> list[Event]:
    match command:
        case commands.RecordStep():
            return _record_step(campaign, command)
        case commands.DropProposal():
            return _drop(campaign, command)
        case commands.SubmitProposal():
            return _submit(campaign, command)
        case commands.ConcludeRound():
            return _conclude_round(campaign, command)
        case commands.CancelCampaign():
            return _cancel(campaign, command)
        case commands.EndCampaign():
            return _end(campaign, command)
    assert_never(command)


def _start(command: commands.StartCampaign) -> list[Event]:
    plan = StoredPlan.model_validate(command.plan.model_dump(mode="json"))
    return [
        events.CampaignPlanned(**command.stamp, plan=plan, epoch=command.epoch, actor=command.actor),
        CampaignStarted(**command.stamp, campaign=plan.campaign, actor=command.actor),
    ]


def _record_answer(campaign: Campaign, command: commands.RecordAnswer) -> list[Event]:
    noted = events.AnswerNoted(
        **command.stamp, proposal=command.proposal, accepted=command.accepted, fault=command.fault
    )
    if evolve(campaign, noted) == campaign:
        return []
    return [noted]


def _record_step(campaign: Campaign, command: commands.RecordStep) -> list[Event]:
    if command.name in campaign.steps:
        return []
    return [events.StepTaken(**command.stamp, name=command.name, step=command.step)]


def _drop(campaign: Campaign, command: commands.DropProposal) -> list[Event]:
    proposal = command.proposal
    if proposal.id in campaign.proposals:
        return []
    dropped = ProposalDropped(
        **command.stamp,
        proposal=proposal.id,
        campaign=campaign.id,
        started_by=campaign.started_by,
        parent=proposal.parent,
        diff=command.diff,
        summary=proposal.summary,
        reason=proposal.reason,
        claimed_gain=proposal.claimed_gain,
    )
    return [events.ProposalMade(**command.stamp, campaign=campaign.id, proposal=proposal), dropped]


def _submit(campaign: Campaign, command: commands.SubmitProposal) -> list[Event]:
    proposal = command.proposal
    if proposal.id in campaign.proposals:
        return []
    submitted = ProposalSubmitted(
        **command.stamp,
        proposal=proposal.id,
        campaign=campaign.id,
        started_by=campaign.started_by,
        parent=proposal.parent,
        files=dict(command.files),
        summary=proposal.summary,
        claim=proposal.claim,
        claimed_gain=proposal.claimed_gain,
    )
    return [events.ProposalMade(**command.stamp, campaign=campaign.id, proposal=proposal), submitted]


def _conclude_round(campaign: Campaign, command: commands.ConcludeRound) -> list[Event]:
    if command.round.number <= len(campaign.rounds):
        return []
    return [events.RoundConcluded(**command.stamp, round=command.round, attempts=tuple(command.attempts))]


def _cancel(campaign: Campaign, command: commands.CancelCampaign) -> list[Event]:
    if campaign.cancelled_by:
        return []
    return [events.CancelRequested(**command.stamp, by=command.actor.name)]


def _end(campaign: Campaign, command: commands.EndCampaign) -> list[Event]:
    ending = command.ending
    finished = CampaignFinished(
        **command.stamp,
        campaign=campaign.id,
        stopped=ending.stopped,
        runs=ending.runs,
        cost_usd=ending.cost_usd,
    )
    return [events.CampaignEnded(**command.stamp, ending=ending), finished]
