"""A project: a folder with terret.toml."""

import difflib
import re
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr, ValidationError

from terret.errors import Invalid
from terret.model import AgentName, Model
from terret.projects import FILE, enclosing
from terret_gate import Policy
from terret_trials.config import ProposerConfig, RunnerConfig, SuitesConfig
from terret_trials.surface.rules import Editable

LAST_APPLIED = ".terret/applied.toml"

Place = Sequence[str | int]


class Project(Model):
    agent: AgentName
    harness: str = "harness"
    editable: list[Editable] = []
    suites: SuitesConfig
    runner: RunnerConfig
    gate: Policy = Policy()
    proposer: ProposerConfig = ProposerConfig()

    _folder: Path = PrivateAttr()

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def state(self) -> Path:
        """Where the embedded stack keeps all it has."""
        return self._folder / ".terret"


def find(start: Path) -> Project | None:
    """The project that `start` lies in, if any."""
    return load(folder) if (folder := enclosing(start.absolute())) else None


def load(folder: Path) -> Project:
    return _read(folder, folder / FILE)


def load_or_last_applied(folder: Path) -> tuple[Project, Invalid | None]:
    """The project. While terret.toml is broken, the project as it was last applied, with the fault."""
    try:
        return load(folder), None
    except Invalid as fault:
        if not (folder / LAST_APPLIED).is_file():
            raise
        return _read(folder, folder / LAST_APPLIED), fault


def keep_as_applied(project: Project) -> None:
    """Copy terret.toml, so that the embedded stack can start for a rollback whatever becomes of that file."""
    shutil.copyfile(project.folder / FILE, project.folder / LAST_APPLIED)


def _read(folder: Path, path: Path) -> Project:
    try:
        text = path.read_text("utf-8-sig")
        table = tomllib.loads(text)
        project = Project.model_validate(table)
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Invalid(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        # A misspelt key is also reported as a missing one, so it comes first.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise Invalid("\n".join(_explain(path, text, table, fault) for fault in faults[:10])) from None
    project._folder = folder
    return project


def _explain(path: Path, text: str, table: dict[str, Any], fault: Mapping[str, Any]) -> str:
    place = _written(table, fault["loc"])
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        cause = f"the key {fault['loc'][-1]!r} is missing"
    elif fault["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(str(place[-1]).lower(), _keys_at(place[:-1]), n=1, cutoff=0)
        cause = f"unknown key; the nearest known one is {nearest[0]!r}"
    line = f", line {number}" if (number := _line(text, place)) else ""
    name = ".".join(part for part in place if isinstance(part, str))
    return f"{path}{line}: {name + ': ' if name else ''}{cause}."


def _written(table: Any, location: Place) -> Place:
    """The parts of an error's location that are keys in the file. The others name branches of a union."""
    place = []
    for part in location:
        if part in (
            table if isinstance(table, dict) else range(len(table)) if isinstance(table, list) else ()
        ):
            place.append(part)
            table = table[part]
    return place


def _line(text: str, place: Place) -> int | None:
    """The line that writes the place. Each key is looked for from where the one before it was found."""
    lines, found = text.splitlines(), None
    for key, following in zip(place, [*place[1:], 0], strict=False):
        if isinstance(key, str):
            written = re.compile(rf"""(^|[\[{{.,])\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
            matches = [n for n in range(found or 0, len(lines)) if written.search(lines[n].partition("#")[0])]
            if matches:
                found = matches[min(following, len(matches) - 1) if isinstance(following, int) else 0]
    return None if found is None else found + 1


def _keys_at(place: Place) -> list[str]:
    schema = Project.model_json_schema()

    def keys(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return keys(schema["$defs"][node["$ref"].rpartition("/")[2]])
        branches = [*node.get("anyOf", ()), *node.get("oneOf", ()), *filter(None, [node.get("items")])]
        return node.get("properties") or {
            name: sub for branch in branches for name, sub in keys(branch).items()
        }

    known = keys(schema)
    for part in place:
        known = keys(known[part]) if isinstance(part, str) else known
    return list(known)
