"""A question's runs: made by workers, or read back from the store."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from cachetools import LRUCache
from sqlalchemy import ColumnElement, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import DatabaseDown, Invalid, Refused, Unavailable
from terret.policy import MAX_RUNS
from terret_gate.events import Asked
from terret_gate.gate import Gate
from terret_gate.prices import DearestPrices, MeanPrices
from terret_gate.statistics import Arm, Job, Question, Result, is_probe
from terret_gate.tables import results
from terret_runtime.database import upsert
from terret_trials.runs import Run, RunRequest, Setup
from terret_trials.suites.cases import Case, fingerprint

GUIDE_RUNS = 60

_scores = msgspec.json.Decoder(list[tuple[str, Result]])
_repeats: LRUCache[str, frozenset[str]] = LRUCache(64)


async def question(gate: Gate, agent: str, asked: Asked) -> Question:
    terms = asked.terms
    config, cases = await gate.trials.config(terms.runner), await gate.trials.cases(terms.suite)
    # With a noisy runner, the runs that the baseline made as a candidate were selected for being good.
    usable = (results.c.harness == terms.baseline) & (
        true() if config.deterministic else results.c.arm != "candidate"
    )
    lasting = config.deterministic or config.pinned
    stored = await _by_case(gate, agent, asked.reuses if lasting else asked.recent, usable)
    guides = await _by_case(gate, agent, [] if config.deterministic else asked.guides, ~usable)
    return Question(
        cases={case.id: case.slices for case in cases},
        policy=terms.policy.model_copy(update={"alpha": terms.policy.alpha * asked.share}),
        seed=asked.seed,
        claim=terms.claim,
        attempt=asked.attempt,
        number=asked.number,
        deterministic=config.deterministic,
        pinned=config.pinned,
        anchored=terms.anchor != terms.baseline,
        stored=stored,
        guide={case: [run.score for run in runs[-GUIDE_RUNS:]] for case, runs in guides.items()},
        concurrency=config.concurrency,
        repeats=await repeats(terms.suite, cases) if asked.method > 1 else frozenset(),
        method=asked.method,
    )


async def repeats(suite: str, cases: Sequence[Case]) -> frozenset[str]:
    """The cases whose input repeats that of an earlier case, but for letter case and spacing."""
    if suite not in _repeats:
        _repeats[suite] = await asyncio.to_thread(_find_repeats, cases)
    return _repeats[suite]


def _find_repeats(cases: Sequence[Case]) -> frozenset[str]:
    first = {fingerprint(case.input): case.id for case in reversed(cases)}
    return frozenset(case.id for case in cases).difference(first.values())


async def _by_case(
    gate: Gate, agent: str, judgements: list[int], which: ColumnElement[bool]
) -> dict[str, list[Result]]:
    found = defaultdict(list)
    query = select(results.c.body).where(results.c.agent == agent, results.c.judgement.in_(judgements), which)
    async with gate.database.read() as sql:
        for body in await sql.scalars(query.order_by(results.c.judgement, results.c.arm)):
            for case, result in _scores.decode(body):
                found[case].append(result)
    return dict(found)


class Runs:
    """One question's runs, with what each is charged."""

    def __init__(self, gate: Gate, agent: str, asked: Asked, question: Question) -> None:
        terms = asked.terms
        self._gate, self._number = gate, asked.number
        self._method = asked.method
        self.setup = Setup(agent=agent, suite=terms.suite, runner=terms.runner, rules=asked.rules)
        self.arms: dict[Arm, str] = {"baseline": terms.baseline}
        if not terms.is_pilot:
            self.arms["candidate"] = terms.candidate
        if terms.anchor != terms.baseline:
            self.arms["anchor"] = terms.anchor
        self._unsaved = set(self.arms.values())
        self.made: dict[Job, Result] = {}
        """Each with the cost that it reported."""
        self.cut_off = 0
        """Runs that were started and never reported, since the last write-off."""
        self.protection: set[str] = set()
        self._stored = [result for some in question.stored.values() for result in some]
        self.worked_before = any(result.score for result in self._stored)
        self.dearest_usd = max((result.cost_usd for result in self._stored), default=0.0)
        self._failed: set[Job] = set()
        self._prices = self._new_prices()
        self._charges: dict[Job, float] = {}
        """For the runs that were handed out."""

    @property
    def cost_usd(self) -> float:
        return sum(self._charged(job).cost_usd for job in self.made)

    async def recall(self) -> None:
        """Read back every run that was made for this question, and get ready to replay from the first."""
        self._prices = self._new_prices()
        self._charges = {}
        self.made = {job: result._replace(replayed=True) for job, result in self.made.items()}
        for arm, digest in self.arms.items():
            for run in await self._gate.trials.stored(self.setup, digest):
                job = Job(arm, run.case, run.trial)
                if run.trial // MAX_RUNS == self._number and job not in self.made:
                    self._note(job, run, replayed=True)

    async def make(self, jobs: Sequence[Job]) -> list[Result]:
        trials = self._gate.trials
        for digest in list(self._unsaved):
            await trials.save_harness(await self._gate.files(self.setup.agent, digest))
            self._unsaved.remove(digest)
        if missing := [job for job in jobs if job not in self.made]:
            asks = [RunRequest(self.arms[job.arm], job.case, job.trial) for job in missing]
            for job, run in zip(missing, await self._ask(asks), strict=True):
                self._note(job, run, replayed=False)
        else:
            await asyncio.sleep(0)  # or resuming a long judgement would hold up the whole service
        return self._hand_out(jobs)

    async def only_candidate_breaks(self, jobs: Sequence[Job]) -> bool:
        """Whether the runner and its scorer, which broke on these jobs, work without the candidate.

        That takes a fresh run, since a stored one may be from before they broke.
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
        return results[0].answered

    async def replay(self, jobs: Sequence[Job]) -> list[Result]:
        if any(job not in self.made for job in jobs):
            raise Refused(
                "The verdict does not follow from the stored runs: they call for one that is not stored."
            )
        return self._hand_out(jobs)

    async def keep(self, sql: AsyncConnection, judgement: int) -> None:
        """File the scores for later questions, in the order of their trials and never of their finishing."""
        by_arm = defaultdict(list)
        for job in sorted(self.made):
            if not is_probe(job):
                by_arm[job.arm].append((job.case, self._charged(job)._replace(replayed=True)))
        key = {"agent": self.setup.agent, "judgement": judgement}
        rows = [
            {**key, "harness": self.arms[arm], "arm": arm, "body": msgspec.json.encode(scores)}
            for arm, scores in by_arm.items()
        ]
        await upsert(sql, results, rows)

    async def _ask(self, asks: Sequence[RunRequest]) -> list[Run]:
        trials = self._gate.trials
        cuts: list[int] = []
        try:
            return await trials.run(self.setup, asks, cuts.append)
        except Unavailable:
            if (await trials.config(self.setup.runner)).url:
                cuts.clear()  # a request that reached nobody cost nothing
            raise
        finally:
            self.cut_off += sum(cuts)

    def _new_prices(self) -> DearestPrices | MeanPrices:
        return DearestPrices(self._stored) if self._method > 1 else MeanPrices(self._stored)

    def _hand_out(self, jobs: Sequence[Job]) -> list[Result]:
        new = {job: self.made[job] for job in jobs if job not in self._charges}
        self._charges |= self._prices.charge(new, self._failed)
        return [self._charged(job) for job in jobs]

    def _charged(self, job: Job) -> Result:
        if job not in self._failed:
            return self.made[job]
        return self.made[job]._replace(cost_usd=self._charges.get(job, self.dearest_usd))

    def _note(self, job: Job, run: Run, replayed: bool) -> None:
        failed = run.failure is not None and self._method > 1
        self.made[job] = Result(
            run.score, run.cost_usd, run.seconds, run.cached, run.provider_failure, replayed, failed
        )
        if run.failure:
            self._failed.add(job)
        self.dearest_usd = max(self.dearest_usd, run.cost_usd)
        self.protection.add(run.protection)
