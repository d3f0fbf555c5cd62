from collections import Counter

import pytest

from terret.errors import Invalid
from terret_gate import Policy
from terret_gate.statistics.canary import Arrival, judge_canary
from tests.gate.statistics.canary_traffic import follow, traffic

POLICY = Policy(canary={"share": 0.5, "margin": 0.15, "max_users": 2000})
WEEK_S = 7 * 24 * 3600


def decisions(**scenario):
    return Counter(follow(traffic(seed, 0.5, 5000, **scenario), POLICY).decision for seed in range(40))


@pytest.mark.parametrize(
    "mishap", [{}, {"late_s": 1800}, {"stale": 60}, {"outage": range(30, 1000)}], ids=str
)
def test_a_version_as_good_is_promoted(mishap):
    assert decisions(**mishap)["promote"] >= 35


@pytest.mark.parametrize(
    "harm",
    [
        {"new": 0.55},
        {"stay": 0.55 / 0.7},
        {"new": 0.4, "leave_if_failed": 1},
        {"new": 0.55, "outage": range(30, 1000)},
    ],
    ids=str,
)
def test_a_version_that_loses_the_margin_in_scores_or_in_users_is_not_promoted(harm):
    assert decisions(**harm)["promote"] <= 3


def test_a_broken_version_meets_few_users():
    verdict = follow(traffic(1, 0.5, 1000, new=0.1), POLICY)
    assert verdict.decision == "roll back"
    assert verdict.canary_users < 50


@pytest.mark.parametrize("stay", [0, 0.4])
def test_missing_users_end_a_canary_once_their_outcomes_are_overdue(stay):
    arrivals = [arrival._replace(at_s=0) for arrival in traffic(1, 0.5, 600, new=1, stay=stay)]
    assert judge_canary(arrivals, POLICY, age_s=60).decision == "wait"
    verdict = judge_canary(arrivals, POLICY, age_s=3600)
    assert verdict.decision == "roll back"
    assert "users leave" in verdict.why


def test_an_outage_alone_is_no_evidence():
    verdict = follow(traffic(1, 0.5, 5000, outage=range(5000)), POLICY)
    assert verdict.decision == "wait"
    assert "outage" in verdict.why


def test_it_waits_for_the_live_version_too():
    assert (
        judge_canary([Arrival(True, 1, 0)] * 500 + [Arrival(False, 1, 0)] * 3, POLICY, 0).decision == "wait"
    )


@pytest.mark.parametrize("arrivals", [[], [Arrival(True, 1, 0), Arrival(False, 1, 0)]])
def test_silence_ends_a_canary(arrivals):
    assert judge_canary(arrivals, POLICY, WEEK_S - 1).decision == "wait"
    assert judge_canary(arrivals, POLICY, WEEK_S).decision == "roll back"


def test_a_canary_that_stays_unclear_is_rolled_back():
    arrivals = [Arrival(True, 1, 0), Arrival(False, 1, 0)] * 5
    verdict = judge_canary(arrivals, Policy(canary={"share": 0.5, "max_users": 5}), 0)
    assert verdict.decision == "roll back"
    assert "could not be ruled out" in verdict.why


def test_scores_are_bounded():
    with pytest.raises(Invalid):
        judge_canary([Arrival(True, float("nan"), 0)], POLICY, 0)
