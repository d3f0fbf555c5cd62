"""What a campaign is asked to do, and what it tells of itself. Every gain here is a claim from dev runs."""

from terret.api.proposer import (
    StopCause,
)
from terret.model import Model
from terret_proposer.edits import Attempt
from terret_trials.config import ProposerConfig
from terret_trials.runs import Setup
from terret_trials.surface.rules import Editable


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


class Ending(Model):
    stopped: StopCause
    reason: str
    runs: int
    cost_usd: float
    usd_per_run: float | None = None
