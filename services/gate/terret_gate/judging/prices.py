"""What a run is charged when it crashed or timed out, and so could not report its cost.

A price depends only on the runs that a judgement has seen so far, so a recomputation finds the same one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from terret_gate.statistics import Arm, Job, Result
from terret_trials.unknown_costs import UnknownCosts


class DearestPrices:
    """Charges a failed run as much as the dearest run that is known, on any arm, or more if it timed out."""

    def __init__(self, stored: Iterable[Result]) -> None:
        self._unknown = UnknownCosts()
        self._learn(result for result in stored if not result.failed)

    def charge(self, batch: Mapping[Job, Result], failed: Mapping[Job, str]) -> dict[Job, float]:
        """What each run of the next batch is charged."""
        self._learn(result for job, result in batch.items() if job not in failed)
        return {
            job: self._guess(result, failed[job]) if job in failed else result.cost_usd
            for job, result in batch.items()
        }

    def _learn(self, results: Iterable[Result]) -> None:
        for result in results:
            self._unknown.learn(result.cost_usd, result.latency_s)

    def _guess(self, result: Result, failure: str) -> float:
        return max(
            result.cost_usd,
            self._unknown.dearest_usd * self._unknown.count_failure(failure, result.latency_s),
        )


class MeanPrices:
    """Charges a failed run the mean of its arm. Verdicts of method 1 are recomputed with these prices."""

    def __init__(self, stored: Iterable[Result]) -> None:
        self._runs: Counter[Arm] = Counter()
        self._usd: defaultdict[Arm, float] = defaultdict(float)
        for result in stored:
            self._learn("baseline", result)

    def charge(self, batch: Mapping[Job, Result], failed: Mapping[Job, str]) -> dict[Job, float]:
        """What each run of the next batch is charged."""
        charges = {}
        for job, result in batch.items():
            if job in failed and not result.cost_usd:
                charges[job] = self._mean(job.arm)
            else:
                charges[job] = result.cost_usd
                self._learn(job.arm, result)
        return charges

    def _learn(self, arm: Arm, result: Result) -> None:
        if not result.provider_failure:
            self._runs[arm] += 1
            self._usd[arm] += result.cost_usd

    def _mean(self, arm: Arm) -> float:
        if self._runs[arm]:
            return self._usd[arm] / self._runs[arm]
        return sum(self._usd.values()) / max(1, self._runs.total())
