"""The gate judges proposals on held-out cases. Its test is also a library, which needs no server."""

from terret.policy import Policy
from terret_gate.statistics import Verdict, judge

__all__ = ["Policy", "Verdict", "judge"]
