"""One judgement as it runs: its runs, its pauses and its progress, until it ends for whatever cause."""

import asyncio
from collections.abc import Callable, Sequence

from terret.api.gate.changes import Progress
from terret.errors import DatabaseDown, Invalid, Unavailable
from terret_gate import tables
from terret_gate.agent import AGENT
from terret_gate.agent.judgements import End, Failure, WriteOff
from terret_gate.events import JudgementStarted
from terret_gate.gate import Gate, handle, stream
from terret_gate.outage import PROVIDER_DOWN, RUNS_CRASH, Outage, StaysDown
from terret_gate.pilot import run_pilot
from terret_gate.runs import Runs, question
from terret_gate.settings import GateSettings
from terret_gate.statistics import Budget, Cause, Finding, Job, NoEvidence, Question, Result, Verdict, examine
from terret_runtime.database import upsert
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.tasks import in_background

REPORT_S = 0.5
LONGEST_PAUSE_S = 30.0


class CandidateBroke(Invalid):
    """The runner or its scorer broke on the candidate, and works on the baseline."""


class CutOff(Exception):
    """Runs were lost, so less is left to spend."""


async def hear(
    gate: Gate, settings: GateSettings, started: JudgementStarted, prepared: Question | None = None
) -> None:
    """Run a judgement to its end. One that was not `prepared` just now is one that a restart cut short."""
    if prepared and not started.resumes:
        asked = prepared
    else:
        asked = await question(gate, started.agent, started.asked)
    runs = Runs(gate, started.agent, started.asked, asked)
    if asked is not prepared:
        await runs.recall()
    if prepared is None:
        runs.cut_off = asked.concurrency  # a worker may have stopped with the gate
    await Hearing(gate, settings, started, runs).hold(asked)


class Hearing:
    """Drives one judgement. Each of its writes names it, and lands nowhere once it has ended."""

    def __init__(self, gate: Gate, settings: GateSettings, started: JudgementStarted, runs: Runs) -> None:
        self._gate = gate
        self._started = started
        self._runs = runs
        self._outage = Outage(settings, started.change)
        self._max_usd = started.max_usd
        self._runs_so_far = 0
        self._usd_so_far = 0.0
        self._finding: Callable[[], Finding] | None = None

    async def hold(self, asked: Question) -> None:
        verdict: Verdict | None = None
        failure: Failure | None = None
        try:
            verdict = await self._while_needed(asked)
        except (Invalid, StaysDown) as error:
            failure = self._failure(error)
        if verdict is None:
            await self._runs.recall()
        await self._end(verdict, failure)

    def _failure(self, error: Invalid | StaysDown) -> Failure:
        path = self._finding().path if self._finding else []
        return Failure(
            fault="unavailable" if isinstance(error, StaysDown) else "invalid",
            detail=str(error),
            support=path[-1].support if path else 1.0,
            candidates_own=isinstance(error, CandidateBroke),
            would_recur=isinstance(error, NoEvidence) or self._started.asked.terms.is_pilot,
        )

    async def _end(self, verdict: Verdict | None, failure: Failure | None) -> None:
        started = self._started
        runs = self._runs
        end = End(
            started.agent,
            started.judgement,
            len(runs.made),
            runs.cost_usd,
            verdict,
            failure,
            sorted(runs.protection),
        )
        async with self._gate.log.transaction() as transaction:
            if await self._is_under_way(transaction):
                await runs.keep(transaction.sql, started.judgement)
                await transaction.sql.execute(tables.progress.delete().filter_by(agent=started.agent))
                await handle(transaction, self._write_off())
                await handle(transaction, end)

    async def _is_under_way(self, transaction: Transaction) -> bool:
        agent = await transaction.load(AGENT, stream(self._started.agent))
        return agent.is_judging(self._started.judgement)

    async def _is_overtaken(self) -> bool:
        agent = await self._gate.agent(self._started.agent)
        return not (agent.is_judging(self._started.judgement) and agent.still_asks(self._started))

    async def _while_needed(self, asked: Question) -> Verdict | None:
        """A decline, a rollback or a change of the controls stops the paying at once."""
        if await self._is_overtaken():
            return None
        judging = asyncio.create_task(self._examine_within_budget(asked))

        async def watch() -> None:
            await self._gate.log.changed.until(self._is_overtaken)
            judging.cancel()

        try:
            async with in_background([watch, self._report]):
                await asyncio.wait([judging])
        finally:
            judging.cancel()
            await asyncio.wait([judging])  # it counts the runs that this cuts off
        return None if judging.cancelled() else judging.result()

    async def _examine_within_budget(self, asked: Question) -> Verdict | None:
        """After a write-off the runs so far are replayed under the lower cap, as a recomputation would."""
        while True:
            try:
                return await self._examine(asked, Budget(self._started.max_runs, self._max_usd))
            except CutOff:
                await self._runs.recall()
                await asyncio.shield(self._gate.do(self._write_off()))

    async def _examine(self, asked: Question, budget: Budget) -> Verdict | None:
        if self._started.asked.terms.is_pilot:
            await run_pilot(asked, self._run, budget, self._pause)
            return None
        return await examine(asked, self._run, budget, pause=self._pause, progress=self._note)

    def _write_off(self) -> WriteOff:
        runs = self._runs
        cost_usd = max(0.0, min(runs.cut_off * runs.dearest_usd, self._max_usd - runs.cost_usd))
        self._max_usd -= cost_usd
        runs.cut_off = 0
        return WriteOff(self._started.agent, self._started.judgement, cost_usd)

    def _check_cap(self) -> None:
        if self._runs.cut_off and self._runs.dearest_usd:
            raise CutOff

    async def _run(self, jobs: Sequence[Job]) -> list[Result]:
        while True:
            try:
                self._check_cap()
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
            self._check_cap()
            if any(result.answered and not result.replayed for result in results):
                self._outage.end()
            return results

    async def _pause(self, seconds: float, cause: Cause) -> None:
        await self._wait(seconds, RUNS_CRASH if cause == "crash" else PROVIDER_DOWN)

    async def _wait(self, seconds: float, cause: str) -> None:
        await self._outage.wait(
            seconds, cause, ever_answered=self._runs.worked_before or bool(self._runs.made)
        )

    def _note(self, runs: int, cost_usd: float, finding: Callable[[], Finding]) -> None:
        self._runs_so_far = runs
        self._usd_so_far = cost_usd
        self._finding = finding

    async def _report(self) -> None:
        """Any replica may be asked for the progress, so it goes through the database."""
        key = {"agent": self._started.agent, "change": self._started.change}
        reported = None
        while True:
            await asyncio.sleep(REPORT_S)
            progress = Progress(
                runs=self._runs_so_far,
                cost_usd=self._usd_so_far,
                finding=self._finding() if self._finding else None,
                paused=self._outage.cause,
            )
            if progress == reported:
                continue
            async with self._gate.database.write() as sql:
                if await self._is_under_way(Transaction(sql, (), self._gate.log.states)):
                    await upsert(sql, tables.progress, [{**key, "body": progress.model_dump_json().encode()}])
            reported = progress
