"""Calling a Python function or a command on this machine, so that no call meets what an earlier one left."""

import asyncio
import contextlib
import errno
import logging
import os
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

import msgspec

from terret.errors import Unavailable
from terret_trials.runners.diagnostics import tells_of_shortage
from terret_trials.runners.invokers import TOO_LONG, Crashed, Installed, Invoker, Raised, Request, Unusable
from terret_trials.sandbox.folders import SavedFolders, remove
from terret_trials.sandbox.landlock import protection
from terret_trials.sandbox.process import MAX_ANSWER_BYTES, Channel, Ended, Loader, Report, Template, TooLong

logger = logging.getLogger("terret.worker")

# What interpreters say when the program itself is at fault, whatever the case and the harness.
UNSTARTABLE = re.compile(
    r"^(ModuleNotFoundError|ImportError|SyntaxError|IndentationError)\b|(can't open file|No module named"
    r"|Cannot find (?:module|package)|command not found|error while loading shared libraries)",
    re.MULTILINE,
)
SHORTAGES = (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC, errno.EDQUOT)
# The statuses of a process that was told to stop or ran out of memory, as a parent and a shell give them.
KILLED = (-signal.SIGTERM, -signal.SIGKILL, 128 + signal.SIGTERM, 128 + signal.SIGKILL)
FILES_CHECKED_IN_LOOP = 200


class LocalCaller(Invoker):
    """Has a template process, and a copy of the snapshot, a home and a temporary folder of its own."""

    def __init__(self, installed: Installed) -> None:
        super().__init__(installed)
        self.code = self.folder / "code"
        self.home = self.folder / "home"
        self.temporary = self.folder / "tmp"
        self.protection = protection()
        if self.protection != "none" and (self.program.writes or self.program.sockets):
            self.protection += " with declared openings"
        self._writable = (self.code, self.home, self.temporary, Path(self.artifacts))
        self._template: Template | None = None
        self._session: Channel | None = None
        self._saved: SavedFolders | None = None
        self._loader: Loader = "template"
        self._obstacle: str | None = None

    @property
    def alive(self) -> bool:
        return bool(self._template and self._template.alive)

    async def close(self) -> None:
        self._close_session()
        if self._template:
            await self._template.stop()
        await super().close()

    async def _start(self, python: list[str], target: str) -> Report:
        await asyncio.to_thread(self._lay_out)
        try:
            self._template = self._spawn(python, target)
        except OSError as error:
            raise _start_failure(error) from None
        try:
            report = await self._template.report()
        except Ended:
            status = await self._template.stop()
            if status in KILLED:
                raise Unavailable("A worker's process was killed while it was loading a runner.") from None
            report = Report(fault="its process ended while importing", detail=self._template.take_output())
        _check_loaded(report)
        self._obstacle = report.obstacle
        return report

    def _spawn(self, python: list[str], target: str) -> Template:
        boundary = self.installed.boundary
        boundary = replace(boundary, writes=(*boundary.writes, *self._writable))
        return Template(python, target, self._loader, self.code, self._environment(), boundary)

    async def _ask(self, request: Request) -> tuple[bytes, bytes, bool, list[str]]:
        """The reply's mark and body, whether the session is over, and the libraries that it imported."""
        assert self._template
        assert self._session
        self._template.take_output()
        try:
            await self._session.send(request)
            reply = await self._session.receive()
            is_last, libraries = msgspec.json.decode(
                await self._session.receive(), type=tuple[bool, list[str]]
            )
        except TooLong:
            raise Crashed(TOO_LONG) from None
        except msgspec.DecodeError:
            raise Crashed("The process wrote to a descriptor that is not its own.") from None
        except Ended:
            status = await self._end_session()
            words = f"The process ended with status {status}.\n{self._template.take_output()}"
            raise Crashed(words, killed=status in KILLED) from None
        return reply[:1], reply[1:], is_last, libraries

    async def _end_session(self) -> int:
        """Wait until the session and all that it started have ended, and give its exit status."""
        assert self._template
        self._close_session()
        if not self._obstacle:
            with contextlib.suppress(Ended):
                return (await self._template.report()).status
        return await self._template.stop()

    def _close_session(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    async def _save_folders(self) -> None:
        if self._saved:
            await asyncio.to_thread(self._saved.discard)
        self._saved = await asyncio.to_thread(SavedFolders, self._writable, self.folder)

    async def _restore_folders(self) -> None:
        assert self._saved
        if len(self._saved) > FILES_CHECKED_IN_LOOP or not self._saved.are_unchanged():
            await asyncio.to_thread(self._saved.restore)

    def _lay_out(self) -> None:
        for folder in self._writable:
            folder.mkdir(exist_ok=True)
        self.installed.runner.unpack(self.code)
        for name, target in self.installed.links.items():
            with contextlib.suppress(FileExistsError):
                (self.code / name).parent.mkdir(parents=True, exist_ok=True)
                (self.code / name).symlink_to(target)

    def _environment(self) -> dict[str, str]:
        search = os.get_exec_path()
        # As in the shell that the project was developed in, `python` is the project's.
        search.insert(
            0 if self.installed.site.own_python else len(search), str(Path(self.installed.site.python).parent)
        )
        given = {"PATH": os.pathsep.join(search), "HOME": str(self.home), "TMPDIR": str(self.temporary)}
        given |= {"LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
        if self.installed.runner.config.deterministic:
            given["PYTHONHASHSEED"] = "0"
        return given | {name: os.environ[name] for name in self.program.env if name in os.environ}


class PythonCaller(LocalCaller):
    """Imports the function once, and makes each call in a fork, after which the folders are put back.

    Where the import leaves something that forks would share, later templates import only its libraries, and
    each fork imports the module. If even the libraries do, a template makes one call itself and is discarded.
    Where state may be kept, so is the process that makes the calls, until the caller is renewed.
    """

    def __init__(self, installed: Installed) -> None:
        super().__init__(installed)
        self._has_files = False
        self._libraries_imported = 0

    async def prepare(self) -> None:
        installed = self.installed
        if installed.unforkable and sys.platform == "linux" and not installed.libraries.given_up:
            self._loader = "session"
        report = await self._start([installed.site.python], str(self.program.python))
        if not report.obstacle:
            await self._save_folders()
            if not await self._import_libraries():
                return await self._start_again()
        elif not installed.unforkable:
            installed.unforkable = True
            installed.libraries.note(report.libraries, None)
            logger.info("%s is imported anew for each run, since %s.", self.program.name, report.obstacle)
        return await self._open_session()

    async def call(self, request: Request) -> bytes:
        harness = request.get("harness", {})
        if harness and self._has_files:
            request = request | {"harness": {"digest": harness["digest"], "dir": harness["dir"]}}
        mark, reply, is_last, libraries = await self._ask(request)
        self._has_files = True
        if libraries:
            has_code = any(name.endswith(".py") for name in harness.get("files", ()))
            self.installed.libraries.note(libraries, harness["digest"] if has_code else None)
        if is_last:
            await self._end_session()
        if mark == b"!":
            raise Raised(msgspec.json.decode(reply, type=str))
        if mark == b"?":  # the process has seen a case by now, so none of its words are safe
            raise Unusable("its answer cannot be written as JSON", reply.decode(errors="replace"))
        return reply

    async def tidy(self) -> bool:
        return await super().tidy() if self._session else await self.renew()

    async def renew(self) -> bool:
        if self._session:
            await self._end_session()
        if not self.alive:
            return False
        await self._restore_folders()
        if not await self._import_libraries():
            return False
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
        self._session, report = await self._template.open_session(self.installed.keeps_state)
        _check_loaded(report)
        self._has_files = False

    async def _import_libraries(self) -> bool:
        """Have the template import what runs have imported. False if it can then no longer be forked."""
        assert self._template
        libraries = self.installed.libraries
        names = libraries.wanted[self._libraries_imported :]
        if not names or libraries.given_up:
            return True
        self._libraries_imported += len(names)
        with contextlib.suppress(Ended):
            if not (await self._template.import_libraries(names)).obstacle:
                await self._save_folders()
                return True
        libraries.given_up = True
        return False


class CommandCaller(LocalCaller):
    """Starts a process for each call, after which the folders are put back."""

    async def prepare(self) -> None:
        await self._start([os.path.realpath(sys.executable), "-I", "-S"], "")
        await self._save_folders()
        assert self._template
        self._session, _ = await self._template.open_session(keep=True)

    async def call(self, request: Request) -> bytes:
        folder = request.get("harness", {}).get("dir", "")
        values = {"harness": folder, "case": request["case"]["id"], "trial": request.get("trial", "")}
        values["artifacts"] = request["artifacts"]
        argv = [
            re.sub(
                r"\{(harness|case|trial|artifacts)\}", lambda m: str(values[m[1]]), self._in_snapshot(word)
            )
            for word in self.program.command or ()
        ]
        order = {"argv": argv, "input": msgspec.json.encode(request).decode(), "limit": MAX_ANSWER_BYTES + 2}
        mark, reply, _, _ = await self._ask(order)
        assert self._template
        self.complaints = self._template.take_output()
        if mark == b"$":
            raise _start_failure(OSError(int(reply), os.strerror(int(reply))))
        if mark == b"#":
            raise self._failure(int(reply), self.complaints, folder)
        self.installed.has_answered = True
        return reply

    async def tidy(self) -> bool:
        await self._restore_folders()
        return True

    async def renew(self) -> bool:
        return True

    def _failure(self, status: int, errors: str, harness: str) -> Exception:
        if not self.installed.has_answered and not (harness and harness in errors):
            if found := UNSTARTABLE.search(errors):
                return Unusable(f"it cannot start: {found[0]}", errors)
            if status in (126, 127):
                return Unusable(f"it cannot start: exit status {status}", errors)
        return Raised(f"The command ended with status {status}.\n{errors}", killed=status in KILLED)

    def _in_snapshot(self, word: str) -> str:
        name = word.removeprefix(f"{self.installed.site.project}/")
        return str(self.code / name) if name != word and name in self.installed.runner.code else word


def _check_loaded(report: Report) -> None:
    if tells_of_shortage(report.detail):
        raise Unavailable("A worker lacks the disk, memory, descriptors or processes to load a runner.")
    if report.fault:
        raise Unusable(f"it cannot be loaded: {report.fault}", report.detail)


def _start_failure(error: OSError) -> Exception:
    """A shortage on this machine stays an `OSError`, which the worker reports as unavailability."""
    return error if error.errno in SHORTAGES else Unusable(f"it cannot be started: {error.strerror}")
