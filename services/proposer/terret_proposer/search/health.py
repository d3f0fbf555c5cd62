"""Tells from dev runs whether the agent's surroundings have changed."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, Self

from terret_proposer.diagnosis import traces
from terret_trials.runs import Run

ALARMING_SHARE = 0.5
"""By how much the share of runs that fail must rise."""
ALARMING_COST_FACTOR = 4
CLEAR_SCORE = 0.3
"""An agent that scores this much hardly ever scores 0 in two windows of runs by chance."""


class RunHealth(NamedTuple):
    """Means over some runs, by which a change in the agent's surroundings shows."""

    errors: float
    tool_failures: float
    cost_usd: float
    score: float

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Self:
        """The health of these runs."""
        costs = [run.cost_usd for run in runs if not run.failure]
        return cls(
            errors=fmean(bool(run.failure) for run in runs),
            tool_failures=fmean(any(traces.tool_errors(run.trace)) for run in runs),
            cost_usd=fmean(costs) if costs else 0,
            score=fmean(run.score for run in runs),
        )

    def alarm(self, normal: Self) -> str | None:
        """How these runs are far worse than normal, if they are."""
        if self.errors >= min(1, normal.errors + ALARMING_SHARE):
            return f"{self.errors:.0%} of its runs crash or time out, up from {normal.errors:.0%}"
        if self.tool_failures >= normal.tool_failures + ALARMING_SHARE:
            return f"tools fail in {self.tool_failures:.0%} of its runs, up from {normal.tool_failures:.0%}"
        if normal.cost_usd and self.cost_usd > ALARMING_COST_FACTOR * normal.cost_usd:
            return f"a run costs ${self.cost_usd:.3g}, up from ${normal.cost_usd:.3g}"
        if normal.score >= CLEAR_SCORE and not self.score:
            return f"it scores 0 on every case, down from {normal.score:.0%}"
        return None


def failed(run: Run) -> bool:
    """Whether a run crashed, timed out or met an outage."""
    return bool(run.failure or run.provider_failure)


def is_reusable(run: Run) -> bool:
    """Whether an earlier campaign's run may be reused. An agent that catches an outage just scores 0."""
    return run.score > 0 and not failed(run) and not any(traces.tool_errors(run.trace))


def first_failure(runs: Sequence[Run]) -> str:
    """A sentence with the cause of the first crash or time-out, if there is one."""
    for run in runs:
        if run.failure:
            return f" On case {run.case}: {traces.cause(run)}"
    return ""
