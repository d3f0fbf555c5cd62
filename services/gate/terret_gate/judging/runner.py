"""Runs one judgement, through outages and lost runs, until it has a verdict or is no longer needed."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from terret.api.gate.changes import Progress
from terret.api.gate.verdicts import Finding, Verdict
from terret.errors import DatabaseDown, Invalid, Unavailable
from terret_gate.domain.commands import EndJudgement, JudgementFailure, WriteOffRuns
from terret_gate.domain.events import JudgementStarted
from terret_gate.domain.questions import is_still_needed
from terret_gate.judging.outage import PROVIDER_DOWN, RUNS_CRASH, Outage, StaysDown
from terret_gate.judging.pilot import run_pilot
from terret_gate.judging.runs import QuestionRuns
from terret_gate.settings import GateSettings
from terret_gate.statistics import Budget, Cause, Job, NoEvidence, Result, examine
from terret_gate.statistics.meter import ROUNDING_USD
from terret_gate.store import GateStore, progress_key
from terret_runtime.tasks import in_background
from terret_trials.runs import Cap

REPORT_S = 0.5
LONGEST_PAUSE_S = 30.0


class CandidateBroke(Invalid):
    """The runner or its scorer broke on the candidate, and works on the baseline."""


class RunsLost(Exception):
    """Runs were started and never reported, so less is left to spend."""


class JudgementRunner:
    """Drives one judgement. It appends no event: it gives its commands to its caller."""

    def __init__(
        self,
        store: GateStore,
        settings: GateSettings,
        started: JudgementStarted,
        runs: QuestionRuns,
        execute: Callable[[WriteOffRuns], Awaitable[object]],
    ) -> None:
        self._store = store
        self._started = started
        self._runs = runs
        self._execute = execute
        self._outage = Outage(settings, started.change)
        self._max_usd = started.max_usd
        account = f"judgement {started.agent} {started.judgement}"
        self._cap = Cap(account, started.max_usd + started.written_off_usd, started.earlier_usd)
        runs.cap = self._cap
        self._unrecorded_usd = 0.0
        """What the gateways have paid beyond the stored runs and the write-offs."""
        self._runs_so_far = 0
        self._usd_so_far = 0.0
        self._finding: Callable[[], Finding] | None = None

    async def run(self) -> tuple[WriteOffRuns, EndJudgement]:
        """Judge, and return the commands that record the outcome."""
        verdict: Verdict | None = None
        failure: JudgementFailure | None = None
        try:
            verdict = await self._judge_while_needed()
        except (Invalid, StaysDown) as error:
            failure = self._failure(error)
        if verdict is None:
            await self._store.trials.accounts.close(self._cap.account)
            await self._runs.load_stored()
            await self._compare_with_account()
        end = EndJudgement(
            agent=self._started.agent,
            judgement=self._started.judgement,
            runs=len(self._runs.made),
            cost_usd=self._runs.cost_usd,
            verdict=verdict,
            failure=failure,
            protection=sorted(self._runs.protection),
        )
        return self._write_off(), end

    async def _judge_while_needed(self) -> Verdict | None:
        """Judge, or give None as soon as a decline, a rollback or new controls make that needless."""
        if await self._is_unneeded():
            return None
        judging = asyncio.create_task(self._judge_within_budget())

        async def cancel_when_unneeded() -> None:
            await self._store.log.changed.until(self._is_unneeded)
            judging.cancel()

        try:
            async with in_background([cancel_when_unneeded, self._report_progress]):
                await asyncio.wait([judging])
        finally:
            judging.cancel()
            await asyncio.wait([judging])  # it counts the runs that this cuts off
        return None if judging.cancelled() else judging.result()

    async def _is_unneeded(self) -> bool:
        agent = await self._store.agent(self._started.agent)
        return not (agent.is_judging(self._started.judgement) and is_still_needed(agent, self._started))

    async def _judge_within_budget(self) -> Verdict | None:
        """Judge, and start again with a lower cap whenever lost runs are written off.

        The runs so far are then replayed under that cap, as a recomputation would replay them.
        """
        while True:
            try:
                return await self._judge(Budget(self._started.max_runs, self._max_usd))
            except RunsLost:
                await self._runs.load_stored()
                await asyncio.shield(self._execute(self._write_off()))

    async def _judge(self, budget: Budget) -> Verdict | None:
        question = self._runs.question
        if self._started.asked.terms.is_pilot:
            await run_pilot(question, self._run_jobs, budget, self._pause)
            return None
        return await examine(
            question, self._run_jobs, budget, pause=self._pause, progress=self._note_progress
        )

    async def _run_jobs(self, jobs: Sequence[Job]) -> list[Result]:
        while True:
            try:
                self._check_for_lost_runs()
                is_replay = all(job in self._runs.made for job in jobs)
                results = await self._runs.make(jobs)
            except DatabaseDown:
                raise
            except Unavailable as error:
                await self._wait(min(self._outage.lasted_s + 0.25, LONGEST_PAUSE_S), str(error))
                continue
            except Invalid as error:
                if await self._runs.only_candidate_breaks(jobs):
                    raise CandidateBroke(str(error)) from None
                raise
            if not is_replay:
                await self._compare_with_account()
            self._check_for_lost_runs()
            if self._started.asked.terms.is_pilot:  # it has no examination to report its progress
                self._runs_so_far = len(self._runs.made)
                self._usd_so_far = self._runs.cost_usd
            if any(result.answered and not result.replayed for result in results):
                self._outage.end()
            return results

    async def _compare_with_account(self) -> None:
        """Find what was paid for runs that were never stored, as when a worker was killed."""
        spent_usd = await self._store.trials.accounts.spent_usd(self._cap.account)
        if spent_usd:
            written_off_usd = self._cap.usd - self._max_usd
            unrecorded_usd = self._cap.earlier_usd + spent_usd - self._runs.cost_usd - written_off_usd
            self._unrecorded_usd = unrecorded_usd if unrecorded_usd > ROUNDING_USD else 0

    def _check_for_lost_runs(self) -> None:
        if self._unrecorded_usd or (self._runs.lost and self._runs.dearest_usd):
            raise RunsLost

    def _write_off(self) -> WriteOffRuns:
        """Take what the lost runs may have cost off the cap, and return the command that records it."""
        runs = self._runs
        estimate_usd = min(runs.lost * runs.dearest_usd, self._max_usd - runs.cost_usd)
        cost_usd = max(self._unrecorded_usd, estimate_usd)
        self._unrecorded_usd = 0
        self._max_usd -= cost_usd
        runs.lost = 0
        return WriteOffRuns(self._started.agent, self._started.judgement, cost_usd)

    async def _pause(self, seconds: float, cause: Cause) -> None:
        await self._wait(seconds, RUNS_CRASH if cause == "crash" else PROVIDER_DOWN)

    async def _wait(self, seconds: float, cause: str) -> None:
        ever_answered = self._runs.worked_before or bool(self._runs.made)
        await self._outage.wait(seconds, cause, ever_answered)

    def _failure(self, error: Invalid | StaysDown) -> JudgementFailure:
        path = self._finding().path if self._finding else []
        return JudgementFailure(
            fault="unavailable" if isinstance(error, StaysDown) else "invalid",
            detail=str(error),
            support=path[-1].support if path else 1.0,
            candidates_own=isinstance(error, CandidateBroke),
            would_recur=isinstance(error, NoEvidence) or self._started.asked.terms.is_pilot,
        )

    def _note_progress(self, runs: int, cost_usd: float, finding: Callable[[], Finding]) -> None:
        self._runs_so_far = runs
        self._usd_so_far = cost_usd
        self._finding = finding

    async def _report_progress(self) -> None:
        key = progress_key(self._started.agent, self._started.change)
        reported = None
        while True:
            await asyncio.sleep(REPORT_S)
            progress = Progress(
                runs=self._runs_so_far,
                cost_usd=self._usd_so_far,
                finding=self._finding() if self._finding else None,
                paused=self._outage.cause,
            )
            if progress != reported:
                await self._store.progress.put(key, progress)
                reported = progress
