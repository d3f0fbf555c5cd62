"""Walking a project's folder, past installed packages and what git ignores."""

import os
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

ALWAYS_EXCLUDED = frozenset({".git", ".hg", ".terret", "terret.toml", "__pycache__", ".venv", ".DS_Store"})

IgnoreRules = list[tuple[Path, GitIgnoreSpec]]


def is_environment(folder: Path) -> bool:
    """Whether a folder holds installed packages."""
    marks = (folder / "pyvenv.cfg", folder / "conda-meta")
    return folder.name == "node_modules" or any(os.access(mark, os.F_OK) for mark in marks)


def walk_project(
    folder: Path, excluded: set[Path], ignored: IgnoreRules | None, above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """The files in and under a folder. With `ignored` as None, git's rules leave none out."""
    if ignored is not None:
        ignored = ignored + _read_ignore_file(folder, folder / ".gitignore")
    above = (*above, folder.resolve())
    for path in sorted(folder.iterdir()):
        real = Path(os.path.realpath(path))
        if not (
            excluded.isdisjoint((real, *real.parents)) and ALWAYS_EXCLUDED.isdisjoint((path.name, real.name))
        ):
            continue
        if ignored and is_ignored(path, ignored):
            continue
        if path.is_file():
            yield path
        elif (
            path.is_dir()
            and not is_environment(path)
            and not any(parent.is_relative_to(real) for parent in above)
        ):
            yield from walk_project(path, excluded, ignored, above)


def is_ignored(path: Path, ignored: IgnoreRules) -> bool:
    """Whether the rules leave a path out. The innermost folder's rules win."""
    ending = "/" if path.is_dir() else ""
    for folder, rules in reversed(ignored):
        is_ignored = rules.check_file(path.relative_to(folder).as_posix() + ending).include
        if is_ignored is not None:
            return is_ignored
    return False


def ignored_above(project: Path, folder: Path) -> IgnoreRules:
    """The rules that a folder of the project has from the folders around it."""
    ignored = _ignored_outside(project)
    for parent in reversed(folder.parents):
        if parent.is_relative_to(project):
            ignored += _read_ignore_file(parent, parent / ".gitignore")
    return ignored


def _ignored_outside(project: Path) -> IgnoreRules:
    """The rules of the repository that the project lies in."""
    chain = [project, *project.parents]
    root = next((folder for folder in chain if (folder / ".git").exists()), project)
    outer = reversed(chain[1 : chain.index(root) + 1])
    ignored = _read_ignore_file(root, root / ".git/info/exclude")
    for folder in outer:
        ignored += _read_ignore_file(folder, folder / ".gitignore")
    # A project in an ignored folder is no part of that repository.
    return [] if root != project and is_ignored(project, ignored) else ignored


def _read_ignore_file(folder: Path, file: Path) -> IgnoreRules:
    lines = file.read_text(errors="replace").splitlines() if file.is_file() else []
    return [(folder, GitIgnoreSpec.from_lines(lines))] if lines else []
