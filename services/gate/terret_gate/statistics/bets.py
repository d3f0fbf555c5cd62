"""Testing by betting: wealth that a fair game would rarely give is evidence that the game is not fair."""

from math import exp, inf, log, log1p, sqrt

from terret.api.gate.verdicts import Finding, Point

BETA = 0.2
"""The chance of rejecting a candidate that gains just what the policy asks."""
MAX_LOSS = 0.9
"""The share of its wealth that a bet may lose on one observation."""
PRIOR_PAIRS = 24
PRIOR_VARIANCE = 0.15
LARGE_EDGE = 3
LARGE_ODDS = 0.2
"""Before any run, the odds are 1 to 5 that the edge is three times the one worth finding."""
PATH_POINTS = 60


class Bet:
    """Bets that observations have a mean above 0. If not, it wins with a chance of at most `risk`, ever."""

    def __init__(self, edge: float, risk: float) -> None:
        self.edge = edge
        self.goal = -log(risk)
        self.log_wealth = 0.0
        self.won = False
        self.bound = -inf
        """The mean is above this, except with the chance `risk`."""
        self.count = 0
        self.total = 0.0
        self._squares = PRIOR_PAIRS * PRIOR_VARIANCE
        self._staked = 0.0
        self.stake = self._kelly()

    def _kelly(self) -> float:
        """Kelly's stake for the edge worth finding, or for a larger one as that grows likely."""
        count = self.count + PRIOR_PAIRS
        mean = self.total / count
        variance = self._squares / count - mean * mean
        small = self.edge
        large = min(1.0, LARGE_EDGE * self.edge)
        log_ratio = (large - small) * (self.total - self.count * (large + small) / 2) / variance
        odds = LARGE_ODDS * exp(min(log_ratio, 30))
        edge = max(small + (large - small) * odds / (1 + odds), mean - sqrt(variance / count))
        return edge / (variance + edge * edge)

    def observe(self, value: float, worst: float) -> None:
        """Bet on an observation. `worst` is the lowest that the value could have been."""
        stake = self.stake
        if stake * worst < -MAX_LOSS:
            stake = -MAX_LOSS / worst
        self.log_wealth += log1p(stake * value)
        self.won = self.won or self.log_wealth >= self.goal
        self.count += 1
        self.total += value
        self._squares += value * value
        self._staked += stake
        self.bound = max(self.bound, (self.log_wealth - self.goal) / self._staked)
        self.stake = self._kelly()


class Bound:
    """A lower confidence bound on a mean. It holds at all times, except with the chance `risk`."""

    def __init__(self, risk: float) -> None:
        self.bound = -inf
        self._goal = -log(risk)
        self._count = 0
        self._total = 0.0
        self._earned = 0.0
        self._staked = 0.0

    def observe(self, value: float, worst: float, stake: float) -> None:
        """Take an observation, which was bound to be at least `worst`."""
        self._count += 1
        centre = self._total / self._count
        if stake * (centre - worst) > MAX_LOSS:
            stake = MAX_LOSS / (centre - worst)
        self._earned += log1p(stake * (value - centre)) + stake * centre
        self._staked += stake
        self._total += value
        self.bound = max(self.bound, (self._earned - self._goal) / self._staked)


class Comparison:
    """Two opposed bets on a mean gain: that it is above `floor`, and that it is below `target`."""

    def __init__(self, floor: float, target: float, alpha: float, beta: float = BETA) -> None:
        self.floor = floor
        self.target = target
        self.support = Bet(target - floor, alpha)
        self.doubt = Bet(target - floor, beta)
        self._low = Bound(alpha)
        self._high = Bound(alpha)
        self._pooled_doubt = 0.0
        self._paired_doubt = 0.0
        self.passed: bool | None = None
        self.exact: float | None = None
        self.narrowed: tuple[float, float, float] | None = None
        """A gain and its interval, measured after the decision."""
        self.drops_crossed_bounds = True
        """Whether a bound that later pairs contradict is dropped. Method 1 moved it to the estimate."""
        self.pairs = 0
        self._total = 0.0
        self._path: list[tuple[int, float, float]] = []

    @property
    def gain(self) -> float:
        """The mean of the estimates so far."""
        return self._total / max(self.pairs, 1)

    @property
    def stake(self) -> float:
        """The larger of the two bets' stakes."""
        return max(self.support.stake, self.doubt.stake)

    @property
    def log_doubt(self) -> float:
        """The log of the evidence that the gain is below the target."""
        return self._pooled_doubt + self._paired_doubt

    def observe(
        self,
        gain: float,
        low: float,
        high: float,
        trusted: bool = True,
        pooled: bool = False,
        blank: float = 0.0,
    ) -> None:
        """Take an unbiased estimate of the gain, which was bound to lie between `low` and `high`.

        Only a `trusted` one is support. The doubt in a `pooled` one comes later, through `pool`.
        A pair that is no evidence went into `gain` as a tie, with the factor `blank`. Each bet takes it
        for the gain at which that bet breaks even.
        """
        stake = self.stake
        if trusted:
            self.support.observe(gain + blank * self.floor - self.floor, low - self.floor)
        elif not self.support.count:
            self._low.observe(gain, low, stake)
        self._high.observe(-gain, -high, stake)
        before = self.doubt.log_wealth
        self.doubt.observe(self.target - gain - blank * self.target, self.target - high)
        if not pooled:
            self._paired_doubt += self.doubt.log_wealth - before
        self.pairs += 1
        self._total += gain
        self._decide()

    def pool(self, log_doubt: float) -> None:
        """Set the doubt that comes from all the stored runs together."""
        self._pooled_doubt = log_doubt
        self._decide()

    def discount(self, gain: float, low: float) -> None:
        """Take an estimate that is no new evidence. It cannot help, and skipping it could hide a loss."""
        if gain < self.floor:
            self.support.observe(gain - self.floor, low - self.floor)

    def settle(self, gain: float, pairs: int, needed: float) -> None:
        """Decide on the true gain."""
        self.exact = gain
        self.pairs = pairs
        self.passed = gain >= needed - 1e-12

    def mark(self, runs: int) -> None:
        """Add the evidence so far to the path that a reviewer sees."""
        self._path.append((runs, self.support.log_wealth, self.log_doubt))

    def estimate(self) -> tuple[float, float, float]:
        """The gain, and the ends of its interval."""
        if self.exact is not None:
            return self.exact, self.exact, self.exact
        if self.narrowed:
            return self.narrowed
        gain = min(1.0, max(-1.0, self.gain))
        # Support's own bound agrees with the decision. The other serves where no pair could count as support.
        low = self.floor + self.support.bound if self.support.count else self._low.bound
        high = -self._high.bound
        if self.drops_crossed_bounds and low > gain:
            low = self.floor if self.support.won and gain > self.floor else -1.0
        if self.drops_crossed_bounds and high < gain:
            high = 1.0
        return gain, max(-1.0, min(low, gain)), min(1.0, max(high, gain))

    def finding(self) -> Finding:
        """The comparison as a verdict reports it."""
        gain, low, high = self.estimate()
        step = len(self._path) // PATH_POINTS + 1
        latest_first = self._path[::-step]
        return Finding(
            gain=gain if self.pairs else None,
            low=low,
            high=high,
            pairs=self.pairs,
            path=[
                Point(runs=runs, support=_wealth(log_support), doubt=_wealth(log_doubt))
                for runs, log_support, log_doubt in reversed(latest_first)
            ],
            accept_at=round(exp(self.support.goal), 6),
            reject_at=round(exp(self.doubt.goal), 6),
        )

    def _decide(self) -> None:
        if self.passed is None and (self.support.won or self.log_doubt >= self.doubt.goal):
            self.passed = self.support.won


def _wealth(log_wealth: float) -> float:
    return exp(max(-700, min(log_wealth, 700)))
