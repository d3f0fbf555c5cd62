"""A runner made ready in a worker: it makes runs, and scores them outside the run's process."""

import asyncio
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from terret import harness
from terret.errors import Unavailable, explain
from terret.model import Score
from terret_trials.config import CustomScorer, Judge, Price, Program, RunnerConfig, Side
from terret_trials.models import BadReply, Chat
from terret_trials.runners import comparing
from terret_trials.runners.chat import ModelCaller, grade
from terret_trials.runners.diagnostics import Obstacles, tells_of_shortage
from terret_trials.runners.invokers import Crashed, Installed, Invoker, Request, Unusable, UrlCaller
from terret_trials.runners.local import CommandCaller, PythonCaller
from terret_trials.runners.pool import Pool
from terret_trials.runners.snapshot import Runner
from terret_trials.runs import BrokenRunner
from terret_trials.sandbox.folders import SavedFolders
from terret_trials.sandbox.landlock import Boundary, protection
from terret_trials.sandbox.paths import SandboxPaths
from terret_trials.scorers.builtin import COMPARISONS
from terret_trials.suites.cases import Case

A = TypeVar("A", bound="Scored")

SCORER_PAUSES_S = (0.1, 1.0, 3.0)
HARNESSES_KEPT = 64
ERROR_CHARS = 4_000
SEARCHED_CHARS = 50_000
FULL_DISK_BYTES = 2**20


class Scored(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    score: Annotated[Score | None, BeforeValidator(lambda v: float(v) if isinstance(v, bool) else v)] = None
    passed: Annotated[bool | None, BeforeValidator(lambda v: bool(v) if v in (0, 1) else v)] = None
    cost_usd: Annotated[float, Field(ge=0)] | None = None
    provider_failure: bool | None = None

    def given_score(self) -> float:
        if self.score is None and self.passed is None:
            raise Unusable("its answer has neither `score` nor `passed`")
        return float(bool(self.passed)) if self.score is None else self.score


class Answer(Scored):
    output: Any = None
    trace: Any = None
    cached: bool | None = None


class RunExecutor:
    def __init__(self, runner: Runner, side: Side, site: SandboxPaths, scratch: Path) -> None:
        self.config, self._runner, self._side, self._site = runner.config, runner, side, site
        self._chats: dict[tuple[str, str | None, Price | None], Chat] = {}
        self._folder = Path(tempfile.mkdtemp(dir=scratch, prefix=""))
        self._harnesses = self._folder / "harnesses"
        self._harnesses.mkdir()
        self._users: Counter[str] = Counter()
        self._saved_harnesses: dict[str, SavedFolders] = {}
        self._obstacles = Obstacles(runner, site, self._folder, quoting=side == "dev")
        self._runners = self._pool(self.config)
        self._scorers = self._pool(scorer) if isinstance(scorer := self.config.scorer, CustomScorer) else None
        self._comparisons = self._comparison_pool()

    async def run(
        self,
        digest: str,
        files: Mapping[str, str],
        case: Case,
        number: int,
        trial: int,
        lost: Callable[[float], None] = lambda _: None,
    ) -> dict[str, Any]:
        """The fields of a `Run`. `number` is the case's place in its suite, counted from 1.

        Where an error is raised in place of a run, `lost` is told what had been paid.
        """
        run: dict[str, Any] = {"harness": digest, "case": case.id, "trial": trial, "score": 0}
        request = {
            "harness": {"digest": digest, "dir": self._unpack(digest, files), "files": files},
            "case": {"id": case.id, "input": case.input},
            "trial": trial,
        }
        if self.config.scorer == "judge":
            await self._judge()  # before any run is paid for
        self._users[digest] += 1
        try:
            await self._make(request, case, number, run)
        except BaseException:
            lost(run.get("cost_usd", 0))
            raise
        finally:
            self._users[digest] -= 1
            saved = self._saved_harnesses.get(digest)
            if saved and not saved.are_unchanged():
                saved.restore()
        return run

    async def _make(self, request: Request, case: Case, number: int, run: dict[str, Any]) -> None:
        who = f"The runner {self.config.name}"
        try:
            async with self._runners.lend(run["harness"]) as caller:
                answer = await self._answer(caller, request, run)
                if not answer.provider_failure:
                    run["score"] = await self._score(case, number, answer, caller, run)
                    if not run["score"]:
                        self._check_it_was_fair(caller, answer.output, answer.trace)
        except Crashed as crash:
            self._check_disk()
            if self.config.is_local and (cause := self._obstacles.behind_crash(str(crash))):
                raise self._broken(who, case, number, Unusable(cause, str(crash))) from None
            run |= {"failure": "crash", "error": str(crash).strip()[-ERROR_CHARS:]}
            # A run can fake these signs, so they count as its own report of an outage would.
            if crash.killed or tells_of_shortage(run["error"]):
                run["provider_failure"] = True
        except TimeoutError:
            run |= {"failure": "timeout", "error": f"No answer in {self.config.timeout_s:g} s."}
            if self.config.model:  # its one call is waiting for the provider, or for a rate limit
                run["provider_failure"] = True
        except Unusable as fault:
            self._check_disk()
            raise self._broken(who, case, number, fault) from None

    def _check_disk(self) -> None:
        if self.config.is_local and shutil.disk_usage(self._folder).free < FULL_DISK_BYTES:
            raise Unavailable("A worker's disk is full.")

    async def close(self) -> None:
        for part in (self._runners, self._scorers, self._comparisons, *self._chats.values()):
            if part:
                await part.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    async def _answer(self, caller: Invoker, request: Request, run: dict[str, Any]) -> Answer:
        run["protection"], began = caller.protection, time.perf_counter()
        try:
            answer = await _call(caller, request | {"artifacts": caller.artifacts}, Answer)
        finally:
            run["seconds"] = round(time.perf_counter() - began, 6)
        run |= {"output": answer.output, "cost_usd": answer.cost_usd or 0}
        run |= {
            name: value
            for name in ("trace", "cached", "provider_failure")
            if (value := getattr(answer, name)) is not None
        }
        if caller.cached:
            run["cached"] = True
        return answer

    def _check_it_was_fair(self, caller: Invoker, *said: object) -> None:
        """Code may catch an error and answer all the same. Then a missing file looks like a poor harness."""
        text = "\n".join(map(str, (caller.complaints, *said)))
        if len(text) > 2 * SEARCHED_CHARS:
            text = f"{text[:SEARCHED_CHARS]}\n{text[-SEARCHED_CHARS:]}"
        if caller.program.is_local and (cause := self._obstacles.behind_poor_answer(text)):
            raise Unusable(cause)

    async def _score(
        self, case: Case, number: int, answer: Answer, ran: Invoker, run: dict[str, Any]
    ) -> float:
        """The score. What scoring costs is added to the run's cost, whether or not it succeeds."""
        scorer = self.config.scorer
        if scorer == "runner":
            return answer.given_score()
        if isinstance(scorer, str) and "output" not in answer.model_fields_set:
            raise Unusable("its answer has no `output`")
        name = f"The scorer {scorer if isinstance(scorer, str) else scorer.name}"
        pauses = iter(SCORER_PAUSES_S)
        while True:
            try:
                if isinstance(scorer, str) and scorer in COMPARISONS:
                    return await self._compare(scorer, answer.output, case.expected)
                return await self._ask_scorer(case, answer, ran, run)
            except Unusable as fault:
                raise self._broken(name, case, number, fault) from None
            except (Crashed, TimeoutError, BadReply, Unavailable) as failure:
                run["cost_usd"] += failure.cost_usd if isinstance(failure, BadReply) else 0
                if (pause := next(pauses, None)) is not None:
                    await asyncio.sleep(pause)
                elif isinstance(failure, Unavailable):
                    raise
                else:
                    self._check_disk()
                    how = "timed out" if isinstance(failure, TimeoutError) else "failed"
                    cause = f"it {how} {len(SCORER_PAUSES_S) + 1} times in a row"
                    raise self._broken(name, case, number, Unusable(cause, str(failure))) from None

    async def _compare(self, scorer: str, output: Any, expected: Any) -> float:
        if comparing.is_quick(scorer, output, expected):
            return float(COMPARISONS[scorer](output, expected))
        async with self._comparisons.lend("") as caller:
            try:
                scored = await _call(
                    caller, {"scorer": scorer, "output": output, "expected": expected}, Scored
                )
            except TimeoutError:
                hint = ". Its pattern may backtrack, as (a+)+ does" if scorer == "regex" else ""
                raise Unusable(f"it gave no score in {caller.program.timeout_s:g} s{hint}") from None
        return scored.given_score()

    async def _ask_scorer(self, case: Case, answer: Answer, ran: Invoker, run: dict[str, Any]) -> float:
        if self._scorers is None:
            score, cost = await grade(*await self._judge(), case, answer.output)
            run["cost_usd"] += cost
            return score
        async with self._scorers.lend(run["harness"]) as caller:
            # A copy, so that a failed try spoils nothing, and the run cannot read what the scorer adds.
            await asyncio.to_thread(_copy, ran.artifacts, caller.artifacts)
            request = {"case": vars(case), "output": answer.output, "artifacts": caller.artifacts}
            scored = await _call(caller, request, Scored)
            run["cost_usd"] += scored.cost_usd or 0
            if not (scored.score or scored.passed):
                self._check_it_was_fair(caller)
        if scored.provider_failure:
            raise Unavailable(f"The scorer {caller.program.name} reports an outage.")
        return scored.given_score()

    def _pool(self, program: Program) -> Pool:
        boundary = self._site.for_runs(program)
        boundary = replace(boundary, reads=(*boundary.reads, self._harnesses))
        keeps_state = self.config.deterministic and bool(program.python)
        installed = Installed(program, self._runner, self._site, boundary, self._folder, keeps_state)

        def make() -> Invoker:
            if program is self.config and self.config.model:
                return ModelCaller(installed, self._chat(self.config))
            if program.python:
                return PythonCaller(installed)
            return CommandCaller(installed) if program.command else UrlCaller(installed)

        return Pool(make, self.config.concurrency, by_version=keeps_state)

    def _comparison_pool(self) -> Pool:
        timeout_s = min(self.config.timeout_s, comparing.LONGEST_S)
        program = Program(python="terret_trials.runners.comparing:compare", timeout_s=timeout_s)
        installed = Installed(program, self._runner, self._site, Boundary(), self._folder, keeps_state=True)
        return Pool(lambda: comparing.ComparisonCaller(installed), self.config.concurrency, by_version=False)

    async def _judge(self) -> tuple[Chat, Judge]:
        config = self.config
        judge = config.judge or Judge(model=str(config.model), base_url=config.base_url, price=config.price)
        await (chat := self._chat(judge)).load()
        chat.check_price()
        return chat, judge

    def _chat(self, config: RunnerConfig | Judge) -> Chat:
        model, url, price = key = str(config.model), config.base_url, config.price
        if key not in self._chats:
            self._chats[key] = Chat(model, url, price=price, concurrency=self.config.concurrency)
        return self._chats[key]

    def _unpack(self, digest: str, files: Mapping[str, str]) -> str:
        if digest not in self._users:
            for old in [old for old, users in self._users.items() if not users][:-HARNESSES_KEPT]:
                shutil.rmtree(self._harnesses / old, ignore_errors=True)
                del self._users[old]
                if old in self._saved_harnesses:
                    self._saved_harnesses.pop(old).discard()
            harness.write(files, self._harnesses / digest)
            if files and self.config.is_local and protection() == "none":  # nothing stops a run's writes
                self._saved_harnesses[digest] = SavedFolders([self._harnesses / digest], self._folder)
        return f"{self._harnesses}/{digest}"

    def _broken(self, who: str, case: Case, number: int, fault: Unusable) -> BrokenRunner:
        cause = fault.cause
        if (obstacle := self._obstacles.behind_crash(fault.detail)) and obstacle != cause:
            cause += f", as {obstacle}"
        if self._side == "heldout":
            return BrokenRunner(f"{who} in terret.toml, on held-out case number {number}: {cause}.")
        detail = f"\n{fault.detail.strip()[-1000:]}" if fault.detail else ""
        return BrokenRunner(f"{who} in terret.toml, on dev case {case.id!r}: {cause}.{detail}")


async def _call(caller: Invoker, request: Request, kind: type[A]) -> A:
    async with asyncio.timeout(caller.program.timeout_s):
        reply = await caller.call(request)
    try:
        return kind.model_validate_json(reply)
    except ValidationError as error:
        shape = '{"output": …}' if kind is Answer else '{"score": …}'
        cause = explain(error) if error.errors()[0]["loc"] else f"it must be one JSON object, such as {shape}"
        raise Unusable(
            f"its answer has the wrong shape ({cause})", reply[:300].decode(errors="replace")
        ) from None


def _copy(source: str, target: str) -> None:
    """Links stay links, and what cannot be copied is left out."""

    def plain(file: str, to: str) -> None:
        if Path(file).is_file():
            shutil.copy2(file, to, follow_symlinks=False)

    try:
        shutil.copytree(source, target, symlinks=True, copy_function=plain, dirs_exist_ok=True)
    except OSError as error:
        if tells_of_shortage(str(error)):
            raise Unavailable("A worker lacks the room to give a scorer a run's files.") from None
