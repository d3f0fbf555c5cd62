"""How runs scale with workers, and what the queue and the store add to each.

Workers are real processes on a real nats-server and SQLite.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import uvloop

from terret_gate import Policy
from terret_gate.statistics import Budget, Question, Result, examine
from terret_trials.runs import RunRequest
from tests.support.servers import Nats
from tests.support.world import World
from tests.trials.support import numbered, prepare, service, start_worker, take, write

WAITING = """
    import random, time

    def run(request):
        time.sleep(0.2)
        draw = random.Random(f"{request['harness']['digest']} {request['case']['id']} {request['trial']}")
        return {"passed": draw.random() < float(request["harness"]["files"]["rate"])}
"""
INSTANT = "def run(request): return {'output': request['case']['input'].upper()}"
GOAL_MS = 5
KINDS = {
    "python": ("", {"python": "agent:run"}),
    "python, with pydantic_ai imported": ("import pydantic_ai\n", {"python": "agent:run"}),
    "python, deterministic": ("", {"python": "agent:run", "deterministic": True}),
    "python, harness in place": ("", {"python": "agent:run", "patterns": ["prompt.md"]}),
    "command": ("", {"command": ["echo", '{"output": ""}']}),
}


@contextmanager
def workers(node, count):
    with ExitStack() as exits:
        started = [exits.enter_context(start_worker(node)) for _ in range(count)]
        for worker in started:
            exits.callback(worker.terminate)
        yield started


async def verdict_with(count, folder):
    runner = take(
        write(folder / "project", {"agent.py": WAITING}), python="agent:run", scorer="runner", concurrency=1
    )
    async with Nats(folder / "nats") as nats, World(folder, nats) as world:
        node = await world.start(service("gate", workers=0))
        trials, setup, baseline = await prepare(node, runner, cases := numbered(50), {"rate": "0.5"})
        arms = {"baseline": baseline, "candidate": await trials.save_harness({"rate": "0.65"})}

        async def run_batch(jobs):
            runs = await trials.run(setup, [RunRequest(arms[job.arm], job.case, job.trial) for job in jobs])
            return [Result(run.score) for run in runs]

        with workers(node, count):
            await all_pulling(node, count)
            question = Question(cases={case.id: [] for case in cases}, policy=Policy(), seed=1)
            began = time.perf_counter()
            verdict = await examine(question, run_batch, Budget(4_000, 1))
            return verdict, time.perf_counter() - began


async def all_pulling(node, count):
    jetstream = node.runtime.bus.jetstream
    while (await jetstream.consumer_info("GATE_JOBS", "gate")).num_waiting < count:  # noqa: ASYNC110
        await asyncio.sleep(0.1)


async def own_cost(folder, kind):
    """Print what a run of one kind costs, and say whether that meets the goal."""
    imports, config = KINDS[kind]
    runner = take(write(folder / "project", {"agent.py": imports + INSTANT}), **config)
    async with Nats(folder / "nats") as nats, World(folder, nats) as world:
        node = await world.start(service("gate", workers=0))
        trials, setup, first = await prepare(node, runner, cases := numbered(500))
        versions = (first, await trials.save_harness({"prompt.md": "Be thorough."}))

        def pairs(some, trial):
            return [RunRequest(version, case.id, trial) for case in some for version in versions]

        large = [pairs(cases, trial) for trial in range(1, 4)]
        small = [pairs(cases[:8], trial) for trial in range(10, 60)]
        cpu_ms = []
        with workers(node, 1):
            await trials.run(setup, pairs(cases, 0))
            for name, batches in {"1,000": large, "16": small, "1,000, all stored": large}.items():
                cpu = cpu_seconds()
                seconds = []
                for batch in batches:
                    began = time.perf_counter()
                    assert not any(run.failure for run in await trials.run(setup, batch))
                    seconds.append(time.perf_counter() - began)
                wall_ms = statistics.median(seconds) / len(batches[0]) * 1e3
                cpu_ms.append((cpu_seconds() - cpu) / sum(map(len, batches)) * 1e3)
                print(f"{kind}, batches of {name}: {wall_ms:.3f} ms a run, {cpu_ms[-1]:.3f} ms of CPU a run")
    return max(cpu_ms) < GOAL_MS


def cpu_seconds():
    """Of this process and all beneath it: the broker, the workers and the runs."""
    return sum(
        sum(process.cpu_times()[:4]) for process in (psutil.Process(), *psutil.Process().children(True))
    )


async def main():
    with tempfile.TemporaryDirectory() as folder:
        missed = [kind for n, kind in enumerate(KINDS) if not await own_cost(Path(folder, f"cost{n}"), kind)]
        print(f"Over the goal of {GOAL_MS} ms of CPU a run: {'; '.join(missed) or 'none'}")
        (one, alone), (four, shared) = [await verdict_with(n, Path(folder, str(n))) for n in (1, 4)]
    outcomes = [(verdict.decision, verdict.runs, verdict.gain) for verdict in (one, four)]
    print(f"1 worker: {alone:.1f} s; 4 workers: {shared:.1f} s; {alone / shared:.2f}× as fast (target 3.5×)")
    print(f"Verdicts (decision, runs, gain): {outcomes[0]} and {outcomes[1]}")
    if outcomes[0] != outcomes[1]:
        sys.exit("The verdicts differ.")


if __name__ == "__main__":
    uvloop.run(main())
