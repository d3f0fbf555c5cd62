"""Calling a command, each time in a new process."""

import os
import re
import sys
from functools import reduce
from operator import getitem

import msgspec

from terret_trials.runners.errors import Raised, Unusable
from terret_trials.runners.invokers import Request
from terret_trials.runners.local import KILLED, LocalInvoker, start_failure
from terret_trials.sandbox.process import (
    MAX_ANSWER_BYTES,
    Mark,
)
from terret_trials.suites.cases import as_text

# What interpreters say when the program itself is at fault, whatever the case and the harness.
UNSTARTABLE = re.compile(
    r"^(ModuleNotFoundError|ImportError|SyntaxError|IndentationError)\b|(can't open file|No module named"
    r"|Cannot find (?:module|package)|command not found|error while loading shared libraries)",
    re.MULTILINE,
)

PLACEHOLDER = re.compile(r"\{(harness|case|input|trial|artifacts)\}")


class CommandInvoker(LocalInvoker):
    """Starts a process for each call, after which the folders are put back."""

    working_folder: str | None = None
    """By default, its copy of the snapshot."""

    async def prepare(self) -> None:
        await self._start([os.path.realpath(sys.executable), "-I", "-S"], "")
        await self._save_folders()
        assert self._template
        self._session, _ = await self._template.open_session(keep=True)

    async def call(self, request: Request) -> bytes:
        harness_folder = request.get("harness", {}).get("dir", "")
        order = {
            "argv": self._arguments(request, harness_folder),
            "cwd": self.working_folder,
            "input": self._standard_input(request),
            "plain": self.context.is_plain,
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
        return self._as_answer(reply.body) if self.context.is_plain else reply.body

    def _standard_input(self, request: Request) -> str:
        if not self.context.is_plain:
            return f"{msgspec.json.encode(request).decode()}\n"
        is_argument = any("{input}" in word for word in self.program.command or ())
        return "" if is_argument else f"{as_text(request['case']['input'])}\n"

    def _as_answer(self, reply: bytes) -> bytes:
        """What a plain command printed, or the part of its JSON that `output` names, as an answer."""
        printed = msgspec.json.decode(reply, type=str)
        path = self.context.runner.config.output
        try:
            output = reduce(getitem, path.split("."), msgspec.json.decode(printed)) if path else printed
        except (msgspec.DecodeError, KeyError, TypeError):
            raise Raised(f"The command printed no JSON object with {path!r}.\n{printed}") from None
        return msgspec.json.encode({"output": output})

    def _arguments(self, request: Request, harness_folder: str) -> list[str]:
        """The command's words, with their placeholders filled in."""
        values = {
            "harness": harness_folder,
            "case": request["case"]["id"],
            "trial": str(request.get("trial", "")),
            "artifacts": request["artifacts"],
        }
        values["input"] = as_text(request["case"]["input"]) if self.context.is_plain else "{input}"
        words = [self._in_snapshot(word) for word in self.program.command or ()]
        arguments = [PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in words]
        if any("\0" in argument for argument in arguments):
            raise Unusable("its input has a NUL, which no argument can hold")
        return arguments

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
