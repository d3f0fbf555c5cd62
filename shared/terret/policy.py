"""What a change must show before it ships: the `[gate]` table of terret.toml."""

from typing import Annotated

from pydantic import Field

from terret.model import Model

MAX_RUNS = 1_000_000
HOUR_S = 3_600
WEEK_S = 7 * 24 * HOUR_S

Gap = Annotated[float, Field(gt=0, lt=1)]
"""A difference between two mean scores."""


class CanaryPolicy(Model):
    """How an approved version is tried on a share of users first."""

    share: float = Field(default=0, ge=0, le=0.5)
    """The share of users who get an approved version first. At 0 it goes to everyone at once."""
    margin: Gap = 0.05
    """The loss in production that must be ruled out before everyone gets it."""
    max_users: int = Field(default=20_000, ge=1)
    """A canary is rolled back if it is undecided once its share comes to this many users."""
    # These two are written out only where they are set, so that a stored policy keeps its digest.
    late_s: float = Field(default=HOUR_S, ge=0, exclude_if=lambda value: value == HOUR_S)
    """How long the new version's outcomes may lag before its users are taken to have left."""
    max_silence_s: float = Field(default=WEEK_S, gt=0, exclude_if=lambda value: value == WEEK_S)
    """A canary that gets no outcome for this long is rolled back."""


class Policy(Model):
    """The error rates, budgets, margins and approvals under which an agent's changes are judged."""

    min_gain: Gap = 0.05
    """The smallest gain worth finding. Scores run from 0 to 1, so 0.05 is five points."""
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    """The chance of any false accept between two acceptances or renewals."""
    attempts: int = Field(default=10, ge=1, le=1000)
    """How many candidates share `alpha`. The first get the largest shares."""
    max_runs: int = Field(default=4000, ge=2, le=MAX_RUNS)
    """The most runs for one proposal, counting those of both versions."""
    budget_usd: float = Field(default=100, ge=0)
    """The most that all the gate's runs may cost, until a reviewer renews it."""
    protected: dict[str, Gap] = Field(default_factory=dict)
    """For each slice named, the loss that must be ruled out. Any other vetoes once its harm is proven."""
    approvals: int = Field(default=1, ge=0)
    """How many people other than its authors must approve a change. At 0 the gate's acceptance releases it,
    but a version that was declined, rolled back or voided, or is built on one, waits for one approval."""
    margin: Gap = 0.05
    """The loss that `no-worse` and `cheaper` must rule out, from the last version accepted as better."""
    min_saving: Gap = 0.1
    """The smallest saving worth finding, as a share of the baseline's cost."""
    max_added_cost: float | None = Field(default=None, ge=0)
    """At 0.25, a candidate whose runs cost over 25% more than the baseline's is rejected."""
    max_added_latency: float | None = Field(default=None, ge=0)
    """At 0.25, a candidate whose runs take over 25% longer than the baseline's is rejected."""
    canary: CanaryPolicy = CanaryPolicy()
    """How an approved version is tried on a share of users first."""

    def alpha_for(self, attempt: int) -> float:
        """The share of alpha for attempt n, from 1: half for the first, the rest in proportion to 1/n."""
        if not 1 <= attempt <= self.attempts:
            raise ValueError(f"Attempt {attempt} is not among the policy's {self.attempts}.")
        if self.attempts == 1:
            return self.alpha
        if attempt == 1:
            return self.alpha / 2
        return self.alpha / 2 / attempt / sum(1 / later for later in range(2, self.attempts + 1))
