"""Typed views of what replies carry as plain JSON, because it is kept exactly as it was recorded."""

from collections.abc import Mapping
from typing import Self

from terret.api.gate.verdicts import ArmTotals, Finding, Sharing, SliceFinding
from terret.model import Model


class Payload(Model):
    """The part of a payload that the commands show."""

    @classmethod
    def read(cls, payload: Mapping[str, object]) -> Self:
        """Take the known fields, and pass over the others."""
        return cls.model_validate(payload, extra="ignore")


class VersionResults(Payload):
    """Each version's own results. Older verdicts were recorded without them."""

    baseline: ArmTotals | None = None
    candidate: ArmTotals | None = None
    fixed: int | None = None
    broken: int | None = None
    uncovered: list[str] | None = None
    sharing: Sharing | None = None


class Evidence(Finding, VersionResults):
    """The `evidence` of a change."""

    slices: dict[str, SliceFinding]
    exact: bool
    confidence: float
    holds_for: str
    runs: int
    cost_usd: float
    added_cost: float | None = None
    pooled: bool = False
    """It includes the runs of an earlier judgement of the same version."""
