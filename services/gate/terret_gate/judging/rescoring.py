"""Whether a verdict from before an upgrade rests on scores that today's scorer would not give."""

import asyncio
from collections.abc import Sequence

from terret.errors import NotFound
from terret_gate.judging.replay import latest_judgement
from terret_gate.store import GateStore
from terret_trials.runners.comparing import compare
from terret_trials.runs import RUN_RULES, Run, Setup
from terret_trials.scorers.builtin import COMPARISONS
from terret_trials.scorers.labels import suite_labels
from terret_trials.suites.cases import Case

RESCORED = COMPARISONS.keys() - {"regex"}
"""A suite's own pattern means what it always did, and could hang the gate."""


async def scores_have_changed(store: GateStore, name: str, id: str) -> bool:
    """Whether any stored run of the versions that a change compared would now get another score."""
    try:
        started, _ = await latest_judgement(store, name, id)
    except NotFound:
        return False  # a restore lost its runs
    if started.asked.rules == RUN_RULES:
        return False
    terms = started.asked.terms
    scorer = (await store.trials.config(terms.runner)).scorer
    if not isinstance(scorer, str) or scorer not in RESCORED:
        return False
    setup = Setup(agent=name, suite=terms.suite, runner=terms.runner, rules=started.asked.rules)
    runs = []
    for digest in {terms.candidate, terms.baseline, terms.anchor}:
        runs += await store.trials.stored(setup, digest)
    return await asyncio.to_thread(_any_differs, scorer, await store.trials.cases(terms.suite), runs)


def _any_differs(scorer: str, cases: Sequence[Case], runs: Sequence[Run]) -> bool:
    labels = suite_labels(cases)
    expected = {case.id: case.expected for case in cases}
    for run in runs:
        if run.failure or run.provider_failure:
            continue
        request = {"scorer": scorer, "output": run.output, "expected": expected[run.case], "labels": labels}
        if compare(request)["passed"] != run.score:
            return True
    return False
