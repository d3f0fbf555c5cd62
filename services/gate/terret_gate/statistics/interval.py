"""Narrows an accepted gain's interval where runs are free, with a sample of its own."""

from math import log, sqrt

from terret_gate.statistics.bets import PRIOR_PAIRS, PRIOR_VARIANCE, Bound
from terret_gate.statistics.evidence import Evidence
from terret_gate.statistics.question import Pair

MOST_PAIRS = 600
FEWEST_PAIRS = 100
ROUND = 100
NARROW_ENOUGH = 0.15


async def narrow(evidence: Evidence) -> bool:
    """Measure the gain again on an even sample. Returns False if that contradicts the accept.

    The sample's size is fixed beforehand, so its stakes suit it and its mean is not high from stopping.
    """
    suite = evidence.suite
    _, low, high = suite.estimate()
    if not evidence.meter.is_free or evidence.limit or high - low <= NARROW_ENOUGH:
        return True
    cases = evidence.further_cases(min(MOST_PAIRS, evidence.meter.runs_left // 2))
    if len(cases) < max(FEWEST_PAIRS, suite.pairs):
        return True
    alpha = evidence.question.alpha
    lower = Bound(alpha)
    upper = Bound(alpha)
    sample: list[tuple[Pair, float]] = []
    total = 0.0
    squares = PRIOR_PAIRS * PRIOR_VARIANCE
    for start in range(0, len(cases), ROUND):
        for pair in await evidence.pairs(cases[start : start + ROUND], evidence.question.against, False):
            if evidence.is_repeat(pair) or not pair.baseline.answered:
                return True
            variance = squares / (len(sample) + PRIOR_PAIRS)
            stake = sqrt(-2 * log(alpha) / (len(cases) * variance))
            lower.observe(pair.gain, -1, stake)
            upper.observe(-pair.gain, -1, stake)
            sample.append((pair, 1.0))
            total += pair.gain
            squares += (pair.gain - total / len(sample)) ** 2
    if len(sample) < len(cases):
        return True
    gain = total / len(sample)
    if gain <= suite.floor:
        return False
    suite.narrowed = gain, min(gain, max(lower.bound, suite.floor)), max(gain, -upper.bound)
    suite.pairs += len(sample)
    evidence.sample = sample
    return True
