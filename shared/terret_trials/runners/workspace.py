"""What the runs and the scoring of one runner share in a worker."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from terret.errors import Unavailable
from terret_trials.config import Judge, Program, RunnerConfig, Side
from terret_trials.gateway.server import Gateway
from terret_trials.models import Chat
from terret_trials.runners import comparing
from terret_trials.runners.chat import ModelInvoker
from terret_trials.runners.command import CommandInvoker
from terret_trials.runners.diagnostics import AccessDiagnostics
from terret_trials.runners.editing import EditingInvoker
from terret_trials.runners.errors import Unusable
from terret_trials.runners.harnesses import HarnessFolders
from terret_trials.runners.invokers import Invoker, ProgramContext
from terret_trials.runners.pool import Pool
from terret_trials.runners.python import PythonInvoker
from terret_trials.runners.snapshot import Runner
from terret_trials.runners.url import UrlInvoker
from terret_trials.sandbox.landlock import Boundary
from terret_trials.sandbox.paths import SandboxPaths

FULL_DISK_BYTES = 2**20


class Workspace:
    """A runner's folder, its model clients, and the pools of invokers for its programs."""

    def __init__(self, runner: Runner, side: Side, paths: SandboxPaths, scratch: Path) -> None:
        self.config = runner.config
        self._runner = runner
        self._paths = paths
        self._folder = Path(tempfile.mkdtemp(dir=scratch, prefix=""))
        self._chats: dict[str, Chat] = {}
        self._pools: list[Pool] = []
        self.gateway = Gateway()
        self.harnesses = HarnessFolders(self._folder, runs_are_local=self.config.is_local)
        self.diagnostics = AccessDiagnostics(runner, paths, self._folder, may_quote_cases=side == "dev")

    def program_pool(self, program: Program) -> Pool:
        """A new pool of confined invokers for the runner or for its custom scorer."""
        boundary = self._paths.for_runs(program)
        boundary = replace(boundary, reads=(*boundary.reads, self.harnesses.root))
        keeps_state = self.config.deterministic and bool(program.python)
        context = ProgramContext(
            program, self._runner, self._paths, boundary, self._folder, self.gateway, keeps_state
        )
        return self._add_pool(lambda: self._new_invoker(context), by_version=keeps_state)

    def comparison_pool(self) -> Pool:
        """A new pool of processes for built-in comparisons that may take long."""
        timeout_s = min(self.config.timeout_s, comparing.LONGEST_S)
        program = Program(python="terret_trials.runners.comparing:compare", timeout_s=timeout_s)
        context = ProgramContext(
            program, self._runner, self._paths, Boundary(), self._folder, self.gateway, keeps_state=True
        )
        return self._add_pool(lambda: comparing.ComparisonInvoker(context), by_version=False)

    def chat(self, config: RunnerConfig | Judge) -> Chat:
        """The client for a model. A runner and a judge that name the same one share it."""
        model = str(config.model)
        key = repr((model, config.base_url, config.price, config.settings))
        if key not in self._chats:
            self._chats[key] = Chat(
                model,
                config.base_url,
                price=config.price,
                settings=config.settings,
                concurrency=self.config.concurrency,
                gateway=self.gateway if self.config.gateway else None,
            )
        return self._chats[key]

    def check_disk(self) -> None:
        """Raise `Unavailable` if the disk is full, since a failure then says nothing about the harness."""
        if self.config.is_local and shutil.disk_usage(self._folder).free < FULL_DISK_BYTES:
            raise Unavailable("A worker's disk is full.")

    def check_access(self, invoker: Invoker, *answer_parts: object) -> None:
        """Raise `Unusable` if a call that scored nothing tells of a file that it was kept from.

        Code may catch the error and answer all the same. Then a missing file looks like a poor harness.
        """
        if not invoker.program.is_local:
            return
        text = "\n".join(str(part) for part in (invoker.stderr, *answer_parts))
        if cause := self.diagnostics.explain_poor_answer(text):
            raise Unusable(cause)

    async def close(self) -> None:
        """End every process and connection, and remove the folder."""
        for pool in self._pools:
            await pool.close()
        for chat in self._chats.values():
            await chat.close()
        await self.gateway.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _add_pool(self, new_invoker: Callable[[], Invoker], *, by_version: bool) -> Pool:
        pool = Pool(new_invoker, self.config.concurrency, by_version)
        self._pools.append(pool)
        return pool

    def _new_invoker(self, context: ProgramContext) -> Invoker:
        program = context.program
        if program is self.config and self.config.model:
            return ModelInvoker(context, self.chat(self.config))
        if program.python:
            return PythonInvoker(context)
        if self._runner.edits_harness:
            return EditingInvoker(context)
        if program.command:
            return CommandInvoker(context)
        return UrlInvoker(context)
