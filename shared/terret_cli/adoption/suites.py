"""Finding a repository's cases, and making a dev and a held-out suite of them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from terret.errors import Invalid
from terret_cli.adoption.repository import Repository
from terret_trials.harness_source import HarnessSource
from terret_trials.suites.cases import Case, as_text, read_suite
from terret_trials.suites.split import split

FORMATS = {".jsonl", ".ndjson", ".csv", ".tsv", ".json", ".xlsx"}
LIKELY = re.compile(
    r"eval|case|suite|golden|dataset|bench|test|data|question|dev|train|held|hold", re.IGNORECASE
)
DEV = re.compile(r"(\b|_)(dev|train)(\b|_)", re.IGNORECASE)
HELDOUT = re.compile(r"(\b|_)(held[-_]?out|hold[-_]?out|test)(\b|_)", re.IGNORECASE)
FILES_TRIED = 50
SHORT_ANSWER_WORDS = 8


class Suites(NamedTuple):
    """The two suites, by their paths in the project."""

    dev: str
    heldout: str
    dev_cases: list[Case]
    heldout_cases: list[Case]
    split_from: str | None = None
    """The one file that both come from, where they are still to be written."""


def find_suites(repository: Repository, harness: HarnessSource, stated: Path | None) -> Suites | None:
    """A pair of suites or, failing that, the two halves of the largest one."""
    if stated:
        return _halves(repository, str(stated.absolute()), read_suite(stated))
    found = _readable_suites(repository, harness)
    dev = next((name for name in found if DEV.search(PurePosixPath(name).stem)), None)
    heldout = next((name for name in found if name != dev and HELDOUT.search(PurePosixPath(name).stem)), None)
    if dev and heldout:
        return Suites(dev, heldout, found[dev], found[heldout])
    largest = max(found, key=lambda name: len(found[name]), default=None)
    return _halves(repository, largest, found[largest]) if largest else None


def choose_scorer(cases: Sequence[Case]) -> str:
    """The built-in scorer that suits the expected answers."""
    answers = [case.expected for case in cases]
    if all(isinstance(answer, dict) for answer in answers):
        return "json"
    if all(re.fullmatch(r"-?\d+(\.\d+)?", as_text(answer)) for answer in answers):
        return "number"
    are_short = all(answer and len(as_text(answer).split()) <= SHORT_ANSWER_WORDS for answer in answers)
    return "contains" if are_short else "judge"


def _readable_suites(repository: Repository, harness: HarnessSource) -> dict[str, list[Case]]:
    """Git may well ignore a held-out suite, so that one is looked for beside the others."""
    names = [name for name in repository.names if PurePosixPath(name).suffix in FORMATS]
    beside = {path for name in names for path in (repository.folder / name).parent.glob("*.*")}
    ignored = [path.relative_to(repository.folder).as_posix() for path in beside if HELDOUT.search(path.stem)]
    names += sorted(name for name in ignored if PurePosixPath(name).suffix in FORMATS and name not in names)
    found = {}
    for name in sorted(names, key=lambda name: not LIKELY.search(name))[:FILES_TRIED]:
        with suppress(Invalid, OSError):
            cases = read_suite(repository.folder / name)
            if (
                len(cases) > 1
                and any(case.expected is not None for case in cases)
                and not harness.covers(name)
            ):
                found[name] = cases
    return found


def _halves(repository: Repository, name: str, cases: list[Case]) -> Suites:
    source = (repository.folder / name).resolve()
    folder = source.parent if source.is_relative_to(repository.folder) else repository.folder
    dev = folder / f"{source.stem}.dev.jsonl"
    heldout = folder / f"{source.stem}.heldout.jsonl"
    for path in (dev, heldout):
        if path.exists():
            raise Invalid(f"{name} would be split into {path.name}, which exists. Move that away first.")
    dev_cases, heldout_cases = split(cases)
    top = repository.folder
    return Suites(
        dev.relative_to(top).as_posix(), heldout.relative_to(top).as_posix(), dev_cases, heldout_cases, name
    )
