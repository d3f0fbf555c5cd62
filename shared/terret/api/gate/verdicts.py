"""What a judgement answers. It names slices, but never a case."""

from typing import Literal

from pydantic import Field

from terret.events.gate import Claim
from terret.model import Model

Decision = Literal["accepted", "rejected", "inconclusive"]
HoldsFor = Literal["this suite", "new cases"]
Limit = Literal["max_runs", "budget_usd", "cases", "cache", "failures"]


class Point(Model):
    """The evidence after some runs. Each kind starts at 1, and is best drawn on a log scale."""

    runs: int
    support: float
    doubt: float


class Finding(Model):
    """One comparison of the candidate with the baseline: on the whole suite, or on a slice."""

    gain: float | None = None
    """None where the judgement ended before this was measured."""
    low: float = -1
    high: float = 1
    """With `low`, an interval that holds however early the test stopped."""
    pairs: int = 0
    path: list[Point] = Field(default_factory=list)
    accept_at: float = 1
    """The support that passes it."""
    reject_at: float = 1
    """The doubt that fails it."""


class SliceFinding(Finding):
    outcome: Literal["cleared", "harmed", "open"]
    margin: float | None = None
    """Set where the slice is protected."""


class ArmTotals(Model):
    """How one version did by itself, in the runs that the verdict rests on."""

    score: float | None
    """None where it has no run."""
    runs: int
    failed: int
    """The runs that crashed, timed out or met an outage."""


class Sharing(Model):
    """What came of giving the two runs of a pair the same reply to the same request."""

    pairs: int
    """Those whose model calls were compared."""
    met: int
    """Those of them in which the edit was met: the two runs' requests came to differ."""
    diverged_at: dict[int, int]
    """For each call of a run, from 1, how many pairs first differed there."""
    recordings: int
    """Stored recordings of the baseline that were read."""
    saved_usd: float
    """The price of the replies that were used without being paid for again."""


class Verdict(Finding):
    decision: Decision
    why: str
    claim: Claim
    holds_for: HoldsFor
    exact: bool
    """Every case of a deterministic suite was run, so no chance is involved."""
    alpha: float
    confidence: float
    """The chance that an interval holds the true gain."""
    runs: int
    """Made for this question, on all arms."""
    reused: int
    """Stored baseline runs that were read."""
    cost_usd: float
    """What was paid."""
    added_cost: float | None
    """0.25 means that the candidate's runs cost 25% more. None where the baseline's cost nothing."""
    added_latency: float | None
    slices: dict[str, SliceFinding]
    limit: Limit | None
    """What ended an inconclusive judgement."""
    baseline: ArmTotals | None = None
    """Verdicts of method 1 lack this and the rest."""
    candidate: ArmTotals | None = None
    fixed: int | None = None
    """How many cases the baseline mostly failed and the candidate mostly passed."""
    broken: int | None = None
    uncovered: list[str] = Field(default_factory=list)
    """The slices that the budget could not cover."""
    sharing: Sharing | None = None
    """None where no replies could be shared."""


CanaryDecision = Literal["promote", "roll back", "wait"]


class CanaryVerdict(Finding):
    """What a canary's outcomes show so far."""

    decision: CanaryDecision
    why: str
    canary_users: int = 0
    """How many users of the new version have given an outcome that counts."""
    live_users: int = 0
