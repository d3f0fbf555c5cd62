"""What a suite and a budget can detect."""

from pydantic import Field

from terret.api.gate.verdicts import HoldsFor
from terret.model import Model


class Noise(Model):
    """What the baseline's stored runs show. A figure is None until there are runs to show it."""

    runs: int
    score: float | None
    repeated: int
    """Cases that were run at least twice."""
    flaky: int
    """Those of them whose score varied."""
    variance: float | None
    """Of a rerun, averaged over the cases."""
    band: float | None
    """Two passes over the suite with no change differ by less than this, 19 times in 20."""
    usd_per_run: float | None
    seconds_per_run: float | None


class Advice(Model):
    """How to spend the total."""

    dev_runs: int
    gate_runs: int
    attempts: int
    min_gain: float


class SharedCost(Model):
    """What a verdict costs with shared replies, in whole runs, where some share of the runs meet the edit."""

    met: float
    to_accept: int
    to_reject: int
    to_reject_recorded: int
    """Once the baseline's recordings are stored."""


class Plan(Model):
    """What a budget can detect on a suite."""

    cases: int
    noise: Noise
    holds_for: HoldsFor
    exact: bool
    total_runs: int
    total_usd: float | None
    hours: float | None
    """To spend the total."""
    runs_to_accept: int
    """On average, for a candidate that gains `min_gain`."""
    runs_to_reject: int
    """On average, for one that changes nothing, with no stored runs to help."""
    enough_runs: int
    """The cap under which `min_gain` is accepted four times in five."""
    smallest_gain: float | None
    """That is accepted four times in five under this budget and policy. None if no gain is."""
    chance: float
    """That a candidate that gains `min_gain` is accepted under this budget and policy."""
    sharing: list[SharedCost] = Field(default_factory=list)
    """Empty where the runner shares no replies. The other figures are for an edit that every run meets."""
    advice: Advice
    shortfall: str | None


class Shortfall(Model):
    """Why the budget is too small for one verdict, or None if it is enough."""

    shortfall: str | None
