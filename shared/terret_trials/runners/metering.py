"""Charging a run for the model calls of its agent and of its scorer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from terret_trials.gateway.budget import Budget
from terret_trials.gateway.meter import Meter, ReplySource, from_provider
from terret_trials.gateway.traces import Trace
from terret_trials.runs import RunFields

ROUNDING_USD = 1e-9


@dataclass(frozen=True)
class Metering:
    """What pays for a run's model calls, and where their replies come from."""

    budget: Budget = field(default_factory=Budget)
    source: ReplySource = from_provider
    """For the agent's calls."""
    scorer_source: ReplySource = from_provider
    """For those of the judge, or of a custom scorer."""


@asynccontextmanager
async def charging(
    run: RunFields, budget: Budget, source: ReplySource, trace: Trace | None = None
) -> AsyncIterator[Meter]:
    """Meter a part of a run, and add its calls to the run's cost however it ends.

    A cost that the code reports meanwhile is taken to include those calls, so only the rest of it is added.
    """
    before_usd = run.get("cost_usd", 0)
    meter = Meter(budget, source, trace)
    try:
        async with meter:
            yield meter
    finally:
        metered_usd = max(meter.cost_usd, meter.paid_usd)
        unseen_usd = run.get("cost_usd", 0) - before_usd - metered_usd
        if unseen_usd > ROUNDING_USD:
            budget.charge(unseen_usd)
        elif meter.calls:
            run["cost_usd"] = before_usd + metered_usd
        if metered_usd - meter.paid_usd > ROUNDING_USD:
            run["saved_usd"] = run.get("saved_usd", 0) + metered_usd - meter.paid_usd
