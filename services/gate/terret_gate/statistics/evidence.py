"""Gathers the evidence for one question, a round of pairs at a time."""

from collections.abc import Mapping, Sequence
from math import log
from random import Random

from terret.api.gate.verdicts import HoldsFor, Limit
from terret.errors import Invalid
from terret_gate.statistics.failures import GuardedComparison
from terret_gate.statistics.meter import Meter
from terret_gate.statistics.pairs import PairSource
from terret_gate.statistics.pool import Pool
from terret_gate.statistics.power import ENOUGH, Walk
from terret_gate.statistics.question import Arm, Pair, Question
from terret_gate.statistics.sampling import (
    CaseEstimates,
    DistinctSampler,
    Draw,
    EvenSampler,
    NoiseWeightedSampler,
)

SLICE_BETA = 0.05
VETO_EDGE = 0.2
"""The harm that the bet on an unprotected slice is sized for."""
PROMISING = log(3)
POOLED_STAKE = 1.3
"""The pool's estimate is quieter than a pair's, so its stakes are about this much higher."""
POOL_CAUTION = log(1.2)
"""Stored runs score a little high, since a test that rejects tends to end on the baseline's luck."""
POOL_CREDIT = log(8)
"""The most that stored runs can hold off a rejection on fresh pairs, should the provider have improved."""
LARGEST_ROUND = 512
CACHED_IN_A_ROW = 32


def holds_for(question: Question) -> HoldsFor:
    """What a verdict will hold for: new cases, if the suite has enough of them or more than can be run."""
    size = len(question.cases.keys() - question.repeats)
    affordable = question.policy.max_runs // 2
    floor, target = question.bounds
    edge = target - floor
    if size > affordable or Walk(edge, edge, question.alpha).power(size) >= ENOUGH:
        return "new cases"
    return "this suite"


def is_exact(question: Question) -> bool:
    """Whether every case is run once, and the verdict is the plain result."""
    affordable = len(question.cases) <= question.policy.max_runs // 2
    return question.deterministic and affordable and holds_for(question) == "this suite"


class Evidence:
    """A question's comparisons, on the suite and on each slice, and the draws that feed them."""

    def __init__(self, question: Question, meter: Meter, pairs: PairSource) -> None:
        if not question.cases:
            raise Invalid("The suite has no cases.")
        self.question = question
        self.meter = meter
        self.holds_for = holds_for(question)
        self.ids = sorted(question.cases)
        self.everything = range(len(self.ids))
        self.members: dict[str, list[int]] = {}
        for index, case in enumerate(self.ids):
            for name in dict.fromkeys(question.cases[case]):
                self.members.setdefault(name, []).append(index)
        missing = sorted(question.policy.protected.keys() - self.members.keys())
        if missing:
            raise Invalid(f"The policy protects the slice {missing[0]!r}, but no case is in it.")
        self.suite = GuardedComparison(*question.bounds, question.alpha)
        self.slices = {name: self._comparison_for(name) for name in sorted(self.members)}
        self.vetoed: str | None = None
        self.stored_runs = pairs.stored_runs
        self.sample: list[tuple[Pair, float]] = []
        """The pairs that were drawn from the whole suite, each with the weight of its draw."""
        self.costs = [0.0, 0.0]
        self.latencies = [0.0, 0.0]
        """Totals for the baseline and the candidate, weighted to stand for the whole suite."""
        self._pairs = pairs
        self._estimates = CaseEstimates(len(self.ids))
        self._limit: Limit | None = None
        self._cached = 0
        self._trusts_stored_runs = question.pinned or question.deterministic
        self._pool: Pool | None = None
        self._pooled_support = 0.0
        """The pool's support, which can only call for fresh pairs."""
        self._stored_share = 1.0
        """The share of recent draws that found a stored run."""
        self._has_seen_stored_runs = question.deterministic
        if not question.deterministic:
            self._learn_from_guides()
        self._learn_from_stored_runs()

    @property
    def limit(self) -> Limit | None:
        """What has ended the drawing, if anything has."""
        return self.meter.limit or self._limit

    def sampler(self, name: str | None = None) -> DistinctSampler | NoiseWeightedSampler:
        """The sampler for a slice, or for the whole suite."""
        random = Random(f"{self.question.seed} {name!r}")
        if name is None and self.holds_for == "new cases":
            return DistinctSampler(self._distinct_cases(), random)
        scope = self.everything if name is None else self.members[name]
        return NoiseWeightedSampler(scope, random, self._estimates)

    def even_sampler(self) -> DistinctSampler | EvenSampler:
        """A sampler that draws every case of the suite alike."""
        random = Random(f"{self.question.seed} cost")
        if self.holds_for == "new cases":
            return DistinctSampler(self._distinct_cases(), random)
        return EvenSampler(self.everything, random)

    def further_cases(self, count: int) -> list[int]:
        """An even sample of the suite. For new cases, it has only those that the test did not draw."""
        random = Random(f"{self.question.seed} interval")
        if self.holds_for == "this suite":
            return EvenSampler(self.everything, random).draw(count, 1).cases
        used = {pair.case for pair, _ in self.sample}
        unused = [case for case in self._distinct_cases() if self.ids[case] not in used]
        return DistinctSampler(unused, random).draw(count, 1).cases

    def _distinct_cases(self) -> list[int]:
        return [case for case in self.everything if self.ids[case] not in self.question.repeats]

    def round_size(self, done: int) -> int:
        """The pairs in the next round: enough to keep the runner busy, and more as a test goes on."""
        # Where runs are free, it is a round's own overhead that takes the time.
        if self.meter.is_free:
            share = 3
        elif self.question.deterministic:
            share = 8
        else:
            share = 64
        grown = min(done // share, LARGEST_ROUND)
        if self.question.deterministic:
            return min(LARGEST_ROUND, max(self.question.concurrency, 8, grown))
        # Weighing the cases for a round of reruns takes time in proportion to their number.
        weighing = len(self.ids) // 500 if self.holds_for == "this suite" else 0
        # The runs of a pair that shares replies go one after the other.
        at_once = self.question.concurrency // (1 if self.question.shares else 2)
        return max(at_once, 4, grown, weighing)

    async def pairs(self, cases: Sequence[int], against: Arm, reuse: bool) -> list[Pair]:
        """Make a pair for each case, and note whether the cases or the fresh answers have run out."""
        ids = [self.ids[case] for case in cases]
        if not ids:
            self._limit = "cases"
        reuse = reuse and against == "baseline" and self._pairs.can_reuse
        pairs = await self._pairs.run(ids, against, reuse)
        for pair in pairs:
            self._cached = self._cached + 1 if self.is_repeat(pair) else 0
        if self._cached >= CACHED_IN_A_ROW:
            self._limit = "cache"
        return pairs

    def is_repeat(self, pair: Pair) -> bool:
        """Whether a cache gave one of the pair's answers, so that it is no new evidence."""
        return (pair.baseline.cached or pair.candidate.cached) and not self.question.deterministic

    async def advance(
        self, comparison: GuardedComparison, sampler: DistinctSampler | NoiseWeightedSampler
    ) -> None:
        """Draw one round, run it and bet on it."""
        self._learn_from_stored_runs()
        screening = comparison is self.suite and self._screens()
        reuse = screening or (self._trusts_stored_runs and self._pairs.can_reuse)
        pool = self._pool if reuse and comparison is self.suite else None
        stake = comparison.stake * (POOLED_STAKE if pool else 1)
        draw = sampler.draw(self.round_size(comparison.pairs), stake)
        pairs = await self.pairs(draw.cases, self.question.against, reuse)
        self._bet(comparison, draw, pairs, screening, pool)
        if pool:
            self._pooled_support, doubt = pool.evidence(comparison.floor, comparison.target, draw.high)
            comparison.pool(max(doubt - POOL_CAUTION, -POOL_CREDIT))
        comparison.mark(self.meter.runs)
        if comparison.never_runs:
            self._limit = "failures"

    async def rerun_unanswered(self) -> None:
        """Where every case was used, run again those that the baseline failed, while that brings answers."""
        if self._limit != "cases":
            return
        waiting = [pair.case for pair, _ in self.sample if not pair.baseline.answered]
        while waiting and self.suite.lacks_answers and not self.meter.limit:
            failed_again = []
            size = self.round_size(self.suite.pairs)
            for start in range(0, len(waiting), size):
                for pair in await self._pairs.run(
                    waiting[start : start + size], self.question.against, False
                ):
                    if not pair.baseline.answered:
                        failed_again.append(pair.case)
                    elif pair.answered and not self.is_repeat(pair):
                        self.suite.observe_late_answer(pair)
                if self.suite.passed is not None:
                    self._limit = None
                    return
            if len(failed_again) == len(waiting):
                return
            waiting = failed_again

    async def advance_slices(
        self, samplers: Mapping[str, DistinctSampler | NoiseWeightedSampler], each: int
    ) -> None:
        """Draw some pairs from each of these slices, run them as one round and bet on them."""
        draws = {name: sampler.draw(each, self.slices[name].stake) for name, sampler in samplers.items()}
        cases = [case for draw in draws.values() for case in draw.cases]
        pairs = await self.pairs(cases, self.question.against, self._trusts_stored_runs)
        for place, (name, draw) in enumerate(draws.items()):
            self._bet(self.slices[name], draw, pairs[place * each : (place + 1) * each])
            self.slices[name].mark(self.meter.runs)

    def _bet(
        self,
        comparison: GuardedComparison,
        draw: Draw,
        pairs: Sequence[Pair],
        screening: bool = False,
        pool: Pool | None = None,
    ) -> None:
        bounds = draw.low, draw.high
        for case, weight, guess, pair in zip(draw.cases, draw.weights, draw.guesses, pairs, strict=False):
            old = pair.baseline.score
            new = pair.candidate.score
            estimate = draw.centre + (pair.gain - guess) / weight
            if self.is_repeat(pair):
                comparison.discount(estimate, draw.low)
                continue
            pooled = pool is not None and pair.answered
            comparison.observe_pair(pair, estimate, weight, bounds, trusted=not screening, pooled=pooled)
            if pair.answered:
                self._estimates.add_gain(case, pair.gain)
            self._estimates.add_scores(case, [new] if screening and pair.reused else [old, new])
            if pool and pooled:
                pool.add(case, weight, estimate, old, pair.reused)
                self._stored_share += (pair.reused - self._stored_share) / 16
            if comparison is self.suite:
                self.sample.append((pair, weight))
                if not screening:
                    self._add_cost_and_latency(pair, weight)
                self._watch_slices(pair, weight, draw, trusted=not screening)

    async def each_once(self, scope: Sequence[int], against: Arm) -> list[Pair]:
        """A pair for each case, in order. Some are missing if the budget ended."""
        pairs: list[Pair] = []
        while len(pairs) < len(scope) and not self.limit:
            size = min(LARGEST_ROUND, max(self.question.concurrency, 32, len(pairs)))
            pairs += await self.pairs(scope[len(pairs) : len(pairs) + size], against, reuse=True)
        return pairs

    def settle(self, pairs: list[Pair]) -> None:
        """Decide the suite and its slices on a pair for every case."""
        policy = self.question.policy
        self.suite.settle_pairs(pairs, policy.min_gain if self.question.claim == "better" else -policy.margin)
        self.sample = [(pair, 1.0) for pair in pairs]
        for pair in pairs:
            self._add_cost_and_latency(pair, 1.0)
        for name, comparison in self.slices.items():
            members = [pairs[case] for case in self.members[name]]
            comparison.settle_pairs(members, -policy.protected.get(name, policy.margin))
            if comparison.passed is False:
                self.vetoed = self.vetoed or name

    def _learn_from_guides(self) -> None:
        for index, case in enumerate(self.ids):
            scores = self.question.guide.get(case)
            if scores:
                self._estimates.add_scores(index, scores)

    def _learn_from_stored_runs(self) -> None:
        """Use the baseline's stored scores, once, for early rejection and to steer the draws.

        This waits while pairs start from recordings, since the scores would reveal how those end.
        """
        if self._has_seen_stored_runs or self._pairs.reads_recordings:
            return
        self._has_seen_stored_runs = True
        stored = {}
        for index, case in enumerate(self.ids):
            runs = self.stored_runs.unread.get(case)
            if runs:
                stored[index] = [run.score for run in runs]
        if stored and self.question.against == "baseline":
            self._pool = Pool(len(self.ids), stored)
        # Where stored runs can lead to an accept, draws that had seen the unread ones would bias it.
        if not self._trusts_stored_runs:
            for index, scores in stored.items():
                self._estimates.add_scores(index, scores)

    def _comparison_for(self, name: str) -> GuardedComparison:
        question = self.question
        protected = self.question.policy.protected
        if name in protected:
            comparison = GuardedComparison(-protected[name], 0.0, question.alpha, SLICE_BETA)
        else:
            harm = question.bounds[0]
            share = question.policy.alpha / (len(self.members) - len(protected))
            comparison = GuardedComparison(harm - VETO_EDGE, harm, question.alpha, share)
        comparison.is_slice = True
        return comparison

    def _screens(self) -> bool:
        """Whether to run the candidate alone, against stored runs that can reject it but not accept it."""
        return (
            self._pool is not None
            and not self._trusts_stored_runs
            and self._pairs.can_reuse
            and self._stored_share > 0.5
            and self._pooled_support + self.suite.support.log_wealth < PROMISING
            # Where each case is used once, most must be left for fresh pairs.
            and (self.holds_for == "this suite" or self.suite.pairs < len(self.ids) // 8)
        )

    def _add_cost_and_latency(self, pair: Pair, weight: float) -> None:
        if not pair.baseline.answered:
            return  # What a failure costs says nothing of what the baseline's work does.
        for arm, result in enumerate((pair.baseline, pair.candidate)):
            self.costs[arm] += result.cost_usd / weight
            self.latencies[arm] += result.latency_s / weight

    def _watch_slices(self, pair: Pair, weight: float, draw: Draw, trusted: bool) -> None:
        """A draw from the suite that falls in a slice is also a draw from that slice."""
        for name in sorted(set(self.question.cases[pair.case])):
            comparison = self.slices[name]
            if name in self.question.policy.protected:
                continue
            scale = 1.0
            reach = 1.0
            if draw.odds is not None:
                odds = draw.odds[self.members[name]]
                scale = float(odds.sum()) / len(odds)
                reach = scale / float(odds.min())
            estimate = pair.gain / weight * scale
            comparison.observe_pair(pair, estimate, weight / scale, (-reach, reach), trusted=trusted)
            if comparison.harm_is_proven:
                self.vetoed = self.vetoed or name
