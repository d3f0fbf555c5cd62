from random import Random
from statistics import fmean

import pytest

from terret_gate import Policy
from terret_gate.statistics import Budget, Question, Result, plan, shortfall
from tests.benchmarks.gate.worlds import KINDS, Agent, changed, suite


def question(size=120, **fields):
    return Question(cases={str(n): [] for n in range(size)}, **{"policy": Policy(), "seed": 0} | fields)


def test_noise_is_measured_from_stored_runs():
    stored = {"0": [Result(1, 0.1, 30), Result(0, 0.3, 90)], "1": [Result(1, 0.2, 60)] * 2}
    noise = plan(question(2, stored=stored)).noise
    assert (noise.runs, noise.repeated, noise.flaky, noise.score, noise.variance) == (4, 2, 1, 0.75, 0.25)
    assert (noise.usd_per_run, noise.seconds_per_run) == (pytest.approx(0.2), 60)


def test_one_total_budget_is_split_and_timed():
    made = plan(question(), Budget(10**6, 250), shared=True, usd_per_run=0.13, seconds_per_run=60)
    assert made.total_runs == made.advice.dev_runs + made.advice.gate_runs == 1923
    assert made.hours == pytest.approx(4, abs=0.1)
    assert made.shortfall is None
    assert 0.05 < made.smallest_gain < 0.12


def test_a_smaller_budget_is_told_to_look_for_a_larger_gain():
    small, large = (plan(question(), Budget(runs, 1000)).advice for runs in (300, 30_000))
    assert small.min_gain > large.min_gain == 0.05
    assert small.attempts < large.attempts == 10


def test_a_budget_too_small_for_one_verdict_is_told_which_would_do():
    said = shortfall(question(), Budget(4000, 2), usd_per_run=0.13)
    assert "$2.00 buys 15 runs" in said
    assert f"allow {plan(question()).enough_runs:,} runs ($" in said
    assert shortfall(question(), Budget(100, 2)) is None


def test_a_deterministic_suite_needs_one_pass_on_each_arm():
    banking = question(3080, policy=Policy(min_gain=0.02, max_runs=7000), deterministic=True)
    assert (plan(banking).exact, plan(banking).enough_runs, plan(banking).chance) == (True, 6172, 1)
    assert "takes 6,172 runs" in shortfall(banking, Budget(6159, 1))


@pytest.mark.parametrize("runs", [200, 600])
def test_the_planned_chance_is_near_the_simulated_one(runs):
    random, rates, policy = Random(1), suite(120), Policy(min_gain=0.1, max_runs=runs)
    pilot = Agent(rates, random)
    pilot.stored = {
        case: [Result(random.random() < rates[int(case)]) for _ in range(8)] for case in pilot.cases
    }
    better = [changed(rates, 0.1, kind, random) for kind in KINDS] * 120
    verdicts = [Agent(rates, Random(seed)).judge(candidate, policy) for seed, candidate in enumerate(better)]
    seen = fmean(verdict.decision == "accepted" for verdict in verdicts)
    assert plan(pilot.question(policy)).chance == pytest.approx(seen, abs=0.12)
