"""A question's runs: made by workers, or read back from the store."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from cachetools import LRUCache
from sqlalchemy import ColumnElement, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import Invalid, Refused, Unavailable
from terret_gate.events import Asked
from terret_gate.gate import Gate
from terret_gate.judging import Arm, Job, Question, Result
from terret_gate.policy import MAX_RUNS
from terret_gate.tables import results
from terret_runtime.database import upsert
from terret_trials.runs import Ask, BrokenRunner, Run, Setup
from terret_trials.suites import Case, fingerprint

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
        policy=terms.policy,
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


class Prices:
    """What runs have cost, from which those that never reported a cost are priced."""

    def __init__(self, stored: Iterable[Result]) -> None:
        self._runs: Counter[Arm] = Counter()
        self._usd: defaultdict[Arm, float] = defaultdict(float)
        for result in stored:
            self.learn("baseline", result)

    def learn(self, arm: Arm, result: Result) -> None:
        if not result.provider_failure:
            self._runs[arm] += 1
            self._usd[arm] += result.cost_usd

    def usual(self, arm: Arm) -> float:
        if self._runs[arm]:
            return self._usd[arm] / self._runs[arm]
        return sum(self._usd.values()) / max(1, self._runs.total())


class Runs:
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
        self.cut_off = 0
        """Runs that were started and never reported, since the last write-off."""
        self.protection: set[str] = set()
        stored = [result for some in question.stored.values() for result in some]
        self.worked_before = any(result.score for result in stored)
        self.dearest_usd = max((result.cost_usd for result in stored), default=0.0)
        self._prices = Prices(stored)
        self._unpriced: dict[Job, bool] = {}
        """The runs that were not yet handed out, and whether each ended with no answer."""
        self._failures: set[tuple[Arm, str | None]] = set()

    @property
    def cost_usd(self) -> float:
        return sum(result.cost_usd for result in self.made.values())

    def check_some_finish(self) -> None:
        """A candidate's failures are its own, unless no version ever finishes a run."""
        arms, failures = ({pair[part] for pair in self._failures} for part in (0, 1))
        if None not in failures and arms - {"candidate"}:
            how = {"crash": "crashed", "timeout": "timed out"}
            what = " or ".join(sorted(how[str(failure)] for failure in failures))
            raise BrokenRunner(
                f"Every run {what}, whichever the version. Check [runner] and [runner.heldout]. "
                "The errors are not shown, since they may quote held-out cases."
            )

    async def recall(self) -> None:
        """Read back every run that was made for this question, those that nobody awaited any more too."""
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
            asks = [Ask(self.arms[job.arm], job.case, job.trial) for job in missing]
            for job, run in zip(missing, await self._ask(asks), strict=True):
                self._note(job, run, replayed=False)
        else:
            await asyncio.sleep(0)  # or resuming a long judgement would hold up the whole service
        return [self._priced(job) for job in jobs]

    async def baseline_breaks(self, jobs: Sequence[Job]) -> bool:
        """Whether the runner, which broke on these jobs, breaks without the candidate too."""
        others = [job for job in jobs if job.arm != "candidate"]
        spare = Job("baseline", jobs[0].case, (self._number + 1) * MAX_RUNS - 1)
        try:
            await self.make(others or [spare])
        except (Invalid, Unavailable) as error:
            return isinstance(error, Invalid)
        return False

    async def replay(self, jobs: Sequence[Job]) -> list[Result]:
        if any(job not in self.made for job in jobs):
            raise Refused(
                "The verdict does not follow from the stored runs: they call for one that is not stored."
            )
        return [self._priced(job) for job in jobs]

    async def keep(self, sql: AsyncConnection, judgement: int) -> None:
        """File the scores for later questions, in the order of their trials and never of their finishing."""
        by_arm = defaultdict(list)
        for job, result in sorted(self.made.items()):
            by_arm[job.arm].append((job.case, result._replace(replayed=True)))
        key = {"agent": self.setup.agent, "judgement": judgement}
        rows = [
            {**key, "harness": self.arms[arm], "arm": arm, "body": msgspec.json.encode(scores)}
            for arm, scores in by_arm.items()
        ]
        await upsert(sql, results, rows)

    async def _ask(self, asks: Sequence[Ask]) -> list[Run]:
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

    def _priced(self, job: Job) -> Result:
        """A crash or a time-out reports no cost. It is priced from the runs before it, as a replay will."""
        if (unanswered := self._unpriced.pop(job, None)) is not None:
            if unanswered:
                self.made[job] = self.made[job]._replace(cost_usd=self._prices.usual(job.arm))
            else:
                self._prices.learn(job.arm, self.made[job])
        return self.made[job]

    def _note(self, job: Job, run: Run, replayed: bool) -> None:
        failed = run.failure is not None and self._method > 1
        self.made[job] = Result(
            run.score, run.cost_usd, run.seconds, run.cached, run.provider_failure, replayed, failed
        )
        self._unpriced[job] = run.failure is not None and not run.cost_usd
        self.dearest_usd = max(self.dearest_usd, run.cost_usd)
        self.protection.add(run.protection)
        self._failures.add((job.arm, run.failure))
