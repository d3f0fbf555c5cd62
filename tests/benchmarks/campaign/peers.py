"""The peers, through their own entry points, with the simulated source in place of their model."""

import asyncio
import json
import tempfile
from math import cos, pi
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from tests.benchmarks.campaign.world import DEV, FIRST_LINE, HELDOUT, SIDE, Shipped


def gepa(world, runs):
    """It trains on dev and selects on held-out. Its cache stays off, since that mixes the two."""
    import gepa

    class Adapter:
        def evaluate(self, batch, candidate, capture_traces=False):
            scores = [world.run(candidate["prompt"], case) for case in batch]
            return gepa.EvaluationBatch(scores, scores, scores if capture_traces else None)

        def make_reflective_dataset(self, candidate, evaluated, components):
            return {"prompt": [{"score": score} for score in evaluated.scores]}

        def propose_new_texts(self, candidate, dataset, components):
            return {"prompt": candidate["prompt"] + world.next_edit(candidate["prompt"])}

    class Quiet:
        def log(self, message):
            pass

    result = gepa.optimize(
        {"prompt": FIRST_LINE},
        trainset=list(range(DEV.stop)),
        valset=list(range(HELDOUT.start, HELDOUT.stop)),
        adapter=Adapter(),
        max_metric_calls=runs - SIDE - 5,  # it finishes the step in which it passes its budget
        logger=Quiet(),
        seed=world.seed,
    )
    lineage = [result.best_idx]
    while (parent := result.parents[lineage[0]][0]) is not None:
        lineage.insert(0, parent)
    scores = result.val_aggregate_scores
    return Shipped([result.candidates[index]["prompt"] for index in lineage], scores[lineage[-1]] - scores[0])


def skillopt(world, runs):
    """SkillOpt's acceptance rule, with its default sizes. This is our reading of 0.2.0, and not its code.

    A step runs 40 training cases, patches in 4 edits (falling to 2 on a cosine), and keeps the patch if
    its score on the selection cases is above the one that the current prompt got.
    """
    training = 40

    def score(prompt):
        return fmean(world.run(prompt, case) for case in range(HELDOUT.start, HELDOUT.stop))

    versions = [FIRST_LINE]
    scores = [score(FIRST_LINE)]
    steps = (runs - SIDE) // (training + SIDE)
    for step in range(steps):
        prompt = versions[-1]
        for case in range(training):
            world.run(prompt, (step * training + case) % SIDE)
        for _ in range(round(3 + cos(pi * step / steps))):
            prompt += world.next_edit(prompt)
        selected = score(prompt)
        if selected > scores[-1]:
            versions.append(prompt)
            scores.append(selected)
    return Shipped(versions, scores[-1] - scores[0])


def harness_evolve(world, runs):
    """It evolves on all the cases. Its limits of 5 rounds and 3 stalls are lifted, to use the budget."""
    from harness_evolve import AgentProfile, profiles
    from harness_evolve.acceptance import CaseResult, EvalResult
    from harness_evolve.evaluator import EvalOutcome
    from harness_evolve.loop import Optimizer, OptimizerConfig

    price = 0.125  # exact in binary, so that no rounding error passes for a saving
    versions, gains = [FIRST_LINE], []

    class Evaluator:
        batch_size = HELDOUT.stop

        async def evaluate(self, harness, cases, trials):
            prompt, results = (harness / "system.prompt").read_text(), {}
            for case in cases:
                verdicts = ["PASS" if world.run(prompt, int(case)) else "FAIL" for _ in range(trials)]
                results[case] = CaseResult(verdicts.count("PASS"), trials, 0, price * trials, verdicts)
            return EvalOutcome(EvalResult(results), price * trials * len(cases))

    class Publisher:
        def publish(self, run, number, candidate, diff, decision, hypothesis):
            versions.append((candidate / "system.prompt").read_text())
            gains.append(decision["delta_S"])
            return candidate

    async def propose(system, prompt):
        line = world.next_edit(versions[-1])
        edit = {"file": "system.prompt", "find": FIRST_LINE, "replace": FIRST_LINE + line}
        return json.dumps({"component": "prompts", "hypothesis": line, "edits": [edit]})

    async def criticise(system, prompt):
        return json.dumps({"verdict": "accept"})

    config = OptimizerConfig(
        evolve_cases=[str(case) for case in range(HELDOUT.stop)],
        guard_cases=[],
        budget_usd=price * (runs + HELDOUT.stop / 4),  # it holds back a quarter of a step
        default_case_cost_usd=price,
        max_rounds=10_000,
        max_stall=len(world.lines),  # from then on, its cache would answer for every edit
        health_every=10**9,
        allow_unpriced_llm=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        (harness := Path(folder, "harness")).mkdir()
        (harness / "system.prompt").write_text(FIRST_LINE)
        (harness / "settings.json").write_text("{}")
        profiles.use(AgentProfile.build("simulated", harness, "A simulated agent."))
        optimizer = Optimizer(
            Path(folder, "run"), harness, config, Evaluator(), propose, criticise, [], Publisher()
        )
        # It hashes the folder and writes files for each run, which would be nearly all of the time here.
        stored, optimizer.run.save = {}, lambda state: None
        optimizer.run.save_eval, optimizer.run.load_eval = stored.__setitem__, stored.get
        with patch("harness_evolve.candidates.content_hash", _quick_hash):
            stopped = asyncio.run(optimizer.run_until_stopped()).stop_reason
    assert stopped.startswith("budget") or "without an acceptance" in stopped, stopped
    return Shipped(versions, sum(gains))


def _quick_hash(harness):
    with open(f"{harness}/system.prompt", "rb", buffering=0) as prompt:  # noqa: PTH123
        return str(hash(prompt.read()))
