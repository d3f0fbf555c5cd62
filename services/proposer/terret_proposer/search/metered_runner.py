"""Makes fresh dev runs in batches that the budget can pay for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from terret.api.proposer import Edit
from terret.errors import DatabaseDown, Unavailable
from terret_proposer.domain.values import Plan
from terret_proposer.search.budget import Budget
from terret_proposer.search.port import SearchPort, StopCampaign
from terret_proposer.search.prices import PriceCheck
from terret_proposer.search.progress import ProgressReporter
from terret_trials.runs import Run, RunRequest, Sharing

TRIALS_PER_CAMPAIGN = 100_000
"""Each campaign has its own trial numbers, which is what makes its runs fresh."""


class Pairing(NamedTuple):
    """Marks two jobs that share replies, and says which of their case's recordings they start from."""

    number: int
    recording: int | None


class Job(NamedTuple):
    """A version, by its digest, to be run on a case."""

    harness: str
    case: str
    pairing: Pairing | None = None


class MeteredRunner:
    """Numbers each run, charges it to the budget, and waits where the runner cannot be reached."""

    def __init__(
        self, plan: Plan, concurrency: int, port: SearchPort, budget: Budget, progress: ProgressReporter
    ) -> None:
        self.first_trial = plan.number * TRIALS_PER_CAMPAIGN
        self._concurrency = concurrency
        self._port = port
        self._budget = budget
        self._progress = progress
        self._trials = Counter[tuple[str, str]]()
        self._prices = PriceCheck()

    async def save_version(self, files: Mapping[str, str], edits: Iterable[Edit]) -> str:
        """Store a version that these edits made, and return its digest."""
        digest = await self._port.save_harness(files)
        self._prices.add_version(digest, [edit.id for edit in edits])
        return digest

    def batches(self, jobs: Sequence[Job]) -> Iterator[Sequence[Job]]:
        """The jobs in batches. Each is sized when it is asked for, by what has been spent until then."""
        done = 0
        while done < len(jobs):
            affordable = jobs[done : done + self._budget.batch_size(self._concurrency)]
            size = self._prices.batch_size([job.harness for job in affordable])
            yield affordable[:size]
            done += size

    async def run(self, jobs: Sequence[Job]) -> list[Run]:
        """A fresh run of each job. One that met a provider's failure scores 0."""
        runs: list[Run] = []
        for batch in self.batches(jobs):
            requests = [self._next_request(job) for job in batch]
            made = await self._run_through_outages(requests, self._sharing(batch, requests))
            self._budget.charge(made, await self._port.cut_off(requests))
            if any(run.capped_at_usd is not None for run in made):
                raise self._budget.exhausted()
            self._prices.observe(made)
            runs += [run.model_copy(update={"score": 0.0}) if run.provider_failure else run for run in made]
            await self._progress.report()
        return runs

    def _next_request(self, job: Job) -> RunRequest:
        request = RunRequest(job.harness, job.case, self.first_trial + self._trials[job.harness, job.case])
        self._trials[job.harness, job.case] += 1
        return request

    def _sharing(self, batch: Sequence[Job], requests: Sequence[RunRequest]) -> dict[RunRequest, Sharing]:
        """The pairs that lie whole within a batch, by their first runs."""
        sharing = {}
        for (job, first), (other, second) in pairwise(zip(batch, requests, strict=True)):
            if job.pairing and job.pairing == other.pairing:
                number = job.pairing.recording
                sharing[first] = Sharing(second, f"{self.first_trial} {number}" if number else None)
        return sharing

    async def _run_through_outages(
        self, requests: Sequence[RunRequest], sharing: Mapping[RunRequest, Sharing]
    ) -> Sequence[Run]:
        pauses = 0
        while True:
            self._budget.reserve(len(requests), await self._port.cut_off(requests))
            try:
                return await self._port.run(requests, sharing)
            except DatabaseDown:
                raise
            except Unavailable as error:
                self._budget.in_flight = await self._port.cut_off(requests)
                if not self._budget.runs:  # what has never answered is more likely misnamed than down
                    raise StopCampaign("unavailable", str(error)) from None
                await self._progress.back_off(pauses, str(error))
                pauses += 1
