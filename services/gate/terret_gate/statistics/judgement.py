"""The tests of a judgement, in their order: protected slices, cost where it is claimed, and the suite."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Literal

from terret.api.gate.verdicts import Decision, Finding, SliceFinding, Verdict
from terret_gate.statistics import wording
from terret_gate.statistics.bets import Comparison
from terret_gate.statistics.evidence import Evidence, is_exact
from terret_gate.statistics.failures import GuardedComparison
from terret_gate.statistics.question import Arm, Pair

Progress = Callable[[int, float, Callable[[], Finding]], object]
"""Told the runs and dollars after each round, and given a way to ask for the suite's evidence so far."""

OUTCOMES: dict[bool | None, Literal["cleared", "harmed", "open"]] = {
    True: "cleared",
    False: "harmed",
    None: "open",
}
COST_CEILING = 2
"""Costs are bet on up to this many times the dearest run of a first round."""


class Judgement:
    """Runs a question's tests, and draws the conclusion from them."""

    def __init__(self, evidence: Evidence, progress: Progress | None) -> None:
        self.evidence = evidence
        self._progress = progress
        self._question = evidence.question
        self._policy = evidence.question.policy
        self._exact = is_exact(evidence.question)
        self._cheaper: bool | None = None
        self._added_cost: float | None = None

    async def test(self) -> None:
        """Run each test in turn, until one does not pass."""
        for name in sorted(self._policy.protected):
            await self._certify(name)
            if not self.evidence.slices[name].passed:
                return
        if self._question.claim == "cheaper":
            self._cheaper = await self._is_cheaper()
            if not self._cheaper:
                return
        await self._test_suite()

    def conclude(self) -> tuple[Decision, str]:
        """The decision on the evidence so far, and the reason for it."""
        return self._early_end() or self._conclude_suite()

    def _early_end(self) -> tuple[Decision, str] | None:
        """The decision, where a test that comes before the suite's did not pass."""
        evidence = self.evidence
        for name in sorted(self._policy.protected):
            if evidence.slices[name].passed is None:
                return "inconclusive", wording.unfinished(evidence, f"the protected slice {name!r}")
            if not evidence.slices[name].passed:
                return "rejected", wording.harmed(evidence, name)
        if self._question.claim == "cheaper":
            if self._cheaper is None:
                return "inconclusive", wording.unfinished(evidence, "the saving")
            if not self._cheaper:
                return "rejected", wording.no_saving(evidence, self._added_cost)
        return None

    def _conclude_suite(self) -> tuple[Decision, str]:
        evidence = self.evidence
        if evidence.suite.passed is False:
            return "rejected", wording.too_small(evidence)
        if evidence.vetoed:
            return "rejected", wording.harmed(evidence, evidence.vetoed)
        if evidence.suite.passed is None:
            return "inconclusive", wording.unfinished(evidence, "the gain")
        for what, totals, cap in (
            ("cost", evidence.costs, self._policy.max_added_cost),
            ("latency", evidence.latencies, self._policy.max_added_latency),
        ):
            if cap is not None and totals[1] > totals[0] * (1 + cap + 1e-9):
                return "rejected", wording.over_cap(what, _added(totals), cap)
        return "accepted", wording.accepted(evidence, self._cost())

    async def census(self, scope: Sequence[int], against: Arm) -> list[Pair]:
        """A pair for every case, in order. Some are missing if the budget ended."""
        # In a drawn order, a long stretch of zeros means an outage and not a hard part of the suite.
        shuffled = Random(f"{self._question.seed} census").sample(scope, len(scope))
        pairs = await self.evidence.each_once(shuffled, against)
        if len(pairs) < len(scope):
            return pairs
        # This runs only the pairs that were dropped since, for having met an outage.
        return await self.evidence.pairs(scope, against, reuse=False)

    async def _certify(self, name: str) -> None:
        comparison = self.evidence.slices[name]
        scope = self.evidence.members[name]
        if not self._question.deterministic:
            return await self._bet(comparison, name)
        pairs = await self.census(scope, self._question.against)
        if len(pairs) == len(scope):
            comparison.settle_pairs(pairs, comparison.floor)
        return self.report()

    async def _test_suite(self) -> None:
        evidence = self.evidence
        if not self._exact:
            await self._bet(evidence.suite)
            return await evidence.rerun_unanswered()
        pairs = await self.census(evidence.everything, self._question.against)
        if len(pairs) == len(evidence.everything):
            evidence.settle(pairs)
        return self.report()

    async def _bet(self, comparison: GuardedComparison, name: str | None = None) -> None:
        evidence = self.evidence
        sampler = evidence.sampler(name)
        while comparison.passed is None and not evidence.limit and not evidence.vetoed:
            await evidence.advance(comparison, sampler)
            self.report()

    async def _is_cheaper(self) -> bool | None:
        """A second bet, on cost against the baseline. None where it stayed open."""
        evidence = self.evidence
        if self._exact:
            return await self._is_exactly_cheaper()
        sampler = evidence.even_sampler()
        pairs = await evidence.pairs(sampler.draw(8, 1).cases, "baseline", reuse=False)
        while pairs and not any(pair.answered for pair in pairs) and not evidence.limit:
            pairs = await evidence.pairs(sampler.draw(8, 1).cases, "baseline", reuse=False)
        if not _costs(pairs)[0]:
            return None if evidence.limit else False
        ceiling = COST_CEILING * max(max(pair.baseline.cost_usd, pair.candidate.cost_usd) for pair in pairs)
        typical = _costs(pairs)[0] / sum(pair.answered for pair in pairs)
        saving = Comparison(0.0, self._policy.min_saving * typical / ceiling, self._question.alpha)
        while saving.passed is None and not evidence.limit:
            drawn = sampler.draw(evidence.round_size(saving.pairs), 1).cases
            for pair in await evidence.pairs(drawn, "baseline", reuse=False):
                saved_usd = min(pair.baseline.cost_usd, ceiling) - min(pair.candidate.cost_usd, ceiling)
                if pair.answered and not evidence.is_repeat(pair):
                    saving.observe(saved_usd / ceiling, -1, 1)
                    pairs.append(pair)
            self.report()
        self._added_cost = _added(_costs(pairs))
        # The bet cannot see beyond its ceiling, so the whole bill must be lower too.
        return saving.passed and (self._added_cost or 0) < 0

    async def _is_exactly_cheaper(self) -> bool | None:
        everything = self.evidence.everything
        pairs = await self.census(everything, "baseline")
        self._added_cost = _added(_costs(pairs))
        if len(pairs) < len(everything):
            return None
        saving = -(self._added_cost or 0)
        return saving >= self._policy.min_saving - 1e-12

    def _cost(self) -> float | None:
        return _added(self.evidence.costs) if self._added_cost is None else self._added_cost

    def report(self) -> None:
        """Report the progress, if anyone listens."""
        if self._progress:
            meter = self.evidence.meter
            self._progress(meter.runs, meter.cost_usd, self.evidence.suite.finding)

    def verdict(self, decision: Decision, why: str) -> Verdict:
        """The verdict, without each version's own totals."""
        evidence = self.evidence
        question = self._question
        return Verdict(
            **dict(evidence.suite.finding()),
            decision=decision,
            why=why,
            claim=question.claim,
            holds_for=evidence.holds_for,
            exact=self._exact,
            alpha=question.alpha,
            confidence=1.0 if self._exact else 1 - 2 * question.alpha,
            runs=evidence.meter.runs,
            reused=evidence.stored_runs.read,
            cost_usd=evidence.meter.cost_usd,
            added_cost=self._cost(),
            added_latency=_added(evidence.latencies),
            slices={name: self._slice(name) for name in evidence.slices},
            limit=(evidence.limit or "failures") if decision == "inconclusive" else None,
        )

    def _slice(self, name: str) -> SliceFinding:
        comparison = self.evidence.slices[name]
        margin = self._policy.protected.get(name)
        passed = comparison.passed
        if margin is None and comparison.exact is None:
            passed = False if comparison.harm_is_proven else None
        return SliceFinding(
            **dict(comparison.finding()),
            outcome=OUTCOMES[passed],
            margin=margin,
        )


def _costs(pairs: Sequence[Pair]) -> list[float]:
    """Each arm's bill where both answered, since failing is no way to save."""
    pairs = [pair for pair in pairs if pair.answered]
    return [sum(pair.baseline.cost_usd for pair in pairs), sum(pair.candidate.cost_usd for pair in pairs)]


def _added(totals: Sequence[float]) -> float | None:
    return totals[1] / totals[0] - 1 if totals[0] else None
