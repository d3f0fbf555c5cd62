"""Two public sorting tasks, each split into cases to learn from, to select on, and that no optimiser sees."""

import csv
import json
from random import Random
from typing import NamedTuple

from terret_trials.suites.cases import fingerprint

INTENTS = 8
SIDE = 160
"""The most cases to learn from, and the most to select on."""


class Task(NamedTuple):
    name: str
    prompt: str
    dev: list
    heldout: list
    unseen: list
    """Each case is {"input", "output"}."""


def banking77(data):
    """Eight intents, drawn once. The unseen cases are from the data set's own test split."""
    splits = {}
    for split in ("train", "test"):
        with (data / f"banking77/{split}.csv").open(encoding="utf-8", newline="") as file:
            splits[split] = [
                {"input": row["text"].strip(), "output": row["category"]} for row in csv.DictReader(file)
            ]
    labels = sorted(Random(0).sample(sorted({case["output"] for case in splits["train"]}), INTENTS))
    unseen = _shuffled(case for case in splits["test"] if case["output"] in labels)
    taken = {fingerprint(case["input"]) for case in unseen}
    train = _shuffled(case for case in splits["train"] if case["output"] in labels)
    known = [case for case in train if fingerprint(case["input"]) not in taken]
    prompt = _prompt("a bank customer's message", labels)
    return Task("BANKING77", prompt, known[:SIDE], known[SIDE : 2 * SIDE], unseen)


def toolbench(data):
    """The domain of a request, of ten. Half of the requests stay unseen."""
    queries = json.loads((data / "skills/toolbench_60.json").read_bytes())["standard_queries"]
    cases = _shuffled(
        {"input": text, "output": domain} for domain, texts in queries.items() for text in texts
    )
    side = len(cases) // 4
    prompt = _prompt("a user's request", sorted(queries))
    return Task("ToolBench-60", prompt, cases[:side], cases[side : 2 * side], cases[2 * side :])


def _prompt(what, labels):
    return f"Classify {what}. Reply with exactly one of these labels and nothing else: {', '.join(labels)}.\n"


def _shuffled(cases):
    distinct = list({fingerprint(case["input"]): case for case in cases}.values())
    return Random(0).sample(distinct, len(distinct))
