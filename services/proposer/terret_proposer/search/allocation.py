"""Spends more of a race's runs on the cases where versions differ (Neyman allocation)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from terret_proposer.search.effects import Floats

PRIOR_PAIRS = 2
"""A case starts with this many pairs at the suite's mean, so none is ever left out."""


class CaseAllocation:
    """Draws each case in proportion to the spread of its paired differences.

    A difference times its case's weight still averages to the gain on the whole suite.
    """

    def __init__(self, cases: Sequence[str], random: Random) -> None:
        self._cases = cases
        self._random = random
        self._pairs = Counter[str]()
        self._squares: dict[str, float] = defaultdict(float)
        self.weights: dict[str, float] = {}
        """For each case, the inverse of how often it is drawn in the current pass."""

    def observe(self, case: str, difference: float) -> None:
        """Note by how much a pair's scores differed."""
        self._pairs[case] += 1
        self._squares[case] += difference**2

    def draws(self) -> Iterator[str]:
        """Cases without end, in passes as long as the suite. Until some differ, a pass has each once."""
        size = len(self._cases)
        while True:
            spreads = self._spreads()
            expected_draws = spreads / spreads.mean()
            self.weights = dict(zip(self._cases, (1 / expected_draws).tolist(), strict=True))
            # Evenly spaced points give each case its due, to within one draw.
            points = np.arange(size) + self._random.random()
            indices = np.searchsorted(np.cumsum(expected_draws)[:-1], points, side="right")
            yield from self._random.sample([self._cases[index] for index in indices], size)

    def _spreads(self) -> Floats:
        total = sum(self._squares.values())
        if not total:
            return np.ones(len(self._cases))
        prior = PRIOR_PAIRS * total / self._pairs.total()
        variances = [
            (self._squares[case] + prior) / (self._pairs[case] + PRIOR_PAIRS) for case in self._cases
        ]
        spreads: Floats = np.sqrt(np.array(variances))
        return spreads
