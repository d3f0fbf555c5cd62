"""Calling a coding agent in a copy of a harness, and reading what it changed there."""

import asyncio
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from terret import harness, run_bits
from terret.errors import Invalid
from terret.model import Model
from terret_trials.gateway.upstreams import KEY_VARIABLES
from terret_trials.runners.command import CommandInvoker
from terret_trials.runners.invokers import ProgramContext, Request

BRIEF_FOLDER = "terret-brief"
"""Beside the harness's files, and no part of them."""
MAX_NEW_FILES = 100
MAX_NEW_FILE_BYTES = 256 * 2**10


class Assignment(Model):
    """What a coding agent is asked. It is the input of its run."""

    brief: str
    files: dict[str, str]
    """For `BRIEF_FOLDER`."""


class Outcome(Model):
    """What a coding agent did. It is the output of its run."""

    files: dict[str, str]
    """Those that it changed or added."""
    report: str = ""
    """What it printed."""
    notes: tuple[str, ...] = ()
    """What went wrong."""


class EditingInvoker(CommandInvoker):
    """Runs a command once, in a folder that has a version's files and an `Assignment`."""

    def __init__(self, context: ProgramContext) -> None:
        super().__init__(context)
        self.working_folder = self.artifacts

    async def call(self, request: Request) -> bytes:
        await asyncio.to_thread(self._lay_out, request["harness"]["files"], request["assignment"])
        return await super().call(request)

    async def stop(self) -> None:
        """End the command and all that it started, so that its folder stays as it is."""
        self._close_session()
        if self._template:
            await self._template.stop()

    async def clean_up(self) -> bool:
        return False

    def read_changes(self, files: Mapping[str, str]) -> Outcome:
        """How the folder differs from `files`. No link is followed, since this process is not confined."""
        folder = Path(self.artifacts)
        before = run_bits.on_disk(files)
        present = dict(_plain_files(folder))
        added = sorted(present.keys() - before.keys(), key=lambda name: (name.count("/"), name))
        notes = [f"removed {name}, which is not tried" for name in before if name not in present]
        if len(added) > MAX_NEW_FILES:
            notes.append(f"added {len(added):,} files, of which {MAX_NEW_FILES} are read")
        changed = {}
        for name in [*(name for name in before if name in present), *added[:MAX_NEW_FILES]]:
            limit = MAX_NEW_FILE_BYTES + len(before.get(name, "").encode())
            text = _read_text(folder, name) if present[name] <= limit else None
            if text is None:
                notes.append(f"wrote {name!r}, which is too large or is not text")
            elif text != before.get(name):
                changed[name] = text
        return Outcome(files=changed, notes=tuple(notes))

    def _lay_out(self, files: Mapping[str, str], assignment: Assignment) -> None:
        folder = Path(self.artifacts)
        harness.write(files, folder)
        harness.write(assignment.files | {"README.md": assignment.brief}, folder / BRIEF_FOLDER)
        self.context.runner.unpack(folder / BRIEF_FOLDER / "code")

    def _arguments(self, request: Request, harness_folder: str) -> list[str]:
        words = [self._script_or_word(word) for word in self.program.command or ()]
        return [word.replace("{brief}", request["assignment"].brief) for word in words]

    def _script_or_word(self, word: str) -> str:
        """A file of the project is named in full, since the command starts in another folder."""
        path = self.code / self._in_snapshot(word)
        return str(path) if os.path.isfile(path) else word  # noqa: PTH113  (a word may be too long for a path)

    def _standard_input(self, request: Request) -> str:
        is_argument = any("{brief}" in word for word in self.program.command or ())
        return "" if is_argument else str(request["assignment"].brief)

    def _environment(self) -> dict[str, str]:
        """A provider's key that the gateway has no stand-in for is left out."""
        variables = {
            name: value for name, value in super()._environment().items() if name not in KEY_VARIABLES
        }
        return variables | (self._slot.environment if self._slot else {})


def _plain_files(folder: Path) -> Iterator[tuple[str, int]]:
    """The name and the size of each regular file, but for the brief's."""
    for parent, folders, names in os.walk(folder):
        skipped = harness.IGNORED_NAMES | {BRIEF_FOLDER, run_bits.FILE}
        folders[:] = [name for name in folders if name not in skipped]
        for path in (Path(parent, name) for name in names if name not in skipped):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):
                yield path.relative_to(folder).as_posix(), status.st_size


def _read_text(folder: Path, name: str) -> str | None:
    """None for a file that no harness could hold."""
    try:
        return harness.check({name: (folder / name).read_bytes().decode()})[name]
    except (Invalid, OSError, UnicodeError):
        return None
