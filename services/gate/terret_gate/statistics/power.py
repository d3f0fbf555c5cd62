"""What a test is likely to do, from the Brownian motion that its log wealth follows. For planning only."""

from collections.abc import Callable
from math import ceil, expm1, log
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from terret.policy import MAX_RUNS
from terret_gate.statistics.bets import BETA, MAX_LOSS

ENOUGH = 0.8
"""The chance of an accept at which a gain counts as detectable."""
USUAL_VARIANCE = 0.2
"""Of a pair, where nothing has been measured: the arms disagree one time in five."""
OVERSTEP = 0.583
"""Siegmund's correction: a walk in steps acts as if a boundary were this many steps further away."""


class Walk(NamedTuple):
    """A test that looks for `edge`, on pairs whose mean is `gain` above its floor."""

    gain: float
    edge: float
    alpha: float
    variance: float = USUAL_VARIANCE
    beta: float = BETA

    def power(self, pairs: int) -> float:
        """The chance of an accept within this many pairs."""
        drift, spread, up, down = self._shape()
        if pairs < 1 or pairs * log(1 + MAX_LOSS) < -log(self.alpha):
            return 0.0
        tilt = drift / spread
        waves = np.arange(1, 400) * np.pi / (up + down)
        rates = tilt * tilt + waves * waves
        if tilt * up > 20:  # The series loses its precision where the walk is nearly a straight line.
            return 1 - NormalDist(drift * pairs, (spread * pairs) ** 0.5).cdf(up)
        decay = np.exp(tilt * up - rates * spread * pairs / 2)
        later = 2 / (up + down) * float(np.sum(waves / rates * np.sin(waves * up) * decay))
        return min(1.0, max(0.0, self._ever() - later))

    def mean_pairs(self) -> int:
        """How many pairs a decision takes on average."""
        drift, _, up, down = self._shape()
        return ceil((self._ever() * (up + down) - down) / drift)

    def enough_pairs(self) -> int:
        """The fewest pairs within which an accept is likely enough."""
        return ceil(least(lambda pairs: self.power(int(pairs)) >= ENOUGH, 1, MAX_RUNS))

    def _shape(self) -> tuple[float, float, float, float]:
        """The mean and variance of a step, and the distances to an accept and to a rejection."""
        aim = max(self.edge, (self.edge + self.gain) / 2)
        stake = min(MAX_LOSS, aim / (self.variance + aim * aim))
        # As if scores were pass or fail: a pair is then won, lost or tied.
        untied = min(1.0, max(self.variance + self.gain * self.gain, self.gain))
        wins = (untied + self.gain) / 2
        losses = (untied - self.gain) / 2
        drift = wins * log(1 + stake) + losses * log(1 - stake)
        spread = max(
            0.01 * stake * stake, wins * log(1 + stake) ** 2 + losses * log(1 - stake) ** 2 - drift**2
        )
        overstep = OVERSTEP * spread**0.5
        return drift or 1e-12, spread, overstep - log(self.alpha), overstep - log(self.beta)

    def _ever(self) -> float:
        drift, spread, up, down = self._shape()
        return expm1(-2 * drift / spread * down) / expm1(-2 * drift / spread * (up + down))


def least(enough: Callable[[float], bool], low: float, high: float) -> float:
    """The least value that is enough, to a part in a thousand; `high` if none is."""
    while high > low * 1.001:
        middle = (low * high) ** 0.5
        if enough(middle):
            high = middle
        else:
            low = middle
    return high
