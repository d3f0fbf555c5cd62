"""A comparison that the baseline's failures cannot win, and in which the candidate's count against it."""

from copy import deepcopy

from terret_gate.statistics.bets import BETA, Comparison
from terret_gate.statistics.question import Pair

HOPELESS_PAIRS = 32


class GuardedComparison(Comparison):
    """Passes only if the gain holds with failures as 0, and also over the pairs that both arms answered.

    The two tests are one and the same until a run fails, so only then is the second split off.
    """

    def __init__(self, floor: float, target: float, alpha: float, beta: float = BETA) -> None:
        super().__init__(floor, target, alpha, beta)
        self._answered: GuardedComparison | None = None
        self.answered_pairs = 0
        self.void_pairs = 0
        self.candidate_total = 0.0
        self.is_slice = False
        self.needs_failures = False
        """It was rejected although it might have passed, had the baseline's failures counted."""

    @property
    def tests(self) -> list[Comparison]:
        """The comparisons that must all pass."""
        # A slice on which only the candidate ever runs has nothing to lose.
        if self._answered is None or (self.is_slice and not self.answered_pairs):
            return [self]
        return [self, self._answered]

    @property
    def log_support(self) -> float:
        """The log support of the weaker test."""
        return min(test.support.log_wealth for test in self.tests)

    @property
    def harm_is_proven(self) -> bool:
        """Whether either test's doubt has won."""
        return any(test.doubt.won for test in self.tests)

    @property
    def never_runs(self) -> bool:
        """Whether it has had many pairs, and both arms failed in all of them."""
        return self.void_pairs == self.pairs >= HOPELESS_PAIRS

    @property
    def lacks_answers(self) -> bool:
        """Whether it is open only because too few pairs were answered."""
        return self.passed is None and self.support.won

    def estimate(self) -> tuple[float, float, float]:
        """The gain and its interval. A pass shows the lesser test's, so that failures add nothing to it."""
        if self._answered and self.passed and self.exact is None and not self.narrowed:
            return min(super().estimate(), self._answered.estimate())
        return super().estimate()

    def observe_pair(
        self,
        pair: Pair,
        estimate: float,
        weight: float,
        bounds: tuple[float, float],
        *,
        trusted: bool,
        pooled: bool = False,
    ) -> None:
        """Take a pair, whose gain went into `estimate` divided by `weight`."""
        if self._answered is None and not pair.answered:
            self._answered = deepcopy(self)
        self.answered_pairs += pair.answered
        self.void_pairs += pair.void
        self.candidate_total += pair.candidate.score
        if self._answered and pair.answered:
            self._answered.observe(estimate, *bounds, trusted, pooled)
        elif self._answered:
            self._answered.observe(estimate - pair.gain / weight, *bounds, trusted, blank=1 / weight)
        self.observe(estimate, *bounds, trusted, pooled, blank=1 / weight if pair.void else 0.0)

    def observe_late_answer(self, pair: Pair) -> None:
        """Take a case that the baseline failed before. Only the test of answers has not yet counted it."""
        if self._answered:
            self._answered.observe(pair.gain, -1, 1)
            self.answered_pairs += 1
            self._decide()

    def discount(self, gain: float, low: float) -> None:
        """Give both tests an estimate that is no new evidence."""
        super().discount(gain, low)
        if self._answered:
            self._answered.discount(gain, low)

    def settle_pairs(self, pairs: list[Pair], needed: float) -> None:
        """Decide on a pair for every case. It stays open if all of them failed on both arms."""
        self.settle(sum(pair.gain for pair in pairs) / len(pairs), len(pairs), needed)
        answered = [pair.gain for pair in pairs if pair.answered]
        self.answered_pairs = len(answered)
        self.void_pairs = sum(pair.void for pair in pairs)
        if len(answered) == len(pairs):
            return
        if self.void_pairs == len(pairs):
            self.passed = None
            return
        # Void pairs neither add to a gain nor dilute a loss.
        total = sum(min(needed, 0.0) if pair.void else pair.gain for pair in pairs)
        with_failures = total / len(pairs) >= needed - 1e-12
        where_answered = sum(answered) / len(answered) >= needed - 1e-12 if answered else self.is_slice
        self.passed = with_failures and where_answered
        self.needs_failures = with_failures and not where_answered
        if self.passed and answered:
            self.exact = min(self.exact or 0.0, sum(answered) / len(answered))

    def _decide(self) -> None:
        if self.passed is not None:
            return
        if all(test.support.won for test in self.tests):
            self.passed = True
        elif any(test.log_doubt >= test.doubt.goal for test in self.tests):
            self.passed = False
            self.needs_failures = self.log_doubt < self.doubt.goal and self.gain >= self.target
