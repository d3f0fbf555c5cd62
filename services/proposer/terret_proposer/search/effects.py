"""Works out what each edit is worth from pairs of runs that each differ by many edits at once."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from terret_proposer.domain.values import Estimate

Floats = NDArray[np.float64]

PRIOR_SHARES = np.array([[0.45], [0.45], [0.1]])
"""Before any run, the chances that an edit does next to nothing, something, or very much."""
HUGE_EFFECT = 0.2
SWEEPS = 4
LEAST_PRECISION = 4
"""Evidence with a standard error above one half says nothing of a score."""


class EffectModel:
    """A Bayesian regression of paired differences on edits. Its shrinkage discounts the luckiest of many.

    The prior is a mixture of normals, fitted by expectation propagation: each edit's prior is stood in for
    by the one normal that gives its posterior the right mean and variance. A normal is kept as its precision
    (1 / variance) and its shift (mean / variance), since those add up.
    """

    def __init__(self, earlier: Sequence[Estimate | None], typical_effect: float) -> None:
        size = len(earlier)
        spreads = [[typical_effect / 4], [typical_effect], [max(HUGE_EFFECT, 2 * typical_effect)]]
        self._prior_variances = np.array(spreads) ** 2
        self._noise_variance = 0.5
        # The sufficient statistics of the pairs: their count, X'X, X'y and y'y.
        self._pairs = 0
        self._gram = np.zeros((size, size))
        self._moments = np.zeros(size)
        self._squares = 0.0
        self._earlier_precision = np.array([known.error**-2 if known else 0 for known in earlier])
        self._earlier_shift = self._earlier_precision * [known.gain if known else 0 for known in earlier]
        self._prior_precision = np.full(size, HUGE_EFFECT**-2)
        self._prior_shift = np.zeros(size)
        self._fit()

    def observe(self, designs: Sequence[Floats], differences: Sequence[float]) -> None:
        """Learn from pairs. A design has 1 for each edit in the first run, and −1 for each in the second."""
        if not differences:
            return
        rows = np.array(designs)
        values = np.array(differences)
        self._pairs += len(values)
        self._gram += rows.T @ rows
        self._moments += rows.T @ values
        self._squares += values @ values
        self._fit()

    def estimate(self, weights: Floats) -> Estimate:
        """The effect of a weighted sum of edits."""
        variance = max(float(weights @ self._covariance @ weights), 1e-12)
        return Estimate(gain=float(weights @ self.mean), error=sqrt(variance))

    def chance_above(self, effect: float) -> Floats:
        """For each edit, the chance that its effect is greater than this."""
        shares, means, variances = self._posterior_mixture()
        normal_cdf = np.vectorize(NormalDist().cdf, otypes=[float])
        above = normal_cdf((means - effect) / np.sqrt(variances))
        chances: Floats = (shares * above).sum(axis=0)
        return chances

    def evidence(self, index: int) -> Estimate | None:
        """What the runs alone say of one edit, to be pooled with later ones."""
        precision = self._data_precision[index]
        if precision < LEAST_PRECISION:
            return None
        return Estimate(gain=float(self._data_shift[index] / precision), error=float(precision**-0.5))

    def _fit(self) -> None:
        self._solve()
        for _ in range(SWEEPS):
            fitted = 2 * self.mean @ self._moments - self.mean @ self._gram @ self.mean
            unexplained = self._squares - fitted + np.sum(self._gram * self._covariance)
            self._noise_variance = float(unexplained + 1) / (self._pairs + 2)
            shares, means, variances = self._posterior_mixture()
            mean = (shares * means).sum(axis=0)
            variance = (shares * (variances + (means - mean) ** 2)).sum(axis=0)
            self._prior_precision = np.maximum(1 / variance - self._data_precision, 1)
            self._prior_shift = mean * (self._prior_precision + self._data_precision) - self._data_shift
            self._solve()

    def _solve(self) -> None:
        precision = self._gram / self._noise_variance + np.diag(
            self._prior_precision + self._earlier_precision
        )
        shift = self._moments / self._noise_variance + self._earlier_shift + self._prior_shift
        self._covariance = np.linalg.inv(precision)
        self.mean: Floats = self._covariance @ shift
        self.error: Floats = np.sqrt(np.diag(self._covariance))
        self._data_precision = np.maximum(self.error**-2 - self._prior_precision, 0)
        self._data_shift = self.mean / self.error**2 - self._prior_shift

    def _posterior_mixture(self) -> tuple[Floats, Floats, Floats]:
        """Each edit's posterior, as the share, mean and variance of each of three normals."""
        variances = 1 / (self._data_precision + 1 / self._prior_variances)
        means = variances * self._data_shift
        log_likelihoods = (np.log(variances / self._prior_variances) + means * self._data_shift) / 2
        log_shares = np.log(PRIOR_SHARES) + log_likelihoods
        shares = np.exp(log_shares - log_shares.max(axis=0))
        return shares / shares.sum(axis=0), means, variances


def regret(lead: Estimate) -> float:
    """What is lost on average by choosing the one that leads by this much."""
    normal = NormalDist()
    z = lead.gain / lead.error
    return lead.error * normal.pdf(z) - lead.gain * normal.cdf(-z)
