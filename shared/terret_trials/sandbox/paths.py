"""What of this machine a run may reach."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from terret_trials.config import Program, RunnerConfig
from terret_trials.project_files import environments
from terret_trials.sandbox.landlock import Boundary, all_but, without

SYSTEM = (
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/etc/resolv.conf",  # often a link into /run
    "/dev/random",
    "/dev/urandom",
)
DEVICES = tuple(map(Path, ("/dev/null", "/dev/zero", "/dev/full")))
HOME = Path(os.path.expanduser("~"))  # noqa: PTH111  (`Path.home` fails for a user with no name, as in pods)
# Secrets inside folders that runs otherwise read.
CREDENTIALS = (
    *(Path("/etc", name) for name in ("terret", "shadow", "shadow-", "gshadow", "gshadow-", "ssl/private")),
    HOME / ".cargo/credentials.toml",
)
USER_TOOLS = ("lib", "share/uv/python", "share/uv/tools", "share/pipx", "share/mise")


@dataclass(frozen=True)
class SandboxPaths:
    """The paths from which sandboxes' boundaries are worked out.

    In the embedded stack, the project's folder and its held-out files. A deployment has neither.
    """

    project: Path | None = None
    hidden: tuple[Path, ...] = ()
    environments: tuple[Path, ...] = ()
    """The project's installed packages. They are no part of a snapshot, so runs use them where they are."""

    @classmethod
    def of(cls, project: Path, heldout: Path) -> "SandboxPaths":
        """The paths for a project of the embedded stack."""
        project = project.resolve()
        return cls(project, (project / heldout,), environments(project))

    @classmethod
    def from_environment(cls) -> "SandboxPaths":
        """The paths that this process was given through `variables`."""
        return TypeAdapter(cls).validate_json(os.environ.get("TERRET_SITE", "{}"))

    def variables(self) -> dict[str, str]:
        """What a worker's environment needs to know of these paths."""
        return {"TERRET_SITE": TypeAdapter(SandboxPaths).dump_json(self).decode()}

    def for_proposer(self, data_dir: Path, config: RunnerConfig, reads: Iterable[str] = ()) -> Boundary:
        """The boundary of the proposer and its workers. Of the project, they keep what dev runs need.

        `reads` are those of the coding agent.
        """
        wanted = [self.for_runs(program) for program in config.for_side("dev").programs]
        wanted.append(Boundary(reads=without(map(self.path, reads), self.private)))
        heldout_writes = [
            self.path(name) for program in config.for_side("heldout").programs for name in program.writes
        ]
        writes = (data_dir, *(path for boundary in wanted for path in boundary.writes))
        return Boundary(
            reads=tuple(path for boundary in wanted for path in boundary.reads),
            writes=all_but([*self.private, *self._project(), *heldout_writes], writes).writes,
            sockets=tuple(path for boundary in wanted for path in boundary.sockets),
        )

    def for_runs(self, program: Program) -> Boundary:
        """The boundary of a program's runs: the system, the installed tools, and what it declares."""
        private = self.private
        tools = [*map(Path, SYSTEM), *self._tools(program)]
        return Boundary(
            reads=without(tools, [*private, *self._project()])
            + without([*self.environments, *map(self.path, program.reads)], private),
            writes=DEVICES + without(map(self.path, program.writes), private),
            sockets=without(map(self.path, program.sockets), private),
        )

    def path(self, declared: str) -> Path:
        """The full path for one that terret.toml declares."""
        return (self.project or Path.cwd()) / Path(declared).expanduser()

    @property
    def own_python(self) -> Path | None:
        """The interpreter of the project's virtual environment, if it has one."""
        own = (top / "bin/python" for top in self.environments if top.parent == self.project)
        return next((path for path in own if os.access(path, os.X_OK)), None)

    @property
    def python(self) -> str:
        """The interpreter that Python runners use."""
        return str(self.own_python or sys.executable)

    def _project(self) -> list[Path]:
        return [self.project] if self.project else []

    @cached_property
    def private(self) -> list[Path]:
        """The paths that no run reaches, whatever is declared. Git's history may hold the held-out file."""
        stores = [top / ".terret" for top in self._project()]
        histories = [
            parent / ".git"
            for top in self._project()
            for parent in (top, *top.parents)
            if (parent / ".git").exists()
        ]
        return [*CREDENTIALS, *self.hidden, *stores, *histories]

    def _tools(self, program: Program) -> Iterator[Path]:
        # The first entry is otherwise wherever Terret was started.
        libraries = sys.path if sys.flags.safe_path else sys.path[1:]
        yield from (Path(entry) for entry in (sys.base_prefix, *libraries) if _is_library(entry))
        for environment in self.environments:
            yield from _linked_from(environment)
        folders = [Path(entry) for entry in os.get_exec_path() if entry.startswith("/")]
        folders.append(Path(self.python).parent)  # a run's PATH has it too
        if found := shutil.which(program.command[0] if program.command else self.python):
            folders += [Path(found).absolute().parent, Path(found).resolve().parent]
        for folder in folders:
            yield from _installation(folder)
        yield from (Path(word) for word in program.command or () if word[:1] == "/" and os.path.isfile(word))  # noqa: PTH113
        bundles = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
        yield from (
            Path(os.environ[name]) for name in bundles if name in program.env and os.environ.get(name)
        )


def _is_library(entry: str) -> bool:
    return entry.startswith("/") and Path(entry) not in (Path("/"), HOME)


def _installation(folder: Path) -> Iterable[Path]:
    """A folder of programs, with the libraries that were installed beside them."""
    prefix = folder.parent
    if prefix == HOME / ".local":
        return [folder, *(prefix / name for name in USER_TOOLS)]
    if folder.name in ("bin", "shims") and _is_library(str(prefix)):
        return [prefix, *_linked_from(prefix)]
    return [folder] if _is_library(str(folder)) else []


def _linked_from(environment: Path) -> Iterator[Path]:
    """A virtual environment's interpreter, and the packages that were installed in it as editable."""
    if os.path.exists(environment / "pyvenv.cfg"):  # noqa: PTH110
        yield (environment / "bin/python").resolve().parent.parent
        for listing in environment.glob("lib/python*/site-packages/*.pth"):
            yield from map(Path, filter(_is_library, listing.read_text(errors="replace").splitlines()))
