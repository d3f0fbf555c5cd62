"""A simulated agent whose edits only some runs meet, and whose pairs share replies as the gateway has them.

A run costs $1. It meets the edit with some chance, 30% of the way through, or at once for an edit to the
system prompt. Until then the two versions make the same requests. Shared seeds are given no credit.
"""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import numpy as np

from terret_gate.statistics import (
    Budget,
    NoEvidence,
    Result,
    examine,
    is_shared,
    reads_recording,
    recording_number,
)
from tests.benchmarks.gate.worlds import POLICY, Agent, changed, finish, no_pause

CALLS = 10
SHARED_CALLS = 3


class Edit(NamedTuple):
    """`rates` are the pass rates of the runs that meet it. The others go as the baseline's do."""

    met: float
    rates: np.ndarray

    @classmethod
    def of(cls, agent, gain, kind, met):
        """An edit that adds `gain` to the suite's mean, or as much of it as the runs that meet it can."""
        mean = agent.baseline.mean()
        local = np.clip(gain / met, -0.98 * mean, 0.98 * (1 - mean)) if met else 0
        return cls(met, changed(agent.baseline, local, kind, agent.random))

    def overall(self, agent):
        """Each case's pass rate over all runs."""
        return agent.baseline + self.met * (self.rates - agent.baseline)


class Recording(NamedTuple):
    """A run of the baseline: the luck that settles which edits it meets, and its score."""

    route: float
    score: float


@dataclass
class SharingAgent(Agent):
    """Keeps the baseline's recordings, beside its stored runs."""

    recordings: dict = field(default_factory=dict)
    mishap: object = None
    """Given a job that reaches the provider, it may give a result to put in its place."""

    def judge_edit(self, edit, policy=POLICY, *, shares=True, **fields):
        """The verdict, or None where the gate gives none."""

        async def run(jobs):
            results = []
            while len(results) < len(jobs):
                job = jobs[len(results)]
                if shares and is_shared(job):
                    results += self._pair(edit, *jobs[len(results) : len(results) + 2])
                else:
                    results.append(self._fresh(job, edit.overall(self) if job.arm == "candidate" else None))
            for job, result in zip(jobs, results, strict=True):
                self._keep(job, result)
            return results

        question = self.question(policy, shares=shares, **fields)
        try:
            return finish(examine(question, run, Budget(policy.max_runs, inf), pause=no_pause))
        except NoEvidence:
            return None

    def promote(self, candidate):
        super().promote(candidate)
        self.recordings = {}

    def _keep(self, job, result):
        if result.answered and not result.recorded:
            self._scores.setdefault(job.case, []).append(result.score)
            if job.arm == "baseline":
                self.stored.setdefault(job.case, []).append(result)

    def _fresh(self, job, rates=None):
        rate = (self.baseline if rates is None else rates)[int(job.case)]
        usual = Result(float(self.random.random() < rate), cost_usd=1)
        return (self.mishap and self.mishap(job)) or usual

    def _pair(self, edit, first, second):
        key = first.case, recording_number(first)
        recording = self.recordings.get(key) if reads_recording(first) else None
        route = recording.route if recording else self.random.random()
        order = (
            sorted([first, second], key=lambda job: job.arm != "candidate") if recording else [first, second]
        )
        if route < edit.met:
            shared = SHARED_CALLS if edit.met < 1 else 0
            runs = [self._fresh(job, edit.rates if job.arm == "candidate" else None) for job in order]
        else:
            shared = CALLS
            runs = [Result(recording.score, cost_usd=1) if recording else self._fresh(first)] * 2
        recorded = bool(recording and shared)
        results = {}
        for job, run, is_free in zip(order, runs, (recorded, True), strict=True):
            results[job.arm] = run._replace(
                saved_usd=run.cost_usd * shared / CALLS if is_free else 0,
                shared_calls=shared,
                diverged_at=shared + 1 if shared < CALLS else None,
                recorded=recorded,
            )
        if results["baseline"].answered:
            self.recordings.setdefault(key, Recording(route, results["baseline"].score))
        return [results[first.arm], results[second.arm]]
