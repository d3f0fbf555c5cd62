"""The gain and cost of all that an approval releases, put together from the verdicts of its changes."""

from collections.abc import Sequence
from typing import NamedTuple

from terret.api.gate.changes import Totals


class MeasuredChange(NamedTuple):
    """What the verdict on one accepted change measured."""

    digest: str
    gain_from: str
    """Its parent or, for a claim that allows a loss, the last version that was accepted as better."""
    gain: float
    low: float
    high: float
    confidence: float
    cost_from: str
    added_cost: float | None


class _Gain(NamedTuple):
    """The sum of the gains since some version."""

    since: str
    gain: float = 0
    low: float = 0
    high: float = 0
    risk: float = 0
    """The most that the chance can be that any of the intervals misses."""


class _Cost(NamedTuple):
    """The product of the cost ratios since some version."""

    since: str
    ratio: float | None = 1


def running_totals(live: str, steps: Sequence[MeasuredChange]) -> list[Totals]:
    """For each step of the chain from `live`, the totals up to it.

    Gains add up and cost ratios multiply, each along the versions that were really compared. So a step that
    was measured across the one before it does not count that one twice.
    """
    gains: dict[str, _Gain] = {}
    costs: dict[str, _Cost] = {}
    totals = []
    for count, step in enumerate(steps, 1):
        gain = _add_gain(gains.get(step.gain_from, _Gain(step.gain_from)), step)
        cost = _add_cost(costs.get(step.cost_from, _Cost(step.cost_from)), step)
        gains[step.digest] = gain
        costs[step.digest] = cost
        totals.append(
            Totals(
                changes=count,
                gain=_within_range(gain.gain),
                low=_within_range(gain.low),
                high=_within_range(gain.high),
                confidence=max(0, 1 - gain.risk),
                added_cost=None if cost.ratio is None else cost.ratio - 1,
                gain_from=None if gain.since == live else gain.since,
                cost_from=None if cost.since == live else cost.since,
            )
        )
    return totals


def _add_gain(before: _Gain, step: MeasuredChange) -> _Gain:
    return _Gain(
        since=before.since,
        gain=before.gain + step.gain,
        low=before.low + step.low,
        high=before.high + step.high,
        risk=before.risk + 1 - step.confidence,
    )


def _add_cost(before: _Cost, step: MeasuredChange) -> _Cost:
    if before.ratio is None or step.added_cost is None:
        return _Cost(before.since, None)
    return _Cost(before.since, before.ratio * (1 + step.added_cost))


def _within_range(gain: float) -> float:
    return min(1, max(-1, gain))
