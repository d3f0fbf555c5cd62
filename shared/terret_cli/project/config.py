"""terret.toml: what it holds, and loading it."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import Discriminator, Field, PrivateAttr, Tag, ValidationError

from terret.errors import Invalid
from terret.files import write_atomically
from terret.model import AgentName, Model
from terret.policy import Policy
from terret.projects import FILE, enclosing
from terret_cli.project.config_errors import explain_faults
from terret_cli.project.state import StateFolder
from terret_trials.config import ProposerConfig, RunnerConfig, SuitesConfig
from terret_trials.harness_source import HarnessSource, Pattern
from terret_trials.surface.rules import Editable

HarnessSetting = Annotated[
    Annotated[str, Tag("folder")] | Annotated[tuple[Pattern, ...], Field(min_length=1), Tag("patterns")],
    Discriminator(lambda setting: "folder" if isinstance(setting, str) else "patterns"),
]


class Project(Model):
    """A folder's terret.toml."""

    agent: AgentName
    """The agent's name: letters, digits, `-` and `_`."""
    harness: HarnessSetting = "harness"
    """The folder of the files that Terret versions, or a list of patterns for files in the project."""
    editable: list[Editable] = []
    """What the proposer may change in the harness."""
    suites: SuitesConfig
    """The files of dev and held-out cases."""
    runner: RunnerConfig
    """How the agent is run and scored."""
    gate: Policy = Policy()
    """What a change must show before it is released."""
    proposer: ProposerConfig = ProposerConfig()
    """How edits are searched for, and what that may cost."""

    _folder: Path = PrivateAttr()

    @property
    def folder(self) -> Path:
        """The folder that holds terret.toml."""
        return self._folder

    @property
    def harness_source(self) -> HarnessSource:
        """Where the harness lies."""
        if isinstance(self.harness, str):
            return HarnessSource(self._folder / self.harness)
        return HarnessSource(self._folder, self.harness)

    @property
    def harness_name(self) -> str:
        """What messages call the harness on disk."""
        return self.harness if isinstance(self.harness, str) else "The harness"

    @property
    def dev_file(self) -> Path:
        """Where the dev suite lies."""
        return self._folder / self.suites.dev

    @property
    def heldout_file(self) -> Path:
        """Where the held-out suite lies."""
        return self._folder / self.suites.heldout

    @property
    def state(self) -> StateFolder:
        """Where the embedded stack keeps all it has."""
        return StateFolder(self._folder)


def find(start: Path) -> Project | None:
    """The project that `start` lies in, if any."""
    folder = enclosing(start.absolute())
    return load(folder) if folder else None


def load(folder: Path) -> Project:
    """The project in a folder. A fault is raised with its line."""
    return _read(folder, folder / FILE)


def load_or_last_applied(folder: Path) -> tuple[Project, Invalid | None]:
    """The project. While terret.toml is broken, the project as it was last applied, with the fault."""
    try:
        return load(folder), None
    except Invalid as fault:
        last_applied = StateFolder(folder).last_applied
        if not last_applied.is_file():
            raise
        return _read(folder, last_applied), fault


def keep_as_applied(project: Project) -> None:
    """Copy terret.toml, so that the embedded stack can start for a rollback whatever becomes of that file."""
    write_atomically(project.state.last_applied, (project.folder / FILE).read_bytes())


def _read(folder: Path, path: Path) -> Project:
    try:
        text = path.read_text("utf-8-sig")
        project = Project.model_validate(tomllib.loads(text))
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Invalid(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise Invalid(explain_faults(path, text, Project, error)) from None
    project._folder = folder
    return project
