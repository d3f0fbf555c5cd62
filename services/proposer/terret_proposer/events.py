"""Events that stay inside the proposer. Those that other services read are in `terret.events.proposer`."""

from terret.api.proposer import Proposal, Round, SharedPreference
from terret.events import Actor, Event
from terret_proposer.edits import Attempt
from terret_proposer.report import Ending, Plan
from terret_proposer.search import Step
from terret_proposer.weaknesses import Outcomes
from terret_trials.config import ProposerConfig
from terret_trials.runs import Setup
from terret_trials.surface.rules import Editable


class AgentConfigured(Event, name="proposer.agent.configured"):
    setup: Setup
    config: ProposerConfig


class ControlsNoted(Event, name="proposer.controls.noted"):
    surface: tuple[Editable, ...]
    min_gain: float


class BestNoted(Event, name="proposer.best.noted"):
    digest: str
    files: dict[str, str]


class AdmissionNoted(Event, name="proposer.admission.noted"):
    open: bool


class OutcomesNoted(Event, name="proposer.outcomes.noted"):
    task: str
    outcomes: Outcomes


class PreferenceNoted(Event, name="proposer.preference.noted"):
    preference: SharedPreference


class CampaignPlanned(Event, name="proposer.campaign.planned"):
    plan: Plan
    epoch: int
    actor: Actor


class StepTaken(Event, name="proposer.step.taken"):
    name: str
    step: Step


class ProposalMade(Event, name="proposer.proposal.made"):
    campaign: str
    proposal: Proposal


class AnswerNoted(Event, name="proposer.answer.noted"):
    proposal: str
    accepted: bool
    fault: bool


class RoundConcluded(Event, name="proposer.round.concluded"):
    round: Round
    attempts: tuple[Attempt, ...]


class CancelRequested(Event, name="proposer.cancel.requested"):
    by: str


class CampaignEnded(Event, name="proposer.campaign.ended"):
    ending: Ending
