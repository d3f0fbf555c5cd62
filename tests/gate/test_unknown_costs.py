"""Scorers and time-outs that tell the gate nothing of a candidate's worth or of its cost."""

from terret_gate.judging.prices import DearestPrices
from terret_gate.statistics import Job, Result
from terret_proposer.search.budget import Budget
from terret_trials.config import ProposerConfig
from terret_trials.runners import scoring
from terret_trials.runs import Run
from tests.gate.support import SimulatedAgent, version

LOOP_USD = 0.5
"""What a run really costs that times out after eight times the usual second. The others cost a cent."""


def test_the_gate_charges_frequent_time_outs_by_their_length():
    prices = DearestPrices([Result(1, cost_usd=0.01, latency_s=1)] * 20)
    charged = []
    while sum(charged) < 5:
        job = Job("candidate", "case", len(charged))
        charged += prices.charge({job: Result(0, latency_s=8, failed=True)}, {job: "timeout"}).values()
    assert charged[:3] == [0.01] * 3
    assert len(charged) * LOOP_USD < 6


def test_so_does_the_proposer():
    budget = Budget(ProposerConfig(budget_usd=5))
    run = Run(harness="h", case="c", trial=0, score=1, cost_usd=0.01, seconds=1)
    budget.charge([run] * 20, 0)
    while budget.left_usd > 0:
        budget.charge([run.model_copy(update={"failure": "timeout", "cost_usd": 0, "seconds": 8})], 0)
    assert (budget.runs - 20) * LOOP_USD < 6


async def test_a_flaky_scorer_costs_the_candidate_no_attempt(gate, agent, monkeypatch):
    """It fails on every other try at the baseline's output, and by bad luck on all at the candidate's."""
    monkeypatch.setattr(scoring, "FIRST_WAIT_S", 0.01)
    tries = []

    class Scorer(SimulatedAgent):
        async def respond(self, head, body):
            if b"New." in body:
                return 500, b""
            tries.append(body)
            return (500, b"") if len(tries) % 2 else (200, b'{"passed": true}')

    async def show_prompt(request, settings, answer):
        return {"output": request["harness"]["files"]["prompt.md"]}

    agent.twist = show_prompt
    scorer = await Scorer().start()
    try:
        await gate.apply(runner={"scorer": {"url": scorer.url}})
        change = await gate.propose(version(1, "New."))
    finally:
        scorer.stop()
    assert change["decision"] == "dropped"
    assert "Only this version" not in change["reason"]
    assert (await gate.allowance())["attempts_used"] == 0
