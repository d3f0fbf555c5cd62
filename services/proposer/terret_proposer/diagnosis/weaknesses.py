"""Groups the dev runs that failed by their cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from terret.api.proposer import Cause, RetryGain, Weakness
from terret_proposer.diagnosis.traces import clipped, ran_out_of_turns, tool_errors
from terret_proposer.domain.values import Outcomes
from terret_trials.runs import Run
from terret_trials.suites.cases import Case

EXAMPLES = 5
MOST = 50
FEWEST_OUTCOMES = 10
WEAKER_BY = 0.1


class Kind(NamedTuple):
    cause: Cause
    title: str
    outside: bool = False


def run_id(run: Run) -> str:
    return f"{run.harness[:12]}:{run.trial}:{run.case}"


def find(runs: Sequence[Run], cases: Mapping[str, Case], tasks: Mapping[str, Outcomes]) -> list[Weakness]:
    """The most frequent first, then the weak kinds of task in production."""
    passing = {run.case for run in runs if run.score == 1}
    answers = Counter(clipped(case.expected, 60) for case in cases.values() if case.expected is not None)
    groups: dict[Kind, list[Run]] = defaultdict(list)
    for run in runs:
        if run.score < 1:
            groups[_fault(run) or _miss(cases[run.case], run.case in passing, answers)].append(run)
    found = [
        Weakness(
            **kind._asdict(),
            runs=len(failed),
            cases=len(by_case := {run.case: run for run in failed}),
            cost_usd=sum(run.cost_usd for run in failed),
            examples=tuple(map(run_id, by_case.values()))[:EXAMPLES],
        )
        for kind, failed in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))[:MOST]
    ]
    return found + _weak_tasks(tasks)


def score(runs: Iterable[Run]) -> float:
    """The mean over cases of the first run. Failures are run again, so a mean over runs would be too low."""
    return fmean(trials[0].score for trials in _by_case(runs))


def retry_gain(runs: Iterable[Run]) -> RetryGain:
    by_case = _by_case(runs)
    return RetryGain(
        gain=fmean(max(run.score for run in trials[:2]) - trials[0].score for trials in by_case),
        added_usd_per_case=fmean(trials[0].cost_usd for trials in by_case),
    )


def _by_case(runs: Iterable[Run]) -> list[list[Run]]:
    trials = defaultdict(list)
    for run in runs:
        trials[run.case].append(run)
    return list(trials.values())


def _fault(run: Run) -> Kind | None:
    if run.provider_failure:
        return Kind("provider", "The model's provider failed", outside=True)
    if ran_out_of_turns(run):
        return Kind("out of turns", "The agent ran out of turns")
    if run.failure == "timeout":
        return Kind("timeout", "The run timed out")
    if run.failure:
        last = (run.error or "no message").strip().rpartition("\n")[2]
        return Kind("crash", f"The runner crashed: {last.partition(':')[0][:80]}", outside=True)
    for error in reversed(list(tool_errors(run.trace))):
        if error.is_misuse:
            return Kind("tool error", f"The agent called {error.tool} wrongly")
        return Kind("tool error", f"The tool {error.tool} failed", outside=True)
    return None


def _miss(case: Case, also_passes: bool, answers: Counter[str]) -> Kind:
    if also_passes:
        return Kind("flaky", "The same case passes and fails")
    if answers[expected := clipped(case.expected, 60)] > 2:
        return Kind("wrong answer", f"Wrong where {expected} is expected")
    return Kind("wrong answer", f"Wrong on the slice {case.slices[0]}" if case.slices else "Wrong answers")


def _weak_tasks(tasks: Mapping[str, Outcomes]) -> list[Weakness]:
    known = {name: task for name, task in tasks.items() if task.count >= FEWEST_OUTCOMES}
    top = max((task.score for task in known.values()), default=0)
    return [
        Weakness(
            cause="task",
            title=f"In production, {name} scores {task.score:.0%} over {task.count:,} outcomes",
            outside=False,
            runs=round(task.count * (1 - task.score)),
            cases=0,
            cost_usd=task.cost_usd * (1 - task.score),
        )
        for name, task in sorted(known.items(), key=lambda item: item[1].score)[:MOST]
        if task.score < max(top - WEAKER_BY, 0.5)
    ]
