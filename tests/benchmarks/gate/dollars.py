"""Dollars a decision with shared replies, beside the best peer, and their wrong accepts."""

from random import Random
from statistics import fmean, stdev
from typing import NamedTuple

from terret_gate import Policy
from terret_gate.statistics import Result
from tests.benchmarks.gate import peers
from tests.benchmarks.gate.sharing import Edit, SharingAgent
from tests.benchmarks.gate.worlds import POLICY, changed, mixed, stream, suite

CASES = 120
STREAMS = {
    "All, from the first call": (1,),
    "Half": (0.5,),
    "A quarter": (0.25,),
    "An eighth": (0.125,),
    "Half the edits by all, half by a quarter": (1, 0.25),
}
"""The shares of runs that meet a stream's edits."""
METHODS = ("Betting, reuse", "Terret, no sharing", "Terret")
CRASH = Result(0, cost_usd=1, failed=True)
OUTAGE = Result(0, provider_failure=True)
GARBAGE = Result(0, cost_usd=1)


class Bill(NamedTuple):
    usd: float
    error: float
    found: float
    """The share of the real gains that were accepted."""

    def __str__(self):
        return f"${self.usd:,.0f} ± {self.error:.0f} ({self.found:.2f})"


def decide(method, agent, edit):
    """Whether the edit is accepted, and what that cost."""
    if method == "Betting, reuse":
        return peers.betting_with_reuse(agent, edit.overall(agent))
    verdict = agent.judge_edit(edit, shares=method == "Terret")
    return (verdict.decision == "accepted", verdict.cost_usd) if verdict else (False, POLICY.max_runs)


def in_streams(method, shares_met, repeats):
    """Streams of 20 edits. An accepted one becomes the baseline, with no stored runs or recordings."""
    bills = []
    found = []
    for seed in range(repeats):
        agent = SharingAgent(suite(CASES), Random(f"runs {seed}"))
        edits = Random(seed)
        usd = []
        for gain, kind in stream(edits):
            edit = Edit.of(agent, gain, kind, edits.choice(shares_met))
            accepted, cost_usd = decide(method, agent, edit)
            usd.append(cost_usd)
            if edit.overall(agent).mean() - agent.baseline.mean() > POLICY.min_gain - 1e-6:
                found.append(accepted)
            if accepted:
                agent.promote(edit.overall(agent))
        bills.append(fmean(usd))
    return Bill(fmean(bills), stdev(bills) / len(bills) ** 0.5, fmean(found or [0]))


def drift(by):
    def begin(agent):
        agent.baseline = changed(agent.baseline, by, "spread", agent.random)

    return begin


def trouble(result, chance=1.0, arms=("baseline", "candidate"), cases=range(CASES), runs=range(10**9)):
    """Some of the runs that reach the provider get this result."""

    def begin(agent):
        made = iter(range(10**9))

        def mishap(job):
            is_hit = next(made) in runs and job.arm in arms and int(job.case) in cases
            return result if is_hit and agent.random.random() < chance else None

        agent.mishap = mishap

    return begin


DAYS = {
    "No mishap": lambda agent: None,
    "The provider has drifted by +0.05": drift(0.05),
    "The provider has drifted by −0.05": drift(-0.05),
    "A passing outage": trouble(OUTAGE, runs=range(8, 80)),
    "A fifth of the calls meet an outage": trouble(OUTAGE, 0.2),
    "The long cases meet a rate limit": trouble(OUTAGE, cases=range(0, CASES, 3)),
    "The provider answers nonsense": trouble(GARBAGE),
    "It does so for a while": trouble(GARBAGE, runs=range(8, 80)),
    "The baseline crashes in a fifth of its runs": trouble(CRASH, 0.2, arms=["baseline"]),
}
"""What may have happened since the recordings were made."""
NULLS = ("No gain", "Helps some, breaks others", "no-worse, loses the margin")


def false_accepts(day, null, repeats):
    """How often an edit that a quarter of the runs meet is wrongly accepted, against stored recordings."""
    accepts = 0
    for seed in range(repeats):
        agent = SharingAgent(suite(CASES), Random(f"{day} {null} {seed}"))
        agent.judge_edit(Edit(0.25, agent.baseline))
        DAYS[day](agent)
        edit = Edit(0.25, mixed(agent.baseline, agent.random) if null == NULLS[1] else agent.baseline)
        claim = "no-worse" if null == NULLS[2] else "better"
        if claim == "no-worse":
            edit = Edit.of(agent, -POLICY.margin, "spread", 0.25)
        verdict = agent.judge_edit(edit, POLICY.model_copy(update={"max_runs": 4000}), claim=claim)
        accepts += bool(verdict) and verdict.decision == "accepted"
    return accepts / repeats


def unchanged_requests(shares, repeats):
    """What clearing a `no-worse` edit that changes no request costs, the first time and the second."""
    bills = []
    for seed in range(repeats):
        agent = SharingAgent(suite(CASES), Random(seed))
        edit = Edit(0, agent.baseline)
        verdicts = [agent.judge_edit(edit, Policy(), shares=shares, claim="no-worse") for _ in range(2)]
        bills.append([verdict.cost_usd for verdict in verdicts if verdict])
    return [fmean(column) for column in zip(*(bill for bill in bills if len(bill) == 2), strict=True)]
