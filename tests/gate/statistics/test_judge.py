import asyncio
import subprocess
import sys
from random import Random

import numpy as np
import pytest

from terret.errors import Invalid
from terret_gate import Policy, judge

CASES = {f"case-{n}": ["fresh"] if n < 6 else [] for n in range(50)}


def agent(baseline, candidate, seed=0):
    random = Random(seed)

    async def run(arm, case):
        rate = baseline if arm == "baseline" else candidate
        return float(random.random() < (rate(case) if callable(rate) else rate))

    return run


async def test_a_gain_is_accepted():
    verdict = await judge(CASES, agent(0.5, 0.8), Policy(), seed=1)
    assert (verdict.decision, verdict.holds_for) == ("accepted", "this suite")
    assert 0 <= verdict.low < 0.3 < verdict.high
    assert verdict.runs < 400


async def test_a_loss_is_rejected():
    assert (await judge(CASES, agent(0.7, 0.5), Policy(), seed=1)).decision == "rejected"


async def test_a_protected_slice_is_certified_first():
    trap = agent(0.6, lambda case: 0 if CASES[case] else 1)
    verdict = await judge(CASES, trap, Policy(protected={"fresh": 0.2}), seed=1)
    assert (verdict.decision, verdict.slices["fresh"].outcome, verdict.gain) == ("rejected", "harmed", None)
    assert "'fresh'" in verdict.why


async def test_a_small_deterministic_suite_is_run_once_and_decided_exactly():
    better = agent(lambda case: case < "case-3", lambda case: case < "case-4")
    verdict = await judge(CASES, better, Policy(), deterministic=True)
    assert (verdict.decision, verdict.exact) == ("accepted", True)
    assert 112 <= verdict.runs <= 120  # one pass, the audit and perhaps a probe
    assert verdict.gain == verdict.low == verdict.high == pytest.approx(11 / 50)


async def test_max_runs_is_a_hard_cap():
    verdict = await judge(CASES, agent(0.5, 0.52), Policy(min_gain=0.01, max_runs=101), seed=1)
    assert (verdict.decision, verdict.limit, verdict.runs) == ("inconclusive", "max_runs", 100)


async def test_results_count_in_the_order_drawn_however_they_finish():
    async def run(arm, case, delay=0):
        await asyncio.sleep(delay and Random().random() / 1000)
        return float(arm == "candidate" or case < "case-4")

    steady = await judge(CASES, run, Policy(), seed=1)
    assert await judge(CASES, lambda arm, case: run(arm, case, delay=1), Policy(), seed=1) == steady


@pytest.mark.parametrize("score", [float("nan"), 7, -0.1, "yes", None])
async def test_a_bad_score_is_an_error_about_the_runner(score):
    async def run(arm, case):
        return score

    with pytest.raises(Invalid, match="The runner gave the baseline a score that is not a number"):
        await judge(CASES, run, Policy())


async def test_scores_may_come_from_numpy():
    async def run(arm, case):
        return np.True_

    assert (await judge(CASES, run, Policy(), claim="no-worse")).decision == "accepted"


async def test_a_protected_slice_needs_cases():
    with pytest.raises(Invalid, match="'frsh', but no case"):
        await judge(CASES, agent(0, 1), Policy(protected={"frsh": 0.2}))


@pytest.mark.parametrize("attempts", [1, 2, 10, 1000])
def test_the_shares_add_up_to_alpha_with_the_larger_first(attempts):
    shares = [Policy(attempts=attempts).alpha_for(n + 1) for n in range(attempts)]
    assert sum(shares) == pytest.approx(0.05)
    assert shares == sorted(shares, reverse=True)


def test_the_library_loads_no_server():
    check = "import sys, terret_gate; assert not {'fastapi', 'sqlalchemy', 'nats'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)
