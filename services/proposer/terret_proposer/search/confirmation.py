"""Measures a race's winner again on fresh runs, before it may go to the gate."""

from collections.abc import Sequence
from itertools import islice
from math import sqrt
from statistics import fmean, pvariance
from typing import NamedTuple

from terret_proposer.domain.values import Estimate
from terret_proposer.search.evaluator import DevEvaluator, PairJob, RunPair
from terret_proposer.search.race import SMALLEST_STAGE, is_blank, is_priced

CLARITY = 12
"""CLARITY / gain² pairs measure a gain to about a sixth of itself."""


class Confirmation(NamedTuple):
    """What fresh runs say of a version against its parent."""

    gain: float
    error: float
    saving: float
    """As a share of the parent's cost, measured."""
    pairs: int


async def confirm(
    evaluator: DevEvaluator, parent: str, digest: str, max_pairs: int, expected: Estimate | None
) -> Confirmation:
    """Measure a version against its parent, and weigh that with what the race `expected`."""
    suite_size = len(evaluator.cases.usable(digest, parent))
    is_whole_suite = evaluator.deterministic and max_pairs >= suite_size
    size = suite_size if is_whole_suite else _pairs_needed(max_pairs, expected)
    cases = islice(evaluator.cases.shuffled(digest, parent), size)
    results = await evaluator.run_pairs([PairJob(digest, parent, case) for case in cases])
    pairs = [pair for pair in results if pair]
    if is_blank(pairs):
        return Confirmation(gain=0, error=0, saving=0, pairs=0)
    differences = [pair.first.score - pair.second.score for pair in pairs]
    gain = fmean(differences)
    variance = (pvariance(differences) + 0.5 / len(pairs)) / len(pairs)
    if evaluator.deterministic:
        variance *= 1 - len(pairs) / suite_size
    if expected:
        gain = _pooled_gain(gain, variance, expected)
    return Confirmation(gain, sqrt(variance), _saving(pairs), len(pairs))


def _pairs_needed(max_pairs: int, expected: Estimate | None) -> int:
    pairs = max_pairs
    if expected and expected.gain > 0:  # a large gain shows in few runs
        pairs = min(pairs, max(SMALLEST_STAGE, int(CLARITY / expected.gain**2)))
    return max(pairs, 1)


def _pooled_gain(gain: float, variance: float, expected: Estimate) -> float:
    """The fresh runs' gain, averaged with the race's estimate by their precision.

    Edits may not add up, so a larger estimate gets less weight. One that is three standard errors
    from the fresh gain gets none.
    """
    race_variance = expected.error**2 + (expected.gain / 4) ** 2
    if abs(gain - expected.gain) >= 3 * sqrt(variance + race_variance):
        return gain
    return gain + (expected.gain - gain) * variance / (variance + race_variance)


def _saving(pairs: Sequence[RunPair]) -> float:
    priced = [pair for pair in pairs if is_priced(pair)]
    edited_usd = sum(pair.first.cost_usd for pair in priced)
    parent_usd = sum(pair.second.cost_usd for pair in priced)
    return 1 - edited_usd / parent_usd if parent_usd else 0
