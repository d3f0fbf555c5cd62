"""The gate's statistics, with no database or bus. docs/promise.md states what they promise, and proves it."""

from terret.api.gate.plans import Plan
from terret.api.gate.verdicts import CanaryVerdict, Decision, Finding, Point, Verdict
from terret_gate.statistics.canary import judge_canary
from terret_gate.statistics.examination import changed_cases, examine, judge
from terret_gate.statistics.meter import Meter, is_probe, is_shared, reads_recording, recording_number
from terret_gate.statistics.no_evidence import BaselineFails, NoEvidence, NothingScores
from terret_gate.statistics.outages import Cause
from terret_gate.statistics.planning import plan, shortfall
from terret_gate.statistics.question import Arm, Budget, Claim, Job, Question, Result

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
    "is_shared",
    "judge",
    "judge_canary",
    "plan",
    "reads_recording",
    "recording_number",
    "shortfall",
]
