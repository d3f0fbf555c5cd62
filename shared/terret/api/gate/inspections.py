"""Reading the held-out runs of the cases that a change fixed or broke."""

from typing import Literal

from pydantic import Field, JsonValue

from terret.api.gate.fields import RequiredText
from terret.model import Model

Outcome = Literal["fixed", "broken"]


class InspectionRequest(Model):
    """Which page of cases to read, and why."""

    reason: RequiredText
    """It goes to the ledger, so it must quote no case."""
    only: Outcome | None = None
    offset: int = Field(0, ge=0)
    limit: int = Field(10, ge=1, le=100)


class RunAnswer(Model):
    """What one run answered."""

    output: JsonValue
    score: float
    error: str | None


class VersionRuns(Model):
    """What one version did on one case."""

    runs: int
    score: float | None
    """The mean of the runs."""
    answers: list[RunAnswer]
    """Up to five that differ, from the lowest score to the highest."""


class InspectedCase(Model):
    """A held-out case, with what each version did on it."""

    id: str
    outcome: Outcome
    slices: tuple[str, ...]
    input: JsonValue
    expected: JsonValue
    baseline: VersionRuns
    candidate: VersionRuns


class Inspection(Model):
    """A page of the cases that a change fixed or broke."""

    change: str
    fixed: int
    broken: int
    cases: list[InspectedCase]
    """The broken ones come first."""
    next: int | None
    """Give this as `offset` for the following ones."""
