"""What a run is charged that failed with no word of its cost, and whose calls the gateway did not see."""

USUAL_HANGS = 3
USUAL_SHARE = 0.02
"""So many time-outs, and this share of the runs, are taken for hangs that cost no more than a run."""
LARGEST_MULTIPLE = 100


class UnknownCosts:
    """Prices failed runs from those that reported their cost.

    Frequent time-outs may be an agent that loops. Each of its calls sends the whole conversation again,
    so its cost grows with the square of its length.
    """

    def __init__(self) -> None:
        self.dearest_usd = 0.0
        self._runs = 0
        self._seconds = 0.0
        self._timeouts = 0

    def learn(self, cost_usd: float, seconds: float) -> None:
        """Take a run whose cost is known."""
        self.dearest_usd = max(self.dearest_usd, cost_usd)
        self._runs += 1
        self._seconds += seconds

    def count_failure(self, failure: str | None, seconds: float) -> float:
        """Count a run that failed after so long, and say how many of the dearest run it is charged as."""
        if failure != "timeout":
            return 1
        self._timeouts += 1
        if self._timeouts <= USUAL_HANGS + USUAL_SHARE * self._runs or not self._seconds:
            return 1
        lengths = seconds * self._runs / self._seconds
        return min(LARGEST_MULTIPLE, max(1, lengths**2))
