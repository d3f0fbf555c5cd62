"""What a shared seed takes off the variance of a pair, on a real local model.

The edit adds a sentence to the system prompt, so the two requests differ from the first call.
Each pair goes through the gateway as a worker's does, once with shared seeds and once without.
"""

import argparse
import asyncio
import secrets
from contextlib import nullcontext
from math import sqrt
from statistics import fmean, pvariance, stdev

import httpx

from terret_trials.gateway.budget import Budget
from terret_trials.gateway.meter import Meter, from_provider
from terret_trials.gateway.server import Gateway
from terret_trials.gateway.sharing import Seeds, SharedReplies
from terret_trials.gateway.upstreams import Upstream
from tests.benchmarks.real import tasks
from tests.support.local_model import local_model
from tests.support.reference import REFERENCE

EDIT = "Think about what the customer wants before you choose.\n"


async def score_all(url, task, prompt, cases, sources):
    """One version's score on each case. It runs them in a row, so that the server keeps its prompt cached."""
    gateway = Gateway()
    turns = [{"role": "system", "content": prompt}]
    for example in {case["output"]: case for case in task.dev}.values():
        turns += [
            {"role": "user", "content": example["input"]},
            {"role": "assistant", "content": example["output"]},
        ]
    scores = []
    upstream = Upstream(url, "unset", key_variable="KEY", address_variables=("URL",))
    with await gateway.open_slot([upstream]) as slot:
        key = {"authorization": f"Bearer {slot.environment['KEY']}"}
        async with httpx.AsyncClient(
            base_url=slot.environment["URL"], headers=key, timeout=600, trust_env=False
        ) as client:
            for case, source in zip(cases, sources, strict=True):
                messages = [*turns, {"role": "user", "content": case["input"]}]
                body = {"model": "local", "messages": messages, "temperature": 1, "max_tokens": 10}
                async with Meter(Budget(), source) as slot.meter:
                    reply = (await client.post("/chat/completions", json=body)).raise_for_status().json()
                scores.append(float(reply["choices"][0]["message"]["content"].strip() == case["output"]))
    await gateway.close()
    return scores


async def measure(url, pairs):
    task = tasks.banking77(REFERENCE / "data")
    cases = task.heldout[:pairs]
    seeds = [Seeds(secrets.token_hex(16), set()) for _ in cases]

    def seeded():
        return [SharedReplies([], own).for_agent for own in seeds]

    baseline = await score_all(url, task, task.prompt, cases, seeded())
    twice = [case for case in cases for _ in range(2)]
    sources = [source for own in seeded() for source in (own, from_provider)]
    candidate = await score_all(url, task, task.prompt + EDIT, twice, sources)
    print(f"{len(cases)} BANKING77 messages at temperature 1. The baseline scores {fmean(baseline):.1%}.\n")
    print("| Seeds | The candidate scores | Variance of a pair |\n|---|---|---|")
    for name, scores in (("Their own", candidate[1::2]), ("Shared", candidate[::2])):
        gains = [new - old for old, new in zip(baseline, scores, strict=True)]
        error = stdev(gain * gain for gain in gains) / sqrt(len(gains))
        print(f"| {name} | {fmean(scores):.1%} | {pvariance(gains):.3f} ± {error:.3f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=160, help="at most 160")
    parser.add_argument("--url", help="of a server that speaks OpenAI's API, in place of the local model")
    options = parser.parse_args()
    with nullcontext(options.url) if options.url else local_model(REFERENCE / "tools/local_model.sh") as url:
        asyncio.run(measure(url, options.pairs))


if __name__ == "__main__":
    main()
