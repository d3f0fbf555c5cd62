"""Terret's own search and judge, with runs made in memory."""

import asyncio
from math import inf

from terret_gate import Policy
from terret_gate.statistics import Budget, Question, Result, examine
from terret_proposer.strategies import Edit, Replace, combining
from terret_trials.suites.cases import Case
from tests.benchmarks.campaign.world import DEV, FIRST_LINE, HELDOUT, USD_PER_RUN, Shipped
from tests.proposer.memory import MemoryPort

DEV_SHARE = 0.7
"""Of the runs, as docs/proposer.md advises. The gate has the rest."""


class Gate:
    def __init__(self, world, runs, policy):
        self.world, self.left, self.policy = world, runs, policy
        self.attempt, self.versions, self.measured = 1, [FIRST_LINE], 0.0

    async def __call__(self, parent, files, claim):
        prompts = {"baseline": parent["prompt.md"], "candidate": files["prompt.md"]}

        async def run(jobs):
            return [Result(self.world.run(prompts[job.arm], int(job.case))) for job in jobs]

        cases = {str(case): [] for case in range(HELDOUT.start, HELDOUT.stop)}
        seed = 1_000 * self.world.seed + self.left
        question = Question(cases=cases, policy=self.policy, seed=seed, claim=claim, attempt=self.attempt)
        verdict = await examine(question, run, Budget(min(self.left, self.policy.max_runs), inf))
        self.left -= verdict.runs
        self.attempt += 1
        if accepted := verdict.decision == "accepted":
            self.versions.append(prompts["candidate"])
            self.attempt, self.measured = 1, self.measured + verdict.gain
        return accepted

    @property
    def open(self):
        return self.left > 16 and self.attempt <= self.policy.attempts


class GatedPort(MemoryPort):
    async def round_context(self):
        return (await super().round_context()).model_copy(update={"open": self.gate.open})


def terret(world, runs, dev_share=DEV_SHARE):
    async def source(brief):
        lines = dict.fromkeys(world.next_edit(brief.files["prompt.md"]) for _ in range(brief.wanted))
        return [Edit(changes=[Replace(file="prompt.md", old="", new=line)], summary=line) for line in lines]

    def agent(files, case, _):
        return {"score": world.run(files["prompt.md"], case.input), "cost_usd": USD_PER_RUN}

    dev_runs, policy = round(runs * dev_share), Policy()
    gate = Gate(world, runs - dev_runs, policy)
    cases = [Case(id=str(case), input=case) for case in range(DEV.stop)]
    campaign = GatedPort({"prompt.md": FIRST_LINE}, cases, agent, gate).run_campaign(
        [{"file": "prompt.md"}],
        strategies={"combining": combining.propose, "source": source},
        min_gain=policy.min_gain,
        seed=world.seed,
        budget_usd=dev_runs * USD_PER_RUN,
    )
    asyncio.run(campaign)
    return Shipped(gate.versions, gate.measured)
