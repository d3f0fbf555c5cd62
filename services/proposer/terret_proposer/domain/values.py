"""The values that the domain stores and the search works with. What clients read is in `terret.api`."""

from typing import Literal

from pydantic import Field, JsonValue

from terret.api.proposer import Edit, SharedPreference, StopCause
from terret.model import Model
from terret_trials.config import ProposerConfig
from terret_trials.runs import Setup
from terret_trials.surface.rules import Editable

Fate = Literal["open", "lost", "dropped", "suspect", "refused", "accepted"]
"""`open` may yet help; `lost` did not on dev; the critic `dropped` it; `suspect` led a refused bundle."""

NO_EVIDENCE = "Every version scored 0 in its dev runs, so they say nothing of it."
"""The reason of an attempt that later campaigns do not remember."""


class Estimate(Model):
    """A gain in score as dev runs measure it, with its standard error."""

    gain: float
    error: float


class Attempt(Model):
    """An edit that a campaign tried, and what became of it."""

    edit: Edit
    fate: Fate
    campaign: str
    parent: str
    reason: str = ""
    estimate: Estimate | None = None
    fixed: tuple[str, ...] = ()
    broke: tuple[str, ...] = ()
    """Some dev cases that it seemed to turn, either way, in its last race."""


class Outcomes(Model):
    """Verified outcomes of one kind of task in production."""

    count: int
    score: float
    cost_usd: float


class BasePlan(Model):
    """The part of a plan that users do not write."""

    campaign: str
    number: int
    seed: int
    setup: Setup
    min_gain: float
    history: tuple[Attempt, ...] = ()
    usd_per_run: float | None = None
    """As earlier campaigns found it."""
    survey_only: bool = False


class Plan(BasePlan):
    """What a campaign is to do. It is fixed at the start, so that a replay makes the same choices."""

    config: ProposerConfig
    surface: tuple[Editable, ...]


class StoredPlan(BasePlan):
    """A plan as an event holds it, with its settings as plain JSON."""

    config: dict[str, JsonValue]
    surface: tuple[dict[str, JsonValue], ...]


class RoundContext(Model):
    """What is known of the agent as a round begins, which may change between rounds."""

    best: str
    open: bool = True
    """Whether the gate takes proposals."""
    tasks: dict[str, Outcomes] = Field(default_factory=dict)
    preferences: tuple[SharedPreference, ...] = ()


class StepResult(Model):
    """The result of something that must not be done twice, or that might come out differently."""

    value: JsonValue
    cost_usd: float = 0
    notes: tuple[str, ...] = ()


class Ending(Model):
    """Why a campaign stopped, and what it had spent."""

    stopped: StopCause
    reason: str
    runs: int
    cost_usd: float
    usd_per_run: float | None = None
