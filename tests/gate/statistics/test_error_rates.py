"""Quick, seeded checks of the promise. A bound is the promised rate plus two standard errors."""

from random import Random
from statistics import fmean

import pytest

from terret_gate import Policy
from tests.benchmarks.gate.worlds import KINDS, Agent, changed, mixed, suite, trap

RATES = suite(51)
POLICY = Policy(min_gain=0.08, attempts=1, max_runs=20_000)


def share(verdicts, decision="accepted"):
    return fmean(verdict.decision == decision for verdict in verdicts)


def experienced(random):
    """An agent whose baseline has stored runs."""
    agent = Agent(RATES, random)
    for _ in range(2):
        agent.judge(RATES, POLICY)
    return agent


@pytest.mark.parametrize("null", [lambda rates, _: rates, mixed], ids=["no change", "mixed"])
def test_a_useless_candidate_is_rarely_accepted(null):
    random = Random(1)
    verdicts = [Agent(RATES, random).judge(null(RATES, random), POLICY) for _ in range(400)]
    assert share(verdicts) <= 0.072
    assert fmean(verdict.low <= 0 <= verdict.high for verdict in verdicts) >= 0.87


def test_reuse_keeps_the_level_when_pinned():
    random = Random(2)
    assert share(experienced(random).judge(RATES, POLICY, pinned=True) for _ in range(200)) <= 0.081


def test_drift_fools_only_those_who_pinned_wrongly():
    random, drifted = Random(3), changed(RATES, 0.08, "spread", None)

    def after_drift(pinned):
        agent = experienced(random)
        agent.baseline = drifted
        return agent.judge(drifted, POLICY, pinned=pinned)

    assert share(after_drift(False) for _ in range(150)) <= 0.086
    assert share(after_drift(True) for _ in range(50)) >= 0.2


def test_ten_useless_candidates_share_one_alpha():
    random, policy = Random(4), Policy(min_gain=0.15)
    agents = (Agent(RATES, random) for _ in range(100))
    assert (
        fmean(share(one.judge(RATES, policy, attempt=n + 1) for n in range(10)) > 0 for one in agents)
        <= 0.094
    )


@pytest.mark.parametrize("stored", [False, True])
def test_the_gain_worth_finding_is_found(stored):
    random = Random(5)
    agents = (experienced(random) if stored else Agent(RATES, random) for _ in range(400))
    verdicts = [one.judge(changed(RATES, 0.08, random.choice(KINDS), random), POLICY) for one in agents]
    assert share(verdicts) >= 0.76
    assert fmean(verdict.runs for verdict in verdicts) < 370


def test_sound_slices_rarely_veto():
    random, cases = Random(6), {str(case): [f"slice-{case % 5}"] for case in range(51)}
    verdicts = [Agent(RATES, random).judge(RATES, POLICY, cases=cases) for _ in range(150)]
    assert (
        fmean(any(one.outcome == "harmed" for one in verdict.slices.values()) for verdict in verdicts)
        <= 0.086
    )


def test_a_trap_is_refused_every_time():
    random, (candidate, broken) = Random(7), trap(RATES)
    cases = {str(case): ["fresh"] * (case in broken) for case in range(51)}
    policy = Policy(protected={"fresh": 0.2})
    assert (
        share((Agent(RATES, random).judge(candidate, policy, cases=cases) for _ in range(200)), "rejected")
        == 1
    )
