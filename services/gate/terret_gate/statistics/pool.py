"""An early rejection that rests on all of the baseline's stored runs, and not only on those read so far."""

from collections.abc import Mapping, Sequence
from math import log

import numpy as np

from terret_gate.statistics.bets import LARGE_EDGE, LARGE_ODDS, MAX_LOSS, PRIOR_PAIRS, PRIOR_VARIANCE


class Pool:
    """Estimates the gain with each pair's baseline run replaced by the mean of all that case's runs.

    The estimate keeps its mean and loses up to half its variance. Its evidence is a normal approximation and
    has looked at unread runs, so it never counts towards an accept.
    """

    def __init__(self, size: int, stored: Mapping[int, Sequence[float]]) -> None:
        self._stored = stored
        self._columns: dict[int, int] = {}
        """Only for the cases that were drawn, so that a large suite costs no more than a small one."""
        self._baselines, self._draws = np.zeros((2, 3, size))
        self._pairs = 0
        self._rest = 0.0
        self._rest_squares = 0.0

    def add(self, case: int, weight: float, estimate: float, baseline: float, reused: bool) -> None:
        """Take a pair: its draw's weight, its estimate of the gain and the baseline's score."""
        new = [] if reused else [baseline]
        if case not in self._columns:
            new += self._stored.get(case, ())
        column = self._columns.setdefault(case, len(self._columns))
        if new:
            self._baselines[:, column] += len(new), sum(new), sum(score * score for score in new)
        rest = estimate + baseline / weight
        self._draws[:, column] += 1 / weight, 1 / weight**2, rest / weight
        self._pairs += 1
        self._rest += rest
        self._rest_squares += rest * rest

    def evidence(self, floor: float, target: float, reach: float) -> tuple[float, float]:
        """The log wealth of a bet on a gain above `floor`, and of one on a gain below `target`.

        Stakes stay as low as a real bet's on estimates as large as `reach`, since a case that has not been
        drawn yet may hold the whole gain.
        """
        if not self._pairs:
            return 0.0, 0.0
        runs, passes, pass_squares = self._baselines[:, : len(self._columns)]
        scales, scale_squares, products = self._draws[:, : len(self._columns)]
        means = passes / runs
        errors = (pass_squares / runs - means * means) / np.maximum(runs - 1, 1)
        total = self._rest - float(scales @ means)
        squares = self._rest_squares + float((means * scale_squares - 2 * products) @ means)
        # Pairs of one case share the error of its mean.
        squares += float((scales * scales - scale_squares) @ errors)
        gain = total / self._pairs
        pairs = self._pairs
        variance = (squares - total * gain + PRIOR_PAIRS * PRIOR_VARIANCE) / (pairs + PRIOR_PAIRS)
        stakes = [min(MAX_LOSS / reach, times * (target - floor) / variance) for times in (1, LARGE_EDGE)]

        def log_wealth(lead: float) -> float:
            small, large = (pairs * stake * (lead - stake * variance / 2) for stake in stakes)
            return float(np.logaddexp(small, large + log(LARGE_ODDS))) - log(1 + LARGE_ODDS)

        return log_wealth(gain - floor), log_wealth(target - gain)
