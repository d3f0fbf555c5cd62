"""The gate's statistics, with no database or bus. docs/promise.md states what they promise, and proves it."""

from terret_gate.judging.canary import CanaryVerdict, judge_canary
from terret_gate.judging.examination import changed_cases, examine, judge
from terret_gate.judging.meter import Meter, is_probe
from terret_gate.judging.outages import BaselineFails, Cause, NoEvidence, NothingScores
from terret_gate.judging.planning import Plan, plan, shortfall
from terret_gate.judging.question import Arm, Budget, Claim, Job, Question, Result
from terret_gate.judging.verdict import Decision, Finding, Point, Verdict

__all__ = [
    "Arm",
    "BaselineFails",
    "Budget",
    "CanaryVerdict",
    "Cause",
    "Claim",
    "Decision",
    "Finding",
    "Job",
    "Meter",
    "NoEvidence",
    "NothingScores",
    "Plan",
    "Point",
    "Question",
    "Result",
    "Verdict",
    "changed_cases",
    "examine",
    "is_probe",
    "judge",
    "judge_canary",
    "plan",
    "shortfall",
]
