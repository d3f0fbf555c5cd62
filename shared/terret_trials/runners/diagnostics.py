"""Telling a run that Terret kept from a file from one that failed by itself.

The first says nothing about the harness, so it is an error that names the fix, and never a score. The kernel
reports a denial only to the run, so the evidence is what the run then says.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from terret_trials.project_files import UNLESS_STATED, is_code, programs
from terret_trials.runners.snapshot import Reason, Runner
from terret_trials.sandbox.landlock import protection
from terret_trials.sandbox.paths import HOME, SandboxPaths

MISSING = re.compile(r"No such file|ENOENT|FileNotFoundError|No module named|Cannot find module")
DENIED = re.compile(
    r"\[Errno 13\]|EACCES|: ?[Pp]ermission denied(?! \(publickey)|unable to open database file"
)
SHORTAGE = re.compile(
    r"No space left on device|Disk quota exceeded|disk is full|Too many open files|Cannot allocate memory"
    r"|Resource temporarily unavailable|can't start new thread|\b(ENOSPC|EMFILE|ENFILE|ENOMEM)\b"
)
PATH = re.compile(r"""(?<=['"])[^'"\n]+(?=['"])|[^\s'"`‘’:,()\[\]\\]+""")
ABSOLUTE = re.compile(r"""(?<=["'\s>=])/(?!dev/(?:std|fd))\w[\w./-]*""")
SCANNED_CHARS = 4_000
NOTED_NAMES = 8

REMEDIES: dict[Reason, str] = {
    "unnamed": "List what is needed as `files` under [runner], or as the runner's or the scorer's `reads`",
    "harness": "Read the version under test from the request's `harness`",
    "suite": "A run gets its own case in the request, and never a suite",
    "held-out": "It holds held-out cases, which must come out of it first",
}
DECLARE_IT = (
    "Keep temporary files in $TMPDIR, or declare the path in the runner's or the scorer's `reads` or "
    "`writes`, and restart a running stack"
)


@dataclass(frozen=True)
class Obstacles:
    runner: Runner
    site: SandboxPaths
    scratch: Path
    """Where the runs' own folders are."""
    quoting: bool
    """Whether a path may be named that could have come from a case."""

    def behind_crash(self, error: str) -> str | None:
        """The cause and the fix, if the error ends with a file that the run was kept from."""
        # Only the last exception of a chain was fatal, and a traceback's own lines name files too.
        last = error[-SCANNED_CHARS:].rpartition("Traceback (most recent call last)")[2]
        return self._among([line for line in last.splitlines() if not line.startswith("  ")], fatal=True)

    def behind_poor_answer(self, said: str) -> str | None:
        """An agent's tools miss files and are denied in passing, so only a path of the code's own counts."""
        return self._among([line[:SCANNED_CHARS] for line in said.splitlines()], fatal=False)

    def _among(self, lines: list[str], *, fatal: bool) -> str | None:
        for line in lines:
            if MISSING.search(line) and (cause := self._missing(line, fatal)):
                return cause
            if DENIED.search(line) and protection() != "none" and (cause := self._denied(line, fatal)):
                return cause
        return None

    def _missing(self, line: str, fatal: bool) -> str | None:
        for word in PATH.findall(line):
            path = self._meant(word)
            real = Path(os.path.normpath((self.site.project or "") / path))
            if self._is_closed(real) or not (fatal or str(self.scratch) in word or self.runner.spells(word)):
                continue
            names = [*map(str, (path, *path.parents)), *(f"{path}{end}" for end in (".py", ".js"))]
            needs = f"it needs {self._named(str(path), 'a file')}"
            if why := next(filter(None, map(self.runner.left_out.get, names)), None):
                return f"{needs}, which its snapshot lacks. {REMEDIES[why]}"
            is_outside = str(path).startswith("../") or (path.is_absolute() and str(self.scratch) in word)
            if is_outside and os.path.exists(real):  # noqa: PTH110
                return (
                    f"{needs}, which is outside the project. Use its full path, and declare that in `reads`"
                )
        return None

    def _meant(self, word: str) -> Path:
        """What a path in a run's own folders would have been, had the code run in the project's."""
        for own, meant in (("code/", ""), ("home/", f"{HOME}/"), ("(?!tmp/|artifacts/)", "../")):
            if found := re.match(rf"{re.escape(str(self.scratch))}/(?!harnesses/)\w+/{own}", word):
                return Path(os.path.normpath(meant + word[found.end() :]))
        return Path(os.path.normpath(word))

    def _denied(self, line: str, fatal: bool) -> str | None:
        # A shell begins its message with the script's own path.
        paths = [
            word for word in PATH.findall(line) if word[0] == "/" and not line.startswith(f"{word}: line")
        ]
        is_own = fatal or any(self.runner.spells(f"{Path(path).parent}/") for path in paths)
        if not is_own or any(self._is_closed(Path(path)) for path in paths):
            return None
        if not paths:
            return f"it is confined, and was denied a file. {DECLARE_IT}. Multiprocessing writes to /dev/shm"
        return f"it is confined, and was denied {self._named(paths[-1], 'a path')}. {DECLARE_IT}"

    def _is_closed(self, path: Path) -> bool:
        """No declaration would open such a path, so to try it is the run's own failure."""
        return any(map(path.is_relative_to, (self.scratch, Path("/proc"), *self.site.private)))

    def _named(self, name: str, otherwise: str) -> str:
        return name if self.quoting or self.runner.spells(name) else otherwise


def tells_of_shortage(error: str) -> bool:
    """Whether an error says that the machine ran out of disk, descriptors, memory or processes."""
    return SHORTAGE.search(error) is not None


def access_warnings(runner: Runner, site: SandboxPaths) -> list[str]:
    """What runs will not get, said beforehand, since code may do without a file and never say so."""
    names = [name for name, why in runner.left_out.items() if why == "unnamed"]
    names = [n for n in names if not (UNLESS_STATED.match_file(n) or n.startswith(("README", "LICENSE")))]
    names.sort(key=lambda name: not runner.spells(name))
    listed = ", ".join(names[:NOTED_NAMES]) + (", …" if len(names) > NOTED_NAMES else "")
    notes = [f"Runs do not get {listed}. {REMEDIES['unnamed']}."] if names else []
    return notes + [
        f"{file} names {path}, which a confined run cannot reach. {DECLARE_IT}."
        for file, path in islice(_out_of_reach(runner, site), NOTED_NAMES if protection() != "none" else 0)
    ]


def _out_of_reach(runner: Runner, site: SandboxPaths) -> Iterator[tuple[str, str]]:
    """The absolute paths that the code spells. One in no existing folder is more likely part of a URL."""
    boundaries = [site.for_runs(program) for program in programs(runner.config)]
    reached = [top for one in boundaries for top in (*one.reads, *one.writes, *one.sockets)]
    for name, file in runner.code.items():
        source = file.data.decode(errors="replace") if is_code(Path(name)) else ""
        for text in dict.fromkeys(ABSOLUTE.findall(source)):
            path = Path(os.path.realpath(text))
            is_real = os.path.exists(path if path.parent == Path("/") else path.parent)  # noqa: PTH110
            if is_real and not any(path.is_relative_to(top) or top.parent == path for top in reached):
                yield name, text
