"""Terret through its real stack, and the peers through their own entry points, all on the same agent."""

import contextlib
import io
import json
import shutil
import tempfile
from typing import NamedTuple

from tests.benchmarks.real import agent
from tests.support.terminal import Terminal

EXAMPLES = 16
"""The most that Terret and DSPy may show. It is DSPy's default."""
PROJECT = """\
agent = "sorter"

[[editable]]
file = "examples.json"
examples = {examples}

[suites]
dev = "dev.jsonl"
heldout = "heldout.jsonl"

[runner]
python = "agent:run"
env = ["MODEL_URL"]
concurrency = 1

[proposer]
max_runs = {dev_runs}
rounds = 1

[gate]
max_runs = {gate_runs}
approvals = 0
"""


class Result(NamedTuple):
    prompt: str
    examples: list
    calls: int


class Model:
    """Counts the calls that are made through it."""

    def __init__(self, url):
        self.url = url
        self.calls = 0

    def answer(self, prompt, examples, text):
        self.calls += 1
        return agent.answer(self.url, prompt, examples, text)

    def write(self, prompt):
        self.calls += 1
        return agent.chat(self.url, [{"role": "user", "content": prompt}], temperature=0.7, max_tokens=200)


def is_right(output, case):
    return output.casefold() == case["output"].casefold()


def unchanged(task, url, calls, seed):
    return Result(task.prompt, [], 0)


def terret(task, url, calls, seed):
    """One round, with 75% of the calls. The gate's runs count too."""
    dev_runs = round(0.75 * calls)
    files = {
        "terret.toml": PROJECT.format(examples=EXAMPLES, dev_runs=dev_runs, gate_runs=calls - dev_runs),
        "harness/prompt.md": task.prompt,
        "harness/examples.json": "[]\n",
        "dev.jsonl": "\n".join(map(json.dumps, task.dev)),
        "heldout.jsonl": "\n".join(map(json.dumps, task.heldout)),
    }
    with tempfile.TemporaryDirectory() as folder, Terminal(folder) as terminal:
        (terminal.folder / "harness").mkdir()
        for path, text in files.items():
            (terminal.folder / path).write_text(text)
        shutil.copy(agent.__file__, terminal.folder)
        terminal.run("up", "--detach", MODEL_URL=url)
        with terminal.http("proposer", "author") as http:
            report = http.post("/v1/agents/sorter/campaigns", json={"seed": seed}).raise_for_status().json()
            while not report["stopped"]:
                report = http.get("/v1/agents/sorter/campaigns/latest", params={"wait": 30}).json()
        assert report["stopped"] in ("rounds", "budget"), report["reason"]
        judged = [proposal["evidence"] for proposal in terminal.json("report")["proposals"]]
        with terminal.http("ledger", "agent") as http:
            live = http.get("/v1/agents/sorter/live").json()["files"]
    gate_runs = sum(evidence["runs"] for evidence in judged if evidence)
    return Result(live["prompt.md"], json.loads(live["examples.json"]), report["runs"] + gate_runs)


def dspy_random_search(task, url, calls, seed):
    """BootstrapFewShotWithRandomSearch. Its examples go to the same agent, not into DSPy's template."""
    import dspy

    model = Model(url)

    def shown(demos):
        return [{"input": demo["text"], "output": demo["label"]} for demo in demos]

    class Sort(dspy.Predict):
        def forward(self, text):
            prediction = dspy.Prediction(label=model.answer(task.prompt, shown(self.demos), text))
            if dspy.settings.trace is not None:
                dspy.settings.trace.append((self, {"text": text}, prediction))
            return prediction

    class Program(dspy.Module):
        def __init__(self):
            self.sort = Sort("text -> label")

        def forward(self, text):
            return self.sort(text=text)

    def examples(cases):
        return [dspy.Example(text=case["input"], label=case["output"]).with_inputs("text") for case in cases]

    # Each program costs a pass over the cases that select it, and about 10 calls to bootstrap.
    selecting = task.heldout[: max(20, calls // 10)]
    optimiser = dspy.BootstrapFewShotWithRandomSearch(
        metric=lambda example, prediction, trace=None: is_right(prediction.label, {"output": example.label}),
        max_labeled_demos=EXAMPLES,
        num_candidate_programs=calls // (len(selecting) + 10) - 3,
        num_threads=1,
    )
    with contextlib.redirect_stdout(io.StringIO()):
        best = optimiser.compile(Program(), trainset=examples(task.dev), valset=examples(selecting))
    return Result(task.prompt, shown(best.sort.demos), model.calls)


def gepa(task, url, calls, seed):
    """It rewrites the prompt, with the same model as its reflecting one."""
    import gepa

    model = Model(url)

    class Adapter:
        propose_new_texts = None

        def evaluate(self, batch, candidate, capture_traces=False):
            outputs = [model.answer(candidate["prompt"], [], case["input"]) for case in batch]
            runs = list(zip(outputs, batch, strict=True))
            scores = [float(is_right(output, case)) for output, case in runs]
            return gepa.EvaluationBatch(outputs, scores, runs if capture_traces else None)

        def make_reflective_dataset(self, candidate, evaluated, components):
            records = [
                {
                    "Inputs": case["input"],
                    "Generated Outputs": output,
                    "Feedback": f"The right answer is {case['output']}.",
                }
                for output, case in evaluated.trajectories
            ]
            return {"prompt": records}

    class Quiet:
        def log(self, message):
            pass

    selecting = task.heldout[: max(20, calls // 10)]
    result = gepa.optimize(
        {"prompt": task.prompt},
        trainset=task.dev,
        valset=selecting,
        adapter=Adapter(),
        reflection_lm=model.write,
        stop_callbacks=lambda state: model.calls + len(selecting) + 7 > calls,  # the dearest step
        logger=Quiet(),
        seed=seed,
    )
    return Result(result.best_candidate["prompt"], [], model.calls)
