"""Dev runs and earlier edits, as a model or a coding agent is shown them."""

from collections.abc import Mapping, Sequence
from functools import cache

from pydantic import JsonValue
from rapidfuzz import fuzz

from terret_proposer.diagnosis.traces import clipped
from terret_proposer.domain.values import Attempt
from terret_trials.runs import Run
from terret_trials.suites.cases import Case

COMPARED_CHARS = 300

FATES = {
    "open": "still being tested",
    "lost": "did not help",
    "dropped": "dropped before testing",
    "suspect": "not accepted by the reviewer",
    "refused": "not accepted by the reviewer",
    "accepted": "accepted",
}


def describe_run(run: Run, case: Case, room: int = 1) -> dict[str, JsonValue]:
    """A run with its case, in up to about `room` × 9,000 characters."""
    described: dict[str, JsonValue] = {
        "case": run.case,
        "input": clipped(case.input, room * 2_000),
        "expected": clipped(case.expected, room * 1_000),
        "output": clipped(run.error or run.output, room * 1_000),
        "score": run.score,
        "trace": clipped(run.trace, room * 4_000),
    }
    if run.feedback:
        described["feedback"] = clipped(run.feedback, room * 1_000)
    return described


def nearest_pass(failed: Run, runs: Sequence[Run], cases: Mapping[str, Case]) -> Run | None:
    """The passing run that differs least: in its case, its answer, its slice, and then its words."""
    case = cases[failed.case]
    words = clipped(case.input, COMPARED_CHARS)

    @cache
    def likeness(id: str) -> tuple[bool, bool, bool, float]:
        other = cases[id]
        shares_slice = not set(case.slices).isdisjoint(other.slices)
        similarity = fuzz.token_set_ratio(words, clipped(other.input, COMPARED_CHARS))
        return id == case.id, other.expected == case.expected, shares_slice, similarity

    return max((run for run in runs if run.score >= 1), key=lambda run: likeness(run.case), default=None)


def describe_attempt(attempt: Attempt, cases: Mapping[str, Case]) -> dict[str, JsonValue]:
    """An earlier edit, its fate, and the cases that it seemed to fix and to break."""
    described: dict[str, JsonValue] = {
        "edit": attempt.edit.summary,
        "wording": clipped(str(attempt.edit.changes[0].new), 200),
        "fate": FATES[attempt.fate],
        "why": attempt.reason,
    }
    for name, ids in (("fixed", attempt.fixed), ("broke", attempt.broke)):
        inputs: dict[str, JsonValue] = {id: clipped(cases[id].input, 100) for id in ids if id in cases}
        if inputs:
            described[name] = inputs
    return described
