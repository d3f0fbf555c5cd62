"""Calling a command, each time in a new process."""

import os
import re
import sys

import msgspec

from terret_trials.runners.errors import Raised, Unusable
from terret_trials.runners.invokers import Request
from terret_trials.runners.local import KILLED, LocalInvoker, start_failure
from terret_trials.sandbox.process import (
    MAX_ANSWER_BYTES,
    Mark,
)

# What interpreters say when the program itself is at fault, whatever the case and the harness.
UNSTARTABLE = re.compile(
    r"^(ModuleNotFoundError|ImportError|SyntaxError|IndentationError)\b|(can't open file|No module named"
    r"|Cannot find (?:module|package)|command not found|error while loading shared libraries)",
    re.MULTILINE,
)

PLACEHOLDER = re.compile(r"\{(harness|case|trial|artifacts)\}")


class CommandInvoker(LocalInvoker):
    """Starts a process for each call, after which the folders are put back."""

    async def prepare(self) -> None:
        await self._start([os.path.realpath(sys.executable), "-I", "-S"], "")
        await self._save_folders()
        assert self._template
        self._session, _ = await self._template.open_session(keep=True)

    async def call(self, request: Request) -> bytes:
        harness_folder = request.get("harness", {}).get("dir", "")
        order = {
            "argv": self._arguments(request, harness_folder),
            "input": msgspec.json.encode(request).decode(),
            "limit": MAX_ANSWER_BYTES + len("\r\n"),
        }
        reply = await self._ask(order)
        assert self._template
        self.stderr = self._template.take_output()
        if reply.mark == Mark.START_ERRNO:
            number = int(reply.body)
            raise start_failure(OSError(number, os.strerror(number)))
        if reply.mark == Mark.EXIT_STATUS:
            raise self._failure(int(reply.body), self.stderr, harness_folder)
        self.context.has_answered = True
        return reply.body

    def _arguments(self, request: Request, harness_folder: str) -> list[str]:
        """The command's words, with their placeholders filled in."""
        values = {
            "harness": harness_folder,
            "case": request["case"]["id"],
            "trial": str(request.get("trial", "")),
            "artifacts": request["artifacts"],
        }
        words = [self._in_snapshot(word) for word in self.program.command or ()]
        return [PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in words]

    async def clean_up(self) -> bool:
        await self._restore_folders()
        return True

    async def renew(self) -> bool:
        return True

    def _failure(self, status: int, errors: str, harness: str) -> Exception:
        if not self.context.has_answered and not (harness and harness in errors):
            if found := UNSTARTABLE.search(errors):
                return Unusable(f"it cannot start: {found[0]}", errors)
            if status in (126, 127):
                return Unusable(f"it cannot start: exit status {status}", errors)
        return Raised(f"The command ended with status {status}.\n{errors}", killed=status in KILLED)

    def _in_snapshot(self, word: str) -> str:
        name = word.removeprefix(f"{self.context.paths.project}/")
        return str(self.code / name) if name != word and name in self.context.runner.code else word
