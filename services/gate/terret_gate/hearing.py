"""One judgement as it runs: its runs, its pauses and its progress, until it ends for whatever cause."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from random import Random

from terret.errors import DatabaseDown, Invalid, Unavailable
from terret_gate import tables
from terret_gate.agent.judgements import End, Failure, WriteOff
from terret_gate.events import JudgementStarted
from terret_gate.gate import Gate, handle
from terret_gate.judging import Budget, Finding, Job, Question, Result, Verdict, examine
from terret_gate.judging.pairs import Meter
from terret_gate.runs import Runs, question
from terret_gate.settings import GateSettings
from terret_gate.views import Progress
from terret_runtime.database import upsert
from terret_runtime.tasks import in_background

logger = logging.getLogger("terret.gate")
PILOT_RUNS, HOPELESS_RUNS = 200, 64
REPORT_S = 0.5
LONGEST_PAUSE_S = 30.0


class GaveUp(Exception):
    """An outage has lasted too long."""


class CandidateBroke(Invalid):
    """The runner broke on the candidate, and works on the baseline."""


class CutOff(Exception):
    """Runs were lost, so less is left to spend."""


async def hear(
    gate: Gate, settings: GateSettings, started: JudgementStarted, prepared: Question | None = None
) -> None:
    """A judgement that was not `prepared` just now is one that a restart cut short."""
    is_new = started.asked.number == started.judgement
    asked = prepared if prepared and is_new else await question(gate, started.agent, started.asked)
    runs = Runs(gate, started.agent, started.asked, asked)
    if asked is not prepared:
        await runs.recall()
    if prepared is None:
        runs.cut_off = asked.concurrency  # a worker may have stopped with the gate
    await Hearing(gate, settings, started, runs).hold(asked)


class Hearing:
    def __init__(self, gate: Gate, settings: GateSettings, started: JudgementStarted, runs: Runs) -> None:
        self._gate, self._settings, self._started, self._runs = gate, settings, started, runs
        self._max_usd = started.max_usd
        self._so_far: tuple[int, float, Callable[[], Finding] | None] = (0, 0.0, None)
        self._down: tuple[float, str] | None = None
        """Since when no run has been answered, and why."""

    async def hold(self, asked: Question) -> None:
        started, runs = self._started, self._runs
        verdict: Verdict | None = None
        failure: Failure | None = None
        try:
            verdict = await self._while_needed(asked)
        except Invalid as error:
            failure = Failure("invalid", str(error), candidates_own=isinstance(error, CandidateBroke))
        except GaveUp as error:
            failure = Failure("unavailable", str(error))
        if verdict is None:
            await runs.recall()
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
            await runs.keep(transaction.sql, started.judgement)
            await transaction.sql.execute(tables.progress.delete().filter_by(agent=started.agent))
            await handle(transaction, self._write_off())
            await handle(transaction, end)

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

    def _write_off(self) -> WriteOff:
        runs = self._runs
        cost_usd = max(0.0, min(runs.cut_off * runs.dearest_usd, self._max_usd - runs.cost_usd))
        self._max_usd, runs.cut_off = self._max_usd - cost_usd, 0
        return WriteOff(self._started.agent, self._started.judgement, cost_usd)

    async def _examine(self, asked: Question, budget: Budget) -> Verdict | None:
        if not self._started.asked.terms.is_pilot:
            verdict = await examine(asked, self._run, budget, pause=self._pause, progress=self._note)
            self._check_runner()
            return verdict
        repeats = 1 if asked.deterministic else min(4, max(2, PILOT_RUNS // len(asked.cases)))
        size = min(len(asked.cases), PILOT_RUNS // repeats)
        cases = Random(f"pilot {asked.seed}").sample(list(asked.cases), size)
        await Meter(asked, self._run, budget).run([(case, ["baseline"]) for case in cases * repeats])
        self._check_runner()
        return None

    def _check_runner(self) -> None:
        if not self._runs.worked_before:
            self._runs.check_some_finish()

    def _check_cap(self) -> None:
        if self._runs.cut_off and self._runs.dearest_usd:
            raise CutOff

    async def _is_overtaken(self) -> bool:
        return not (await self._gate.agent(self._started.agent)).still_asks(self._started)

    async def _run(self, jobs: Sequence[Job]) -> list[Result]:
        while True:
            try:
                self._check_cap()
                results = await self._runs.make(jobs)
            except DatabaseDown:
                raise
            except Unavailable as error:
                lasted = time.monotonic() - self._down[0] if self._down else 0.0
                await self._pause(min(lasted + 0.25, LONGEST_PAUSE_S), str(error))
                continue
            except Invalid as error:
                if await self._runs.baseline_breaks(jobs):
                    raise
                raise CandidateBroke(str(error)) from None
            self._check_cap()
            if not all(result.provider_failure or result.replayed for result in results):
                self._down = None
            if len(self._runs.made) >= HOPELESS_RUNS:
                self._check_runner()
            return results

    async def _pause(
        self, seconds: float, cause: str = "The runner reports that its provider is down."
    ) -> None:
        if self._down is None:
            logger.warning("The judgement of %s is paused: %s", self._started.change, cause)
        since = self._down[0] if self._down else time.monotonic()
        self._down = since, cause
        # An address that has never answered is more likely wrong than down.
        patience = self._settings.longest_outage_s
        if not (self._runs.worked_before or self._runs.made):
            patience = min(patience, self._settings.first_answer_s)
        if (left := since + patience - time.monotonic()) <= 0:
            raise GaveUp(f"On the held-out side, nothing could be run for {patience:g} s: {cause}")
        await asyncio.sleep(min(seconds, left))

    def _note(self, runs: int, cost_usd: float, finding: Callable[[], Finding]) -> None:
        self._so_far = runs, cost_usd, finding

    async def _report(self) -> None:
        """Any replica may be asked for the progress, so it goes through the database."""
        reported = None
        while True:
            await asyncio.sleep(REPORT_S)
            if reported != (reported := (self._so_far, self._down)):
                (runs, cost_usd, finding), down = reported
                progress = Progress(
                    runs=runs,
                    cost_usd=cost_usd,
                    finding=finding() if finding else None,
                    paused=down[1] if down else None,
                )
                key = {"agent": self._started.agent, "change": self._started.change}
                async with self._gate.database.write(alone=False) as sql:
                    await upsert(sql, tables.progress, [{**key, "body": progress.model_dump_json().encode()}])
