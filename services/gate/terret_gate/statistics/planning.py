"""What a suite and a budget can detect, worked out before anything is spent."""

from collections import Counter
from dataclasses import replace
from math import ceil, sqrt
from statistics import fmean

from terret.api.gate.plans import Advice, Noise, Plan, SharedCost
from terret.policy import MAX_RUNS
from terret_gate.statistics.audit import DETERMINISTIC_PAIRS
from terret_gate.statistics.bets import BETA
from terret_gate.statistics.evidence import SLICE_BETA, holds_for, is_exact
from terret_gate.statistics.pairs import StoredRuns
from terret_gate.statistics.power import ENOUGH, USUAL_VARIANCE, Walk, least
from terret_gate.statistics.question import Budget, Question

HUGE_GAIN = 0.5
"""A budget that would probably miss even this is too small for a verdict."""
GATE_SHARE = 0.4
"""Of a budget that the proposer shares. Simulated campaigns ship the most true gain near this split."""
MOST_ATTEMPTS = 10
LOOK_PAIRS = 25
"""About how many pairs cover a slice that did not change."""
SHARES_MET = (0.5, 0.25, 0.125)


def plan(
    question: Question,
    budget: Budget | None = None,
    *,
    shared: bool = False,
    usd_per_run: float | None = None,
    seconds_per_run: float | None = None,
) -> Plan:
    """Plan the next question. Its seed is not used, and prices default to those of its stored runs.

    `budget` is for all candidates together. It is the gate's own, or if `shared` the proposer's too.
    """
    policy = question.policy
    noise = measure(question)
    price = noise.usd_per_run if usd_per_run is None else usd_per_run
    seconds = noise.seconds_per_run if seconds_per_run is None else seconds_per_run
    budget = budget or Budget(policy.max_runs * policy.attempts, policy.budget_usd)
    total = _runs_within(budget, price)
    test = _PlannedTest(question, noise)
    for_gate = round(total * GATE_SHARE) if shared else total
    if shared and test.exact:
        for_gate = min(total, max(for_gate, test.enough_runs()))
    advice = _advise(test, total, for_gate, shared)
    runs = min(for_gate, policy.max_runs)
    return Plan(
        cases=len(question.cases),
        noise=noise,
        holds_for=test.holds_for,
        exact=test.exact,
        total_runs=total,
        total_usd=None if price is None else total * price,
        hours=None if seconds is None else total * seconds / question.concurrency / 3600,
        runs_to_accept=test.runs_to_accept(),
        runs_to_reject=test.runs_to_reject(),
        enough_runs=test.enough_runs(),
        smallest_gain=test.smallest_gain(runs),
        chance=test.power(test.edge, runs),
        sharing=[_shared_cost(question, noise, met) for met in SHARES_MET if question.shares],
        advice=advice,
        shortfall=shortfall(question, Budget(runs, budget.usd), price),
    )


def shortfall(question: Question, budget: Budget, usd_per_run: float | None = None) -> str | None:
    """Why the budget is too small for one verdict, and which would do. None if it is large enough."""
    noise = measure(question)
    price = noise.usd_per_run if usd_per_run is None else usd_per_run
    test = _PlannedTest(question, noise)
    runs = _runs_within(budget, price)
    fewest = test.enough_runs(HUGE_GAIN)
    if runs >= fewest:
        return None

    def amount(count: int) -> str:
        return f"{count:,} runs" + (f" (${ceil(count * price * 100) / 100:,.2f})" if price else "")

    cap = "max_runs allows" if runs == budget.runs else f"${budget.usd:,.2f} buys"
    opening = f"The budget is too small for one verdict: {cap} {runs:,} runs"
    if test.exact:
        return f"{opening}, and running each case takes {amount(fewest)}."
    return (
        f"{opening}, and even a very large gain needs {amount(fewest)}. "
        f"To find a gain of {test.edge:g}, allow {amount(test.enough_runs())}."
    )


def measure(question: Question) -> Noise:
    """Measure the baseline's score, noise and price from its stored runs."""
    by_case = [runs for runs in StoredRuns(question).unread.values() if runs]
    runs = [run for case in by_case for run in case]
    repeated = [[run.score for run in case] for case in by_case if len(case) > 1]
    variances = [_variance(scores) for scores in repeated]
    variance = 0.0 if question.deterministic else fmean(variances) if variances else None
    return Noise(
        runs=len(runs),
        score=fmean(fmean(run.score for run in case) for case in by_case) if runs else None,
        repeated=len(repeated),
        flaky=sum(min(scores) < max(scores) for scores in repeated),
        variance=variance,
        band=None if variance is None else 1.96 * sqrt(2 * variance / len(question.cases)),
        usd_per_run=fmean(run.cost_usd for run in runs) if runs else None,
        seconds_per_run=fmean(run.latency_s for run in runs) if runs else None,
    )


class _PlannedTest:
    """The tests of one question, the protected slices' included, in runs."""

    def __init__(self, question: Question, noise: Noise, met: float = 1.0) -> None:
        self.question = question
        self._met = met
        self.noise = noise
        self.holds_for = holds_for(question)
        self.exact = is_exact(question)
        self.edge = question.bounds[1] - question.bounds[0]
        measured = noise.variance is not None and noise.repeated >= min(10, len(question.cases))
        self._variance = 2 * (noise.variance or 0) if measured and not question.deterministic else None
        self._census = 2 * len(question.cases) - min(noise.runs, len(question.cases))
        self._audit = 2 * DETERMINISTIC_PAIRS * (1 if question.claim == "better" else 2)
        self._slices = sum(2 * self._slice_pairs(name) for name in question.policy.protected)

    def power(self, gain: float, runs: int) -> float:
        if self.exact:
            return float(runs >= self._census + self._audit)
        pairs = (runs - self._slices) // 2
        if self.holds_for == "new cases":
            pairs = min(pairs, len(self.question.cases) - len(self.question.repeats))
        return self._walk(gain).power(pairs)

    def runs_to_accept(self) -> int:
        if self.exact:
            return self._census + self._audit
        pairs = self._walk(self.edge).mean_pairs()
        return self._slices + 2 * (pairs + self._look_pairs(pairs))

    def runs_to_reject(self) -> int:
        mirrored = self._walk(self.edge)._replace(alpha=BETA, beta=self.question.alpha)
        return self._census if self.exact else self._slices + 2 * mirrored.mean_pairs()

    def enough_runs(self, gain: float = 0.0) -> int:
        if self.exact:
            return self._census + self._audit
        return self._slices + 2 * self._walk(max(gain, self.edge)).enough_pairs()

    def smallest_gain(self, runs: int) -> float | None:
        if self.power(1.0, runs) < ENOUGH:
            return None
        if self.exact:
            return self.edge
        return round(least(lambda gain: self.power(gain, runs) >= ENOUGH, self.edge / 2, 1), 4)

    def under(self, **changes: float) -> "_PlannedTest":
        policy = self.question.policy.model_copy(update=changes)
        return _PlannedTest(replace(self.question, policy=policy, attempt=1, claim="better"), self.noise)

    def _walk(self, gain: float) -> Walk:
        variance = USUAL_VARIANCE if self._variance is None else self._variance + self.edge / 4
        return Walk(gain, self.edge, self.question.alpha, variance * self._met)

    def _look_pairs(self, drawn: int) -> int:
        """What the unprotected slices need before an accept, beyond their share of the pairs drawn."""
        cases = self.question.cases
        sizes = Counter(name for slices in cases.values() for name in set(slices))
        return sum(
            max(0, LOOK_PAIRS - drawn * size // len(cases))
            for name, size in sizes.items()
            if name not in self.question.policy.protected
        )

    def _slice_pairs(self, name: str) -> int:
        if self.question.deterministic:
            return sum(name in slices for slices in self.question.cases.values())
        margin = self.question.policy.protected[name]
        return Walk(margin, margin, self.question.alpha, beta=SLICE_BETA).mean_pairs()


def _shared_cost(question: Question, noise: Noise, met: float) -> SharedCost:
    """A pair that does not meet the edit adds no noise, and costs one run, or none with a recording."""
    test = _PlannedTest(question, noise, met)
    return SharedCost(
        met=met,
        to_accept=round(test.runs_to_accept() * (1 + met) / 2),
        to_reject=round(test.runs_to_reject() * (1 + met) / 2),
        to_reject_recorded=round(test.runs_to_reject() * met),
    )


def _advise(test: _PlannedTest, total: int, for_gate: int, shared: bool) -> Advice:
    """Keep `min_gain` if one candidate can show it, and allow as many attempts as the rest pays for."""
    policy = test.question.policy
    min_gain = policy.min_gain
    while min_gain < HUGE_GAIN:
        trial = test.under(min_gain=min_gain, max_runs=max(2, min(for_gate, MAX_RUNS)), attempts=1)
        if trial.exact or trial.runs_to_accept() * 1.5 <= for_gate:
            break
        min_gain = round(max(min_gain + 0.01, min_gain * 1.1), 2)
    test = test.under(min_gain=min_gain, attempts=2)
    spare = for_gate - test.runs_to_accept()
    attempts = min(MOST_ATTEMPTS, 1 + max(0, spare) // test.runs_to_reject())
    if shared:
        for_gate = min(for_gate, MOST_ATTEMPTS * test.enough_runs())
    return Advice(dev_runs=total - for_gate, gate_runs=for_gate, attempts=attempts, min_gain=min_gain)


def _runs_within(budget: Budget, usd_per_run: float | None) -> int:
    return max(0, int(min(budget.runs, budget.usd / usd_per_run + 1e-9))) if usd_per_run else budget.runs


def _variance(scores: list[float]) -> float:
    mean = fmean(scores)
    return sum((score - mean) ** 2 for score in scores) / (len(scores) - 1)
