"""Calling a Python function, each time in a fresh fork."""

import asyncio
import contextlib
import logging
import re
import sys
from collections.abc import Mapping

import msgspec

from terret.errors import Unavailable
from terret_trials.runners.errors import Raised, Unusable
from terret_trials.runners.invokers import ProgramContext, Request
from terret_trials.runners.local import LocalInvoker, check_loaded
from terret_trials.sandbox.folders import remove
from terret_trials.sandbox.process import (
    Ended,
    Mark,
)

logger = logging.getLogger("terret.worker")
# A fault of the runner itself. Any other error in an import may come from the version that it read.
MISSING_CODE = re.compile(r"\b(ModuleNotFoundError|ImportError|AttributeError) for '|TypeError$")


class PythonInvoker(LocalInvoker):
    """Imports the function once, and makes each call in a fork, after which the folders are put back.

    Where the import leaves something that forks would share, later templates import only its libraries, and
    each fork imports the module. If even the libraries do, a template makes one call itself and is discarded.
    A module may read the harness as it is imported, so where that lies among the code each fork imports it.
    Where state may be kept, so is the process that makes the calls, until the invoker is renewed.
    """

    def __init__(self, context: ProgramContext) -> None:
        super().__init__(context)
        self._has_files = False
        self._libraries_imported = 0

    async def prepare(self) -> None:
        context = self.context
        preloads = context.unforkable and sys.platform == "linux" and not context.libraries.given_up
        if preloads or context.places_harness:
            self._loader = "session"
        report = await self._start([context.paths.python], str(self.program.python))
        if not report.fork_hazard:
            await self._save_folders()
            if not await self._import_libraries():
                return await self._start_again()
        elif not context.unforkable:
            context.unforkable = True
            context.libraries.note(report.libraries, None)
            logger.info("%s is imported anew for each run, since %s.", self.program.name, report.fork_hazard)
        if not context.places_harness:
            await self._open_session()

    async def load(self, files: Mapping[str, str]) -> None:
        if self._session:
            return
        await super().load(files)
        try:
            await self._open_session()
        except Unusable as fault:
            if not self.context.has_answered and MISSING_CODE.search(fault.cause):
                raise
            await self._end_session()
            raise Raised(f"The import failed: {fault.cause}.\n{fault.detail}") from None

    async def call(self, request: Request) -> bytes:
        harness = request.get("harness", {})
        if harness and self._has_files:
            request = request | {"harness": {"digest": harness["digest"], "dir": harness["dir"]}}
        if self.context.is_plain:
            request = request | {"plain": True, "output": self.context.runner.config.output}
        reply = await self._ask(request)
        self.context.has_answered = True
        self._has_files = True
        if reply.libraries:
            has_code = any(name.endswith(".py") for name in harness.get("files", ()))
            self.context.libraries.note(reply.libraries, harness["digest"] if has_code else None)
        if reply.is_last:
            await self._end_session()
        if reply.mark == Mark.EXCEPTION:
            raise Raised(msgspec.json.decode(reply.body, type=str))
        if reply.mark == Mark.NOT_JSON:  # the process has seen a case by now, so none of its words are safe
            raise Unusable("its answer cannot be written as JSON", reply.body.decode(errors="replace"))
        return reply.body

    async def clean_up(self) -> bool:
        return await super().clean_up() if self._session else await self.renew()

    async def renew(self) -> bool:
        if self._session:
            await self._end_session()
        if not self.alive:
            return False
        self._follow_meter()
        await self._restore_folders()
        if not await self._import_libraries():
            return False
        if not self.context.places_harness:
            await self._open_session()
        return True

    async def _start_again(self) -> None:
        """Replace a template that its libraries have spoiled. They are not imported for it again."""
        assert self._template
        await self._template.stop()
        for folder in self._writable:
            await asyncio.to_thread(remove, folder)
        self._loader = "template"
        await self.prepare()

    async def _open_session(self) -> None:
        assert self._template
        try:
            self._session, report = await self._template.open_session(self.context.keeps_state)
        except Unavailable:
            self._check_loading_limits()
            raise
        check_loaded(report)
        self._has_files = False

    async def _import_libraries(self) -> bool:
        """Have the template import what runs have imported. False if it can then no longer be forked."""
        assert self._template
        libraries = self.context.libraries
        names = libraries.wanted[self._libraries_imported :]
        if not names or libraries.given_up:
            return True
        self._libraries_imported += len(names)
        with contextlib.suppress(Ended):
            if not (await self._template.import_libraries(names)).fork_hazard:
                await self._save_folders()
                return True
        libraries.given_up = True
        return False
