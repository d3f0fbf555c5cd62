"""What each event changes in a campaign's state."""

from collections.abc import Iterable
from dataclasses import replace

from terret.events import Event
from terret.model import read_settings
from terret_proposer.domain.campaign import events
from terret_proposer.domain.campaign.state import Campaign
from terret_proposer.domain.values import Attempt, Plan


def evolve(campaign: Campaign | None, event: Event) -> Campaign | None:
    """The campaign after an event."""
    if isinstance(event, events.CampaignPlanned):
        plan = read_settings(Plan, dict(event.plan))
        return Campaign(plan, event.epoch, event.actor, event.at, history=_by_edit(plan.history))
    if campaign is None:
        return None
    match event:
        case events.StepTaken():
            return replace(campaign, steps={**campaign.steps, event.name: event.step})
        case events.ProposalMade():
            return replace(campaign, proposals={**campaign.proposals, event.proposal.id: event.proposal})
        case events.AnswerNoted():
            return _with_answer(campaign, event)
        case events.RoundConcluded():
            history = {**campaign.history, **_by_edit(event.attempts)}
            return replace(campaign, rounds=(*campaign.rounds, event.round), history=history)
        case events.CancelRequested():
            return replace(campaign, cancelled_by=event.by)
        case events.CampaignEnded():
            return replace(campaign, ending=event.ending)
    return campaign


def _with_answer(campaign: Campaign, answer: events.AnswerNoted) -> Campaign:
    decision = "accepted" if answer.accepted else "not accepted"
    proposal = campaign.proposals[answer.proposal].model_copy(update={"decision": decision})
    gate_fault = proposal.id if answer.fault else None
    return replace(campaign, proposals={**campaign.proposals, proposal.id: proposal}, gate_fault=gate_fault)


def _by_edit(attempts: Iterable[Attempt]) -> dict[str, Attempt]:
    return {attempt.edit.id: attempt for attempt in attempts}
