"""The harness versions that a worker has written to disk for runs to read."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from terret import harness
from terret_trials.sandbox.folders import SavedFolders
from terret_trials.sandbox.landlock import protection

IDLE_VERSIONS_KEPT = 64


class HarnessFolders:
    """One folder for each version. Without Landlock runs can write to it, so it is put back after each."""

    def __init__(self, scratch: Path, *, runs_are_local: bool) -> None:
        self.root = scratch / "harnesses"
        self.root.mkdir()
        self._scratch = scratch
        self._runs_are_local = runs_are_local
        self._active_runs: Counter[str] = Counter()
        self._saved: dict[str, SavedFolders] = {}

    @contextmanager
    def use(self, digest: str, files: Mapping[str, str]) -> Iterator[str]:
        """The path of a version's folder, which stays for the length of the block."""
        if digest not in self._active_runs:
            self._remove_oldest()
            self._write(digest, files)
        self._active_runs[digest] += 1
        try:
            yield f"{self.root}/{digest}"
        finally:
            self._active_runs[digest] -= 1
            saved = self._saved.get(digest)
            if saved and not saved.are_unchanged():
                saved.restore()

    def _write(self, digest: str, files: Mapping[str, str]) -> None:
        harness.write(files, self.root / digest)
        if files and self._runs_are_local and protection() == "none":
            self._saved[digest] = SavedFolders([self.root / digest], self._scratch)

    def _remove_oldest(self) -> None:
        idle = [digest for digest, runs in self._active_runs.items() if not runs]
        for digest in idle[:-IDLE_VERSIONS_KEPT]:
            shutil.rmtree(self.root / digest, ignore_errors=True)
            del self._active_runs[digest]
            if digest in self._saved:
                self._saved.pop(digest).discard()
