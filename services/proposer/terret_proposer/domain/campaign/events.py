"""The private events of a campaign's stream. Those that other services read are in `terret.events`."""

from terret.api.proposer import Proposal, Round
from terret.events import Actor, Event
from terret_proposer.domain.values import Attempt, Ending, StepResult, StoredPlan


class CampaignPlanned(Event, name="proposer.campaign.planned"):
    """A campaign started with this plan."""

    plan: StoredPlan
    epoch: int
    actor: Actor


class StepTaken(Event, name="proposer.step.taken"):
    """The search did something that a replay must not do again."""

    name: str
    step: StepResult


class ProposalMade(Event, name="proposer.proposal.made"):
    """The search submitted or dropped a proposal."""

    campaign: str
    proposal: Proposal


class AnswerNoted(Event, name="proposer.answer.noted"):
    """The gate answered a proposal."""

    proposal: str
    accepted: bool
    fault: bool


class RoundConcluded(Event, name="proposer.round.concluded"):
    """A round ended."""

    round: Round
    attempts: tuple[Attempt, ...]


class CancelRequested(Event, name="proposer.cancel.requested"):
    """Someone asked the campaign to stop."""

    by: str


class CampaignEnded(Event, name="proposer.campaign.ended"):
    """The search stopped."""

    ending: Ending
