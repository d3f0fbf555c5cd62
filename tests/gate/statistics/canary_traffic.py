"""Simulated users of a canary. `python -m tests.gate.statistics.canary_traffic` prints how canaries end."""

from collections import Counter
from random import Random
from statistics import median

from terret_gate import Policy
from terret_gate.statistics.canary import Arrival, judge_canary

USER_EVERY_S = 10


def traffic(
    seed, share, users, new=0.7, old=0.7, stay=1.0, leave_if_failed=0.0, late_s=0, stale=0, outage=()
):
    """`stay` of the new version's users report. The first `stale` users all get the live version."""
    random = Random(seed)
    arrivals = []
    for user in range(users):
        is_canary = random.random() < share and user >= stale
        score = float(random.random() < (new if is_canary else old) and user not in outage)
        leaves = random.random() >= stay or (not score and random.random() < leave_if_failed)
        if not (is_canary and leaves):
            arrivals.append(Arrival(is_canary, score, user * USER_EVERY_S + (late_s if is_canary else 0)))
    return sorted(arrivals, key=lambda arrival: arrival.at_s)


def follow(arrivals, policy, growth=1.3):
    """The first verdict that ends the canary, looking each time its outcomes have grown by `growth`."""
    seen = 20
    while True:
        seen = min(len(arrivals), int(seen * growth))
        verdict = judge_canary(arrivals[:seen], policy, arrivals[seen - 1].at_s)
        if verdict.decision != "wait" or seen == len(arrivals):
            return verdict


SCENARIOS = {
    "as good": {},
    "as good, outcomes 30 minutes late": {"late_s": 1800},
    "as good, unknown to agents for 300 users": {"stale": 300},
    "as good, an outage of 3,000 users": {"outage": range(200, 3200)},
    "loses the margin": {"new": 0.65},
    "loses the margin, an outage of 3,000 users": {"new": 0.65, "outage": range(200, 3200)},
    "loses the margin by users who leave": {"stay": 0.65 / 0.7},
    "loses the margin, and those it fails leave": {"new": 0.65, "leave_if_failed": 0.3},
    "loses 20 points, and those it fails leave": {"new": 0.5, "leave_if_failed": 0.6},
}


def main(canaries=100):
    policy = Policy(canary={"share": 0.2, "max_users": 8000})
    for name, scenario in SCENARIOS.items():
        verdicts = [follow(traffic(seed, 0.2, 45_000, **scenario), policy) for seed in range(canaries)]
        ends = Counter(verdict.decision for verdict in verdicts)
        users = median(verdict.canary_users for verdict in verdicts)
        print(f"{name}: {dict(ends)}, after a median of {users:,.0f} canary users", flush=True)


if __name__ == "__main__":
    main()
