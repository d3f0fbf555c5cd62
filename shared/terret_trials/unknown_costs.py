"""What a run is charged that failed with no word of its cost, and whose calls the gateway did not see."""

LONG = 2
"""A failure is long if it took this many times as long as the mean run."""
USUAL_HANGS = 3
USUAL_SHARE = 0.02
"""So many long failures, and this share of the runs, are taken for hangs that cost no more than a run."""
LARGEST_MULTIPLE = 100


class UnknownCosts:
    """Prices failed runs from those that reported their cost.

    Frequent long failures may be an agent that loops. Each of its calls sends the whole conversation again,
    so its cost grows with the square of its length.
    """

    def __init__(self) -> None:
        self.dearest_usd = 0.0
        self._runs = 0
        self._seconds = 0.0
        self._long_failures = 0

    def learn(self, cost_usd: float, seconds: float) -> None:
        """Take a run whose cost is known."""
        self.dearest_usd = max(self.dearest_usd, cost_usd)
        self._runs += 1
        self._seconds += seconds

    def count_failure(self, seconds: float) -> float:
        """Count a run that failed after so long, and say how many of the dearest run it is charged as."""
        lengths = seconds * self._runs / self._seconds if self._seconds else 0
        if lengths < LONG:
            return 1
        self._long_failures += 1
        if self._long_failures <= USUAL_HANGS + USUAL_SHARE * self._runs:
            return 1
        return min(LARGEST_MULTIPLE, lengths**2)
