"""A pilot: a few runs of the best version alone, which show the suite's noise and what a run costs."""

from collections.abc import Sequence
from itertools import count
from random import Random

from terret_gate.statistics import Budget, Cause, Meter, Question, Result
from terret_gate.statistics.meter import Group
from terret_gate.statistics.no_evidence import NoEvidence
from terret_gate.statistics.outages import LONGEST_PAUSE_S, Pause
from terret_gate.statistics.question import RunBatch

PILOT_RUNS = 200
SMALLEST_ROUND = 8


async def run_pilot(question: Question, run: RunBatch, budget: Budget, pause: Pause) -> None:
    """Make the pilot's runs. Raises where most of them fail, since those measure nothing."""
    repeats = 1 if question.deterministic else min(4, max(2, PILOT_RUNS // len(question.cases)))
    size = min(len(question.cases), PILOT_RUNS // repeats)
    cases = Random(f"pilot {question.seed}").sample(list(question.cases), size) * repeats
    meter = Meter(question, run, budget)
    rounds = max(1, len(cases) // max(SMALLEST_ROUND, question.concurrency))
    results: list[Result] = []
    for start in range(rounds):
        results += await _run_round(meter, cases[start::rounds], pause)
    failed = sum(not result.answered for result in results)
    if 2 * failed > len(results):
        raise NoEvidence(
            f"The best version does not run: {failed} of the pilot's {len(results)} runs failed."
        )


async def _run_round(meter: Meter, cases: Sequence[str], pause: Pause) -> list[Result]:
    """Run each case once. If every run fails, wait until one works and then run them again."""
    groups: list[Group] = [(case, ["baseline"]) for case in cases]
    results = [result for [result] in await meter.run(groups)]
    if any(result.answered for result in results):
        return results
    for tries in count():
        probes = [result for [result] in await meter.run([groups[tries % len(groups)]], probe=True)]
        if not probes:
            return results
        if probes[0].answered:
            break
        if not probes[0].replayed:
            cause: Cause = "provider" if probes[0].provider_failure else "crash"
            await pause(min(2**tries, LONGEST_PAUSE_S), cause)
    return [result for [result] in await meter.run(groups)]
