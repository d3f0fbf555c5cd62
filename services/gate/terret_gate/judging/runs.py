"""A question's runs: made by workers, or read back from the store."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Self
from zlib import crc32

import msgspec
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import DatabaseDown, Invalid, Refused, Unavailable
from terret.policy import MAX_RUNS
from terret_gate.domain.events import QuestionRecord
from terret_gate.judging.prices import DearestPrices, MeanPrices
from terret_gate.judging.questions import load_question
from terret_gate.statistics import (
    Arm,
    Job,
    Question,
    Result,
    is_probe,
    is_shared,
    reads_recording,
    recording_number,
)
from terret_gate.store import GateStore
from terret_gate.tables import results
from terret_runtime.database import upsert
from terret_trials.gateway.upstreams import meters_agent
from terret_trials.runs import Cap, Run, RunRequest, Setup, Sharing


class QuestionRuns:
    """One question's runs, with what each is charged."""

    def __init__(self, store: GateStore, agent: str, record: QuestionRecord, question: Question) -> None:
        terms = record.terms
        self._store = store
        self._number = record.number
        self.question = question
        self._method = record.method
        self._recordings = record.recordings
        self.setup = Setup(agent=agent, suite=terms.suite, runner=terms.runner, rules=record.rules)
        self._candidate_setup = self.setup.model_copy(
            update={"runner": terms.candidate_runner or terms.runner}
        )
        self.arms: dict[Arm, str] = {"baseline": terms.baseline}
        if not terms.is_pilot:
            self.arms["candidate"] = terms.candidate
        if terms.anchor != terms.baseline:
            self.arms["anchor"] = terms.anchor
        self._unsaved = set(self.arms.values())
        self.made: dict[Job, Result] = {}
        """Each with the cost that it reported."""
        self.lost = 0
        """Runs of unknown cost that were started and never reported, since the last write-off."""
        self.cap: Cap | None = None
        """The hard cap on the model calls of the runs that are made from now on."""
        self.protection: set[str] = set()
        self._stored = [result for on_case in question.stored.values() for result in on_case]
        self.worked_before = any(result.score for result in self._stored)
        self.dearest_usd = max((result.cost_usd for result in self._stored if not result.failed), default=0.0)
        self._scorer_is_flaky = False
        self._failed: dict[Job, str] = {}
        """The runs that failed with no word of their cost, and how."""
        self._prices = self._new_prices()
        self._charges: dict[Job, float] = {}
        """For the runs that the statistics have been given."""

    @classmethod
    async def load(cls, store: GateStore, agent: str, record: QuestionRecord) -> Self:
        """A question that was asked before, with every run that was made for it."""
        runs = cls(store, agent, record, await load_question(store, agent, record))
        await runs.load_stored()
        return runs

    @property
    def cost_usd(self) -> float:
        """What was paid for all the runs so far."""
        return sum(self._charged(job).paid_usd for job in self.made)

    def setup_of(self, arm: Arm) -> Setup:
        """What an arm's runs are made with. A candidate may come with a runner of its own."""
        return self._candidate_setup if arm == "candidate" else self.setup

    async def load_stored(self) -> None:
        """Read back every run that was made for this question, and get ready to replay from the first."""
        self._prices = self._new_prices()
        self._charges = {}
        self.made = {job: result._replace(replayed=True) for job, result in self.made.items()}
        for arm, digest in self.arms.items():
            for run in await self._store.trials.stored(self.setup_of(arm), digest):
                job = Job(arm, run.case, run.trial)
                if run.trial // MAX_RUNS == self._number and job not in self.made:
                    self._add(job, run, replayed=True)

    async def make(self, jobs: Sequence[Job]) -> list[Result]:
        """The jobs' results. Workers make those that have not been made."""
        trials = self._store.trials
        for digest in list(self._unsaved):
            await trials.save_harness(await self._store.files(self.setup.agent, digest))
            self._unsaved.remove(digest)
        missing = [job for job in jobs if job not in self.made]
        if missing:
            made = await self._request_by_runner(missing)
            for job in missing:
                self._add(job, made[job], replayed=False)
        else:
            await asyncio.sleep(0)  # or resuming a long judgement would hold up the whole service
        return self._charge_and_return(jobs)

    async def only_candidate_breaks(self, jobs: Sequence[Job]) -> bool:
        """Whether the runner and its scorer, which broke on these jobs, work without the candidate.

        That takes a fresh run, since a stored one may be from before they broke.
        A scorer that has failed on any of the baseline's outputs does not work.
        """
        if all(job.arm != "candidate" for job in jobs):
            return False
        spare = Job("baseline", jobs[0].case, (self._number + 1) * MAX_RUNS - 1)
        while spare in self.made:
            spare = spare._replace(trial=spare.trial - 1)
        try:
            results = await self.make([spare, *(job for job in jobs if job.arm != "candidate")])
        except DatabaseDown:
            raise
        except (Invalid, Unavailable):
            return False
        # A run that failed was never scored, so it cannot show that the scorer works.
        return results[0].answered and not self._scorer_is_flaky

    async def replay(self, jobs: Sequence[Job]) -> list[Result]:
        """The results of jobs that were all made before."""
        if any(job not in self.made for job in jobs):
            raise Refused(
                "The verdict does not follow from the stored runs: they call for one that is not stored."
            )
        return self._charge_and_return(jobs)

    async def save_results(self, sql: AsyncConnection, judgement: int) -> None:
        """Store the scores for later questions, in the order of their trials and never of their finishing."""
        by_arm = defaultdict(list)
        for job in sorted(self.made):
            result = self.made[job]
            if self.setup_of(job.arm) != self.setup:
                continue  # later questions would take it for a run of the runner in force
            if not (is_probe(job) or result.recorded) and result.capped_at_usd is None:
                by_arm[job.arm].append((job.case, self._charged(job)._replace(replayed=True)))
        key = {"agent": self.setup.agent, "judgement": judgement}
        rows = [
            {**key, "harness": self.arms[arm], "arm": arm, "body": msgspec.json.encode(scores)}
            for arm, scores in by_arm.items()
        ]
        await upsert(sql, results, rows)

    def _request_for(self, job: Job) -> RunRequest:
        return RunRequest(self.arms[job.arm], job.case, job.trial)

    def _sharing(self, jobs: Sequence[Job]) -> dict[RunRequest, Sharing]:
        """The pairs among these jobs that share replies, by their first runs."""
        sharing = {}
        for first, second in pairwise(jobs if self.question.shares else ()):
            is_pair = is_shared(first) and (first.case, first.trial) == (second.case, second.trial)
            if is_pair and self.arms[first.arm] != self.arms[second.arm]:
                baseline = self.arms[second.arm if first.arm == "candidate" else first.arm]
                sharing[self._request_for(first)] = Sharing(
                    recording=f"{self._recordings} {baseline} {recording_number(first)}",
                    partner=self._request_for(second),
                    baseline=baseline,
                    reads=reads_recording(first),
                )
        return sharing

    async def _request_by_runner(self, jobs: Sequence[Job]) -> dict[Job, Run]:
        """Two runners work at the same time, so that a provider's bad minute falls on both."""
        if self._candidate_setup == self.setup:
            return await self._request(self.setup, jobs)
        by_setup = defaultdict(list)
        for job in jobs:
            by_setup[self.setup_of(job.arm)].append(job)
        tasks = [asyncio.create_task(self._request(setup, own)) for setup, own in by_setup.items()]
        try:
            parts = await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)  # each counts the runs that this cuts off
        return {job: run for part in parts for job, run in part.items()}

    async def _request(self, setup: Setup, jobs: Sequence[Job]) -> dict[Job, Run]:
        requests = [self._request_for(job) for job in jobs]
        trials = self._store.trials
        config = await trials.config(setup.runner)
        lost_counts: list[int] = []
        try:
            runs = await trials.run(
                setup, requests, lost_counts.append, sharing=self._sharing(jobs), cap=self.cap
            )
            return dict(zip(jobs, runs, strict=True))
        except Unavailable:
            if config.url:
                lost_counts.clear()  # a request that reached nobody cost nothing
            raise
        finally:
            if not meters_agent(config):
                self.lost += sum(lost_counts)

    def _new_prices(self) -> DearestPrices | MeanPrices:
        return DearestPrices(self._stored) if self._method > 1 else MeanPrices(self._stored)

    def _charge_and_return(self, jobs: Sequence[Job]) -> list[Result]:
        new = {job: self.made[job] for job in jobs if job not in self._charges}
        self._charges |= self._prices.charge(new, self._failed)
        return [self._charged(job) for job in jobs]

    def _charged(self, job: Job) -> Result:
        if job not in self._failed:
            return self.made[job]
        return self.made[job]._replace(cost_usd=self._charges.get(job, self.dearest_usd))

    def _add(self, job: Job, run: Run, replayed: bool) -> None:
        failed = run.failure is not None and self._method > 1
        self.made[job] = Result(
            score=run.score,
            cost_usd=run.cost_usd,
            latency_s=run.seconds,
            cached=run.cached,
            provider_failure=run.provider_failure,
            replayed=replayed,
            failed=failed,
            capped_at_usd=run.capped_at_usd,
            output=crc32(msgspec.json.encode(run.output)) if self.question.scores_outputs else None,
            saved_usd=run.saved_usd,
            shared_calls=run.shared_calls,
            diverged_at=run.diverged_at,
            recorded=run.recorded,
        )
        if run.rescored and job.arm != "candidate":
            self._scorer_is_flaky = True
        if run.failure and not run.metered:
            self._failed[job] = run.failure
        self.dearest_usd = max(self.dearest_usd, run.cost_usd)
        self.protection.add(run.protection)
