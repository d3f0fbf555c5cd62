"""The search on a bad day: failing runs, surprising prices and warm caches."""

from itertools import count

import pytest

from terret.errors import Unavailable
from terret_proposer.domain.values import NO_EVIDENCE
from tests.proposer.test_search import additive, run_campaign, switched_on, switches

CRASH = {"score": 0.0, "failure": "crash", "error": "AuthenticationError: the key has expired"}


@pytest.mark.parametrize("seed", range(3))
async def test_runs_that_pay_and_then_crash_do_not_pass_the_cap(seed):
    normal = additive(cost_usd=0.01)
    port = switches(lambda on, chance: CRASH if chance.random() < 0.6 else normal(on, chance), seed=seed)
    ending = await run_campaign(port, budget_usd=5, seed=seed)
    assert ending.cost_usd == pytest.approx(0.01 * len(port.runs))
    assert 3 < ending.cost_usd <= 5


@pytest.mark.parametrize("seed", range(5))
async def test_a_dear_edit_shows_its_price_in_one_run(seed):
    def score(on, chance):
        return {"score": float(chance.random() < 0.6), "cost_usd": 1.0 if "a" in on else 0.01}

    port = switches(score, seed=seed)
    await run_campaign(port, budget_usd=5, seed=seed)
    costs = [run.cost_usd for run in port.runs.values()]
    assert 1.0 in costs
    assert sum(costs) <= 5


async def test_runs_that_are_cut_off_again_and_again_end_the_campaign_within_its_cap():
    lost = []

    def score(on, chance):
        if len(port.runs) < 50:
            return {"score": 0.5, "cost_usd": 0.01}
        lost.extend([0.01] * 8)
        raise Unavailable("The judge does not answer.")

    async def cut_off(asks):
        return len(lost)

    port = switches(score)
    port.cut_off = cut_off
    ending = await run_campaign(port, budget_usd=2)
    assert ending.stopped == "budget"
    assert ending.cost_usd == pytest.approx(0.01 * ending.runs + sum(lost))
    assert ending.cost_usd <= 2
    assert ending.usd_per_run == pytest.approx(0.01)


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("expires_at", [0, 20, 60])
@pytest.mark.parametrize("failure", [CRASH, {"score": 0.0}], ids=["raised", "caught"])
async def test_an_expired_key_is_named_teaches_nothing_and_does_not_stick(failure, expires_at, deterministic):
    calls = count()
    port = switches(None, "ab")

    def sound(files, case, chance):
        return case.input % 2 or '"a": true' in files["s.json"]

    port.agent = lambda *run: sound(*run) if next(calls) < expires_at else failure
    ending = await run_campaign(port, deterministic=deterministic)
    if failure is CRASH:
        assert ending.stopped in ("broken", "tripwire")
        assert "unedited agent" in ending.reason
        assert "the key has expired" in ending.reason
    else:
        assert "scores 0" in ending.reason or "scored 0" in port.rounds[1].notes[0]
    assert all(attempt.fate == "open" or attempt.reason == NO_EVIDENCE for attempt in port.history.values())
    assert port.judged == []

    port.agent = sound
    await run_campaign(port, deterministic=deterministic, rounds=1)
    assert port.rounds[1].score == 0.5
    assert "a" in switched_on(port)


async def test_a_warm_cache_favours_neither_version():
    port = switches(None, "a")
    last_case = []

    def agent(files, case, chance):
        is_warm = last_case == [case.id]
        last_case[:] = [case.id]
        return 0.2 + 0.4 * is_warm + 0.3 * ("true" in files["s.json"])

    port.agent = agent
    await run_campaign(port, rounds=1)
    [proposal] = port.proposals.values()
    assert proposal.claimed_gain == pytest.approx(0.3, abs=0.1)
