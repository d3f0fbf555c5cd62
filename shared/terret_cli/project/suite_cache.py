"""What was learnt from the last reading of a project's suites, so that a command need not read them again."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from terret.files import write_atomically
from terret.model import Model
from terret_cli.project.config import Project
from terret_trials.suites import cases as suites
from terret_trials.suites.leaks import Detector


class Findings(Model):
    """What is kept in `.terret/suites.json`."""

    key: str
    """A hash of both suites' files and of `[suites]`. The rest holds for as long as this is the same."""
    digest: str
    """Of the held-out cases that repeat no dev case."""
    leaks: dict[str, bool]
    """By a file's SHA-256, whether it holds a held-out case."""


class SuiteCache:
    """Answers questions about a project's suites, and reads them only where they have changed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._state = project.state
        self._dev = project.dev_file
        self._heldout = project.heldout_file

    @property
    def has_suites(self) -> bool:
        """False in a checkout that goes without the held-out file."""
        return self._dev.is_file() and self._heldout.is_file()

    def digest(self) -> str:
        """The name that the gate gives the project's held-out suite, unless that holds former dev cases."""
        return self._findings.digest

    def without_leaks(self, names: Collection[str]) -> list[str]:
        """The files that hold no held-out case. Only those can join the runner's snapshot."""
        hashes = {name: sha256(self._project.folder / name) for name in names}
        leaks = self._findings.leaks
        unscanned = [name for name in names if hashes[name] not in leaks]
        if unscanned:
            detector = Detector(self._cases)
            for name in unscanned:
                path = self._project.folder / name
                leaks[hashes[name]] = detector.find(path, path.read_bytes()) is not None
            self._save(self._findings)
        return [name for name in names if not leaks[hashes[name]]]

    def remember(self, cases: Sequence[suites.Case], leaking: Collection[Path] = ()) -> Findings:
        """Keep the digest of the held-out cases that count, and the files that were found to hold one."""
        leaks = {sha256(path): True for path in leaking}
        findings = Findings(key=self._key, digest=suites.digest(cases), leaks=leaks)
        self._save(findings)
        return findings

    @cached_property
    def _findings(self) -> Findings:
        with suppress(OSError, ValidationError):
            saved = Findings.model_validate_json(self._state.suite_cache.read_bytes())
            if saved.key == self._key:
                return saved
        return self.remember(self._cases)

    @cached_property
    def _key(self) -> str:
        parts = [self._project.suites.model_dump_json(), sha256(self._dev), sha256(self._heldout)]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()

    @cached_property
    def _cases(self) -> list[suites.Case]:
        """The held-out cases that repeat no dev case."""
        config = self._project.suites
        dev = suites.read_suite(self._dev, config.columns, config.encodings.dev)
        heldout = suites.read_suite(self._heldout, config.columns, config.encodings.heldout)
        seen = {suites.fingerprint(case.input) for case in dev}
        return [case for case in heldout if suites.fingerprint(case.input) not in seen]

    def _save(self, findings: Findings) -> None:
        with suppress(OSError):  # a read-only checkout reads its suites each time
            self._state.create()
            write_atomically(self._state.suite_cache, findings.model_dump_json().encode())


def sha256(path: Path) -> str:
    """A file's hash, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
