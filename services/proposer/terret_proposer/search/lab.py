"""Makes a campaign's dev runs: within its budget, through outages, and only while they look normal."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from random import Random
from statistics import fmean
from typing import NamedTuple

from terret.api.proposer import Edit
from terret.errors import DatabaseDown, Unavailable
from terret_proposer import traces
from terret_proposer.report import Plan
from terret_proposer.search.desk import Desk, Materials, Stop
from terret_proposer.search.journal import Journal
from terret_proposer.search.prices import PriceCheck
from terret_proposer.search.purse import Purse, fewest_runs, shortfall
from terret_trials.runs import Run, RunRequest

TRIALS_A_CAMPAIGN = 100_000
"""Each campaign has its own trial numbers, which is what makes its runs fresh."""
SURVEY_SHARE, SMALLEST_SURVEY, LARGEST_SURVEY = 0.04, 16, 2_000
WINDOW = 16
REPEATED_RUNS = 4
FAR_SHARE, FAR_COST = 0.5, 4
CLEAR_SCORE = 0.3
"""An agent that scores this much hardly ever scores 0 in two windows of runs by chance."""

Job = tuple[str, str]
"""A harness's digest and a case's id."""


class Vitals(NamedTuple):
    """Means over some runs, by which a change in the agent's surroundings shows."""

    errors: float
    tool_failures: float
    cost_usd: float
    score: float

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Vitals":
        return cls(
            fmean(bool(run.failure) for run in runs),
            fmean(any(traces.tool_errors(run.trace)) for run in runs),
            fmean([run.cost_usd for run in runs if not run.failure] or [0]),
            fmean(run.score for run in runs),
        )

    def alarm(self, normal: "Vitals") -> str | None:
        if self.errors >= min(1, normal.errors + FAR_SHARE):
            return f"{self.errors:.0%} of its runs crash or time out, up from {normal.errors:.0%}"
        if self.tool_failures >= normal.tool_failures + FAR_SHARE:
            return f"tools fail in {self.tool_failures:.0%} of its runs, up from {normal.tool_failures:.0%}"
        if normal.cost_usd and self.cost_usd > FAR_COST * normal.cost_usd:
            return f"a run costs ${self.cost_usd:.3g}, up from ${normal.cost_usd:.3g}"
        if normal.score >= CLEAR_SCORE and not self.score:
            return f"it scores 0 on every case, down from {normal.score:.0%}"
        return None


class Lab:
    def __init__(self, plan: Plan, materials: Materials, desk: Desk, purse: Purse, journal: Journal) -> None:
        self.desk, self.purse, self.journal = desk, purse, journal
        self.random = Random(plan.seed)
        self.deterministic = materials.runner.deterministic
        self.size = len(materials.cases)
        self.fewest_runs = fewest_runs(self.size, self.deterministic)
        self._plan, self._runner = plan, materials.runner
        self._ids = [case.id for case in materials.cases]
        self._first_trial = plan.number * TRIALS_A_CAMPAIGN
        self._trials = Counter[Job]()
        self._known: dict[Job, Run] = {}
        self._prices = PriceCheck()
        self._baseline = ""
        self._normal: Vitals | None = None
        self._recent = deque[Run](maxlen=WINDOW)
        self._spot_checks = self.cases()

    def cases(self) -> Iterator[str]:
        """Endlessly, and all once before any twice."""
        while True:
            yield from self.random.sample(self._ids, self.size)

    async def save(self, files: Mapping[str, str], edits: Iterable[Edit]) -> str:
        """Store a version that these edits made, and give its digest."""
        digest = await self.desk.save(files)
        self._prices.describe(digest, (edit.id for edit in edits))
        return digest

    async def survey(self, digest: str) -> list[Run]:
        """Run a version on some cases, and once more where it fails. Later runs are held against these."""
        self._baseline = self._baseline or digest
        if self.deterministic:
            earlier = [run for run in await self.desk.stored(digest) if run.trial < self._first_trial]
            self._known |= {(digest, run.case): run for run in earlier if _is_sound(run)}
        jobs = [(digest, case) for case in islice(self.cases(), min(self.size, LARGEST_SURVEY))]
        runs = await self.runs(jobs[:1])
        self._check_budget()
        runs += await self.runs(jobs[1:SMALLEST_SURVEY])
        self._check_runner(runs)
        if self._normal is None:
            # Enough to notice failures in the rest of the survey, and too few to judge cost or score by.
            self._normal = Vitals.of(runs)._replace(cost_usd=0, score=0)
        runs += await self.runs(jobs[len(runs) : int(min(len(jobs), SURVEY_SHARE * self.purse.affordable()))])
        self._baseline, self._normal = digest, Vitals.of(runs[:200])
        if not self.deterministic:
            runs += await self.runs([(digest, run.case) for run in runs if run.score < 1])
        return [run for run in runs if not self._is_repeat(run)]

    async def pairs(self, wanted: Sequence[tuple[str, str, str]]) -> list[tuple[Run, Run] | None]:
        """Run two versions side by side on a case. None stands for a pair that is no new evidence.

        Which of them starts first is drawn, so that a cache that one warms for the other favours neither.
        """
        orders = [self.random.sample((0, 1), 2) for _ in wanted]
        jobs = [
            (digests[side], case)
            for (*digests, case), order in zip(wanted, orders, strict=True)
            for side in order
        ]
        runs = await self.runs(jobs)
        pairs = [(runs[2 * number + a], runs[2 * number + b]) for number, (a, b) in enumerate(orders)]
        return [None if any(map(self._is_repeat, pair)) or all(map(failed, pair)) else pair for pair in pairs]

    async def runs(self, jobs: Sequence[Job]) -> list[Run]:
        """A deterministic agent runs each job once, unless that run fails."""
        if not self.deterministic:
            return await self._watched(jobs)
        missing = [job for job in dict.fromkeys(jobs) if job not in self._known]
        fresh = dict(zip(missing, await self._watched(missing), strict=True))
        self._known |= {job: run for job, run in fresh.items() if not failed(run)}
        return [fresh.get(job) or self._known[job] for job in jobs]

    def _is_repeat(self, run: Run) -> bool:
        return run.cached and not self.deterministic and run.trial > self._first_trial

    async def _watched(self, jobs: Sequence[Job]) -> list[Run]:
        runs: list[Run] = []
        while batch := self._next_batch(jobs, len(runs)):
            made = await self._make(batch)
            while made[-1].provider_failure and await self._waited_out_an_outage():
                again = iter(await self._make([(r.harness, r.case) for r in made if r.provider_failure]))
                made = [next(again) if run.provider_failure else run for run in made]
            runs += made
            await self._check_tripwires(made)
        return runs

    def _next_batch(self, jobs: Sequence[Job], done: int) -> Sequence[Job]:
        if done == len(jobs):
            return []
        affordable = jobs[done : done + self.purse.batch(self._runner.concurrency)]
        return affordable[: self._prices.batch_size([digest for digest, _ in affordable])]

    async def _make(self, jobs: Sequence[Job]) -> list[Run]:
        runs: list[Run] = []
        while batch := self._next_batch(jobs, len(runs)):
            asks = []
            for job in batch:
                asks.append(RunRequest(*job, self._first_trial + self._trials[job]))
                self._trials[job] += 1
            made = await self._patiently(asks)
            self.purse.pay(made, await self.desk.cut_off(asks))
            self._prices.observe(made)
            runs += [run.model_copy(update={"score": 0.0}) if run.provider_failure else run for run in made]
            await self.journal.show()
        return runs

    async def _patiently(self, asks: Sequence[RunRequest]) -> Sequence[Run]:
        for pauses in count():
            self.purse.reserve(len(asks), await self.desk.cut_off(asks))
            try:
                return await self.desk.run(asks)
            except DatabaseDown:
                raise
            except Unavailable as error:
                self.purse.in_flight = await self.desk.cut_off(asks)
                if not self.purse.runs:  # what has never answered is more likely misnamed than down
                    raise Stop("unavailable", str(error)) from None
                await self.journal.wait(pauses, str(error))
        raise AssertionError

    async def _spot_check(self, size: int) -> list[Run]:
        return await self._make([(self._baseline, case) for case in islice(self._spot_checks, size)])

    async def _waited_out_an_outage(self) -> bool:
        """An outage is what the unedited version meets too. Other such failures stay, and score 0."""
        failures = 0
        while (await self._spot_check(1))[0].provider_failure:
            if (failures := failures + 1) > 2:
                await self.journal.wait(
                    failures - 3, "The agent's provider is down.", f"pause/{self.purse.runs}"
                )
        return failures > 2

    async def _check_tripwires(self, runs: Sequence[Run]) -> None:
        """An edit may well break the agent. It is the world that has broken if the unedited version fails."""
        self._recent.extend(runs)
        if self._normal is None or len(self._recent) < WINDOW:
            return
        recent = Vitals.of(self._recent)
        if recent.alarm(self._normal):
            self._recent.clear()
            checked = await self._spot_check(WINDOW)
            if alarm := Vitals.of(checked).alarm(self._normal):
                raise _tripped(alarm, checked)
        if not recent.score:
            self._recent.clear()
            await self._check_known_runs()

    async def _check_known_runs(self) -> None:
        """Repeat a few runs that scored. Beside them, every fresh run in an outage would look harmful."""
        scored = (job for job, run in self._known.items() if job[0] == self._baseline and run.score)
        checked = await self._make(list(islice(scored, REPEATED_RUNS)))
        if checked and not any(run.score for run in checked):
            raise _tripped("it scores 0 on cases that it passed before", checked)

    def _check_budget(self) -> None:
        cause = shortfall(self._plan.config, self.fewest_runs, self.purse.usd_per_run)
        if cause and self.journal.round == 1 and not self._plan.survey_only:
            raise Stop("broken", cause)

    def _check_runner(self, runs: Sequence[Run]) -> None:
        if all(run.failure for run in runs):
            raise Stop(
                "broken",
                f"The unedited agent does not run. The runner {self._runner.name} failed on all {len(runs)} "
                f"dev cases tried.{_example(runs)}",
            )


def failed(run: Run) -> bool:
    """Whether a run crashed, timed out or met an outage."""
    return bool(run.failure or run.provider_failure)


def _is_sound(run: Run) -> bool:
    """Whether an earlier campaign's run may be reused. An agent that catches an outage just scores 0."""
    return run.score > 0 and not failed(run) and not any(traces.tool_errors(run.trace))


def _tripped(alarm: str, runs: Sequence[Run]) -> Stop:
    advice = "No edit is blamed for it. See `terret runs --failed`."
    return Stop("tripwire", f"The unedited agent has changed: {alarm}. {advice}{_example(runs)}")


def _example(runs: Sequence[Run]) -> str:
    """A sentence with the cause of the first crash or time-out, if there is one."""
    causes = (f" On case {run.case}: {traces.cause(run)}" for run in runs if run.failure)
    return next(causes, "")
