"""Judgements whose pairs share replies, on a simulated agent."""

from random import Random

import pytest

from terret_gate import Policy
from terret_gate.statistics import Result, plan, reads_recording
from tests.benchmarks.gate.sharing import Edit, SharingAgent
from tests.benchmarks.gate.worlds import changed, suite


def recorded_agent(seed=0):
    agent = SharingAgent(suite(120), Random(seed))
    agent.judge_edit(Edit(0.25, agent.baseline))
    return agent


def test_an_edit_that_changes_no_request_is_cleared_for_the_price_of_the_recordings():
    agent = SharingAgent(suite(120), Random(0))
    first, second = (agent.judge_edit(Edit(0, agent.baseline), Policy(), claim="no-worse") for _ in range(2))
    assert (first.decision, second.decision) == ("accepted", "accepted")
    assert first.cost_usd == len(agent.recordings) == first.sharing.saved_usd
    assert second.cost_usd == 0
    assert (second.sharing.met, second.sharing.recordings) == (0, second.pairs)
    assert "changed no request" in second.why


def test_a_verdict_tells_where_pairs_diverged_and_charges_each_arm_what_it_used():
    agent = recorded_agent()
    verdict = agent.judge_edit(Edit.of(agent, 0.06, "spread", 0.25))
    assert verdict.decision == "accepted"
    assert verdict.sharing.diverged_at == {4: verdict.sharing.met}
    assert verdict.sharing.met / verdict.sharing.pairs == pytest.approx(0.25, abs=0.1)
    assert verdict.cost_usd + verdict.sharing.saved_usd == pytest.approx(verdict.runs)
    assert verdict.added_cost == 0


def test_stored_scores_steer_nothing_while_recordings_are_read():
    agents = [recorded_agent(), recorded_agent()]
    agents[1].stored = {case: runs[:1] * 9 for case, runs in agents[1].stored.items()}
    paths = [agent.judge_edit(Edit(0, agent.baseline)).path for agent in agents]
    assert [point.support for point in paths[0]] == [point.support for point in paths[1]]


def test_an_edit_that_every_run_meets_is_screened_against_stored_runs():
    agent = recorded_agent()
    verdict = agent.judge_edit(Edit.of(agent, -0.05, "spread", 1))
    assert verdict.decision == "rejected"
    assert verdict.reused > verdict.pairs / 3


@pytest.mark.parametrize("result", [Result(1, cost_usd=1, cached=True), Result(0, provider_failure=True)])
def test_recordings_are_left_where_they_could_favour_a_version(result):
    agent = recorded_agent()
    jobs = []
    agent.mishap = lambda job: jobs.append(job) or (result if len(jobs) <= 8 else None)
    agent.judge_edit(Edit(0.25, agent.baseline))
    assert reads_recording(jobs[0])
    assert not any(map(reads_recording, jobs[-8:]))


@pytest.mark.parametrize("drift", [-0.2, 0.2])
def test_drift_since_the_recordings_wins_nothing(drift):
    accepts = 0
    for seed in range(20):
        agent = recorded_agent(seed)
        agent.baseline = changed(agent.baseline, drift, "spread", agent.random)
        verdict = agent.judge_edit(Edit(0.25, agent.baseline))
        accepts += bool(verdict) and verdict.decision == "accepted"
    assert accepts <= 3


def test_a_plan_prices_a_verdict_by_the_runs_that_meet_the_edit():
    agent = SharingAgent(suite(120), Random(0))
    assert plan(agent.question()).sharing == []
    planned = plan(agent.question(shares=True))
    [quarter] = [cost for cost in planned.sharing if cost.met == 0.25]
    assert quarter.to_reject_recorded < quarter.to_reject < planned.runs_to_reject / 4
