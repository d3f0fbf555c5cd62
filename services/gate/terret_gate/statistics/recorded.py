"""The test for runs that were already made. It bets on all at once, so their order does not matter."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log

import numpy as np

from terret_gate.statistics.bets import MAX_LOSS

WEALTH = {0.05: 0.2, 0.1: 0.25, 0.2: 0.25, 0.4: 0.25, 2.0: 0.05}
"""The share bet at Kelly's stake for each variance of a pair. The last narrows a large file's interval."""


class Recorded:
    """Each case's gains, one for each pair of its runs. Every case counts alike, however often it was run."""

    def __init__(self, gains: Iterable[Sequence[float]], edge: float) -> None:
        cases = list(gains)
        fewest = min(map(len, cases))
        tally = Counter((gain, fewest / len(case)) for case in cases for gain in case)
        self._gains, self._shares = np.array(list(tally)).T
        self._counts = np.array(list(tally.values()))
        self._stakes = np.minimum(MAX_LOSS, edge / np.array(list(WEALTH)))[:, None] * self._shares
        self.gain = sum(sum(case) / len(case) for case in cases) / len(cases)

    def is_above(self, floor: float, risk: float) -> bool:
        """Whether the gain is proven to be above `floor`, at this risk."""
        return self._wins(self._gains - floor, 1 + floor, risk)

    def is_below(self, target: float, risk: float) -> bool:
        """Whether the gain is proven to be below `target`, at this risk."""
        return self._wins(target - self._gains, 1 - target, risk)

    def interval(self, risk: float) -> tuple[float, float]:
        """The gains that neither bet rules out."""
        ends = []
        for outer, ruled_out in ((-1.0, self.is_above), (1.0, self.is_below)):
            inner = self.gain
            for _ in range(20):
                middle = (outer + inner) / 2
                if ruled_out(middle, risk):
                    outer = middle
                else:
                    inner = middle
            ends.append(outer)
        return ends[0], ends[1]

    def _wins(self, values: np.ndarray, worst_loss: float, risk: float) -> bool:
        log_wealths = np.log1p(self._stakes * values / max(1.0, worst_loss)) @ self._counts
        return bool(np.logaddexp.reduce(log_wealths + np.log(list(WEALTH.values()))) >= -log(risk))
