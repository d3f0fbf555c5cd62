"""What a verdict tells of each version by itself, and of the cases that changed."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from terret.api.gate.verdicts import ArmTotals
from terret_gate.statistics.question import Pair

Change = Literal["fixed", "broken"]


def arm_totals(
    arm: Literal["baseline", "candidate"], pairs: Sequence[Pair], sample: Sequence[tuple[Pair, float]]
) -> ArmTotals:
    """Count an arm's runs in `pairs`, and estimate its mean from the suite's `sample` of weighted draws.

    A judgement that ended before it drew from the whole suite gives the mean of the runs that it has.
    """
    sample = sample or [(pair, 1.0) for pair in pairs]
    scores = [getattr(pair, arm).score for pair, _ in sample]
    return ArmTotals(
        score=fmean(scores, [1 / weight for _, weight in sample]) if sample else None,
        runs=len(pairs),
        failed=sum(not getattr(pair, arm).answered for pair in pairs),
    )


def changes(pairs: Sequence[Pair]) -> dict[str, Change]:
    """The cases that one version mostly passed and the other mostly did not."""
    by_case = defaultdict(list)
    for pair in pairs:
        if not pair.void:
            by_case[pair.case].append(pair)
    found: dict[str, Change] = {}
    for case, own in sorted(by_case.items()):
        before = fmean([pair.baseline.score for pair in own])
        after = fmean([pair.candidate.score for pair in own])
        if before < 0.5 < after:
            found[case] = "fixed"
        elif after < 0.5 < before:
            found[case] = "broken"
    return found
