"""Where a harness lies: in a folder of its own, or among a project's other files."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator

from terret import harness
from terret.errors import Invalid
from terret_trials.project_walk import ALWAYS_EXCLUDED, ignored_above, is_ignored, walk_project

NEVER_HARNESS = GitIgnoreSpec.from_lines(
    [".env", ".env.*", "*.py[co]", "*.sw?", "*~", "*.orig", "*.rej", "Thumbs.db"]
)
WILDCARD = re.compile(r"[*?\[]")


def _inside_project(pattern: str) -> str:
    steps = pattern.removeprefix("!").removeprefix("./").removesuffix("/").split("/")
    if "\\" in pattern or {"", ".", ".."} & set(steps):
        raise ValueError(f"{pattern!r} is not a path inside the project, with / between its folders")
    return "!" * pattern.startswith("!") + "/".join(steps)


Pattern = Annotated[str, AfterValidator(_inside_project)]
"""A path from the project's top, in which `*` stands for part of a name and `**` for any folders.

A folder stands for all that it holds, and `!` before a pattern takes its files out again.
"""


@dataclass(frozen=True)
class HarnessSource:
    """The files under `root` that match the patterns or, with no patterns, all of them."""

    root: Path
    patterns: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"The harness in {self.root}" if self.patterns else str(self.root)

    def covers(self, name: str) -> bool:
        """Whether a file of this name, relative to the root, could be part of the harness."""
        if not self.patterns:
            return True
        is_excluded = not ALWAYS_EXCLUDED.isdisjoint(name.split("/")) or NEVER_HARNESS.match_file(name)
        return not is_excluded and self._spec.match_file(name)

    def holds(self, path: Path) -> bool:
        """Whether a file is part of the harness, however the two paths are written."""
        real = path.resolve()
        root = self.root.resolve()
        return real.is_relative_to(root) and self.covers(real.relative_to(root).as_posix())

    def paths(self) -> list[Path]:
        """The harness's files, in order. A link to one of them is not another."""
        if not self.patterns:
            return list(harness.walk(self.root)) if self.root.is_dir() else []
        found = {path for start in self._starts() for path in self._files_under(start)}
        matching = {path for path in found if self.covers(self._name(path))}
        linked = {path for path in matching if self._first_link(path)}
        for path in sorted(linked):
            if not self.holds(path):
                raise Invalid(
                    f"{path} is reached through a link. Have `harness` name the file that it leads to."
                )
        return sorted(matching - linked)

    def read(self) -> dict[str, str]:
        """The version that lies there."""
        if not self.patterns:
            return harness.read(self.root)
        paths = self.paths()
        if not paths:
            raise Invalid(f"No file in {self.root} matches `harness`: {', '.join(self.patterns)}.")
        try:
            return harness.read_files(self.root, paths)
        except Invalid as error:
            raise type(error)(f'{error} To leave a file out, add "!PATH" to `harness`.') from None

    def links(self) -> dict[str, str]:
        """The project's links that lead to the harness, as CLAUDE.md often does to AGENTS.md."""
        if not self.patterns:
            return {}
        found = {self._first_link(path) for path in self._files_under(self.root) if self.holds(path)}
        root = self.root.resolve()
        targets = {self._name(link): link.resolve() for link in found if link}
        return {
            name: target.relative_to(root).as_posix()
            for name, target in sorted(targets.items())
            if root in target.parents
        }

    @cached_property
    def _spec(self) -> GitIgnoreSpec:
        anchored = [re.sub("^!?", r"\g<0>/", pattern) for pattern in self.patterns]
        return GitIgnoreSpec.from_lines(anchored)

    def _starts(self) -> set[Path]:
        """What each pattern names before its first wildcard."""
        wanted = [pattern.split("/") for pattern in self.patterns if not pattern.startswith("!")]
        return {self.root.joinpath(*takewhile(lambda step: not WILDCARD.search(step), p)) for p in wanted}

    def _files_under(self, start: Path) -> list[Path]:
        """What git ignores is left out, unless the pattern names it outright."""
        if not start.is_dir():
            return [start] if start.is_file() else []
        ignored = ignored_above(self.root, start)
        if start != self.root and is_ignored(start, ignored):
            ignored = []
        return list(walk_project(start, set(), ignored))

    def _first_link(self, path: Path) -> Path | None:
        below_root = [step for step in (*reversed(path.parents), path) if self.root in step.parents]
        return next(filter(os.path.islink, below_root), None)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
