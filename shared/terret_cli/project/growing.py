"""Adds cases to the files of a project's suites."""

from collections.abc import Sequence
from pathlib import Path

import tomlkit

from terret.errors import Invalid
from terret.files import write_atomically
from terret_cli.project.config import Project
from terret_trials.config import Side
from terret_trials.suites.cases import Case, as_json_lines, read_suite


def suite_file(project: Project, side: Side) -> Path:
    """Where one of the project's suites lies."""
    return project.dev_file if side == "dev" else project.heldout_file


def read_side(project: Project, side: Side) -> list[Case]:
    """The cases of one of the project's suites."""
    return read_suite(
        suite_file(project, side), project.suites.columns, getattr(project.suites.encodings, side)
    )


def file_to_extend(project: Project, side: Side) -> Path:
    """The suite's own file if it is JSON Lines in UTF-8, and else a new one of that kind beside it."""
    path = suite_file(project, side)
    is_utf8 = getattr(project.suites.encodings, side) is None and path.read_bytes().startswith(b'{"')
    if path.suffix == ".jsonl" and is_utf8:
        return path
    converted = path.with_name(f"{path.stem}.jsonl" if path.suffix != ".jsonl" else f"{path.stem}-utf8.jsonl")
    if converted.exists():
        raise Invalid(f"Cases are added as JSON Lines, so {path} would become {converted}, which exists.")
    return converted


def append_cases(project: Project, side: Side, existing: Sequence[Case], added: Sequence[Case]) -> Path:
    """Add the cases to a suite, and give its file. If that is a new one, terret.toml now names it."""
    path = file_to_extend(project, side)
    if path.exists():
        write_atomically(path, path.read_bytes().rstrip() + b"\n" + as_json_lines(added))
        return path
    write_atomically(path, as_json_lines([*existing, *added]))
    settings_file = project.folder / "terret.toml"
    settings = tomlkit.parse(settings_file.read_bytes())
    suites = settings.setdefault("suites", {})
    suites[side] = str(Path(suites[side]).with_name(path.name))
    suites.get("encodings", {}).pop(side, None)
    write_atomically(settings_file, tomlkit.dumps(settings).encode())
    return path
