"""What a campaign is asked to do, and what it tells of itself. Every gain here is a claim from dev runs."""

from typing import Literal

from pydantic import AwareDatetime

from terret.events import Actor
from terret.events.gate import Claim
from terret.model import Model
from terret_proposer.config import ProposerConfig
from terret_proposer.edits import Attempt, Edit
from terret_proposer.weaknesses import Retry, Weakness
from terret_trials.runs import Setup
from terret_trials.surface.rules import Editable

Stopped = Literal[
    "rounds",
    "exhausted",
    "stalled",
    "budget",
    "closed",
    "cancelled",
    "tripwire",
    "broken",
    "gate",
    "unavailable",
]


class Plan(Model):
    """Fixed at the start, so that a campaign that is played again makes the same choices."""

    campaign: str
    number: int
    seed: int
    setup: Setup
    config: ProposerConfig
    surface: tuple[Editable, ...]
    min_gain: float
    history: tuple[Attempt, ...] = ()
    usd_per_run: float | None = None
    """As earlier campaigns found it."""
    survey_only: bool = False


class Proposal(Model):
    id: str
    round: int
    parent: str
    digest: str | None = None
    summary: str
    edits: tuple[Edit, ...]
    claim: Claim = "better"
    claimed_gain: float | None = None
    decision: Literal["accepted", "not accepted", "dropped"] | None = None
    """None while the gate judges it."""
    reason: str = ""
    """Why it was dropped. The gate gives an author no reasons."""


class Round(Model):
    number: int
    parent: str
    score: float
    """The parent's, on the dev cases that were surveyed."""
    retry: Retry
    weaknesses: tuple[Weakness, ...]
    notes: tuple[str, ...] = ()
    """What went wrong without stopping it, such as a model's reply that could not be used."""
    runs: int
    cost_usd: float


class Progress(Model):
    round: int = 0
    doing: str = "starting"
    runs: int = 0
    cost_usd: float = 0


class Ending(Model):
    stopped: Stopped
    reason: str
    runs: int
    cost_usd: float
    usd_per_run: float | None = None


class Summary(Model):
    id: str
    agent: str
    number: int
    started_by: Actor
    started_at: AwareDatetime
    stopped: Stopped | None
    """None while it runs."""
    runs: int
    cost_usd: float


class Report(Summary):
    reason: str
    progress: Progress
    seed: int
    budget_usd: float
    rounds: tuple[Round, ...]
    proposals: tuple[Proposal, ...]
