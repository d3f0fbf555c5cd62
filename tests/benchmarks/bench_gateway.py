"""What the gateway adds to a model call, under a cap that is kept in a real database.

The agent and the scripted provider each have a process. Calls through the gateway alternate with direct ones.
"""

import asyncio
import http.client
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

from terret_trials.gateway.meter import Meter
from terret_trials.gateway.server import Gateway
from terret_trials.gateway.traces import Trace
from terret_trials.gateway.upstreams import Upstream
from terret_trials.queue.accounts import Accounts
from terret_trials.runs import Cap
from tests.support.provider import KEY, Provider
from tests.support.servers import Nats
from tests.support.world import World
from tests.trials.support import service

CALLS = 500
GOAL_MS = 3
SHAPES = {
    "1 kB": (1_000, False),
    "100 kB": (100_000, False),
    "1 kB, streamed in 50 events": (1_000, True),
}


def serve(addresses):
    with Provider("word " * 50) as provider:
        addresses.put(provider.url)
        while True:
            time.sleep(1)
            provider.asked.clear()


def time_calls(targets, size, streamed):
    """For each URL and key, the milliseconds to each reply's first byte and to its last."""
    messages = [{"role": "user", "content": "lorem ipsum " * (size // 120)}] * 10
    body = json.dumps(
        {"model": "gpt-4o", "max_tokens": 500, "messages": messages, "stream": streamed}
    ).encode()
    connections = {key: http.client.HTTPConnection(urlsplit(url).netloc) for url, key in targets}
    timings = {key: ([], []) for key in connections}
    for _ in range(CALLS):
        for key, connection in connections.items():
            firsts, lasts = timings[key]
            began = time.perf_counter()
            connection.request("POST", "/v1/chat/completions", body, {"authorization": f"Bearer {key}"})
            reply = connection.getresponse()
            reply.read(1)
            firsts.append(1e3 * (time.perf_counter() - began))
            reply.read()
            lasts.append(1e3 * (time.perf_counter() - began))
            assert reply.status == 200
    return list(timings.values())


async def measure(database, url, agent):
    gateway = Gateway()
    upstream = Upstream(url, KEY)
    slot = await gateway.open_slot([upstream])
    targets = [(url, KEY), (gateway.url_for(upstream), *slot.keys)]
    added_ms = []
    for name, shape in SHAPES.items():
        async with (
            Accounts(database).budget(Cap(name, 150)) as budget,
            Meter(budget, trace=Trace()) as slot.meter,
        ):
            cpu = time.process_time()
            direct, through = await asyncio.wrap_future(agent.submit(time_calls, targets, *shape))
            cpu_ms = 1e3 * (time.process_time() - cpu) / CALLS
        first, last = (
            statistics.median(b) - statistics.median(a) for a, b in zip(direct, through, strict=True)
        )
        print(
            f"{name}: {first:+.2f} ms to the first byte, {last:+.2f} ms to the last, {cpu_ms:.2f} ms of CPU"
        )
        added_ms += [first, last]
    await gateway.close()
    return max(added_ms)


async def main():
    processes = multiprocessing.get_context("spawn")
    addresses = processes.Queue()
    processes.Process(target=serve, args=(addresses,), daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, processes) as agent:
        async with Nats(Path(folder, "nats")) as nats, World(Path(folder), nats) as world:
            node = await world.start(service("gate", workers=0))
            added_ms = await measure(node.runtime.database, addresses.get(), agent)
    if added_ms >= GOAL_MS:
        sys.exit(f"Over the goal of {GOAL_MS} ms.")


if __name__ == "__main__":
    uvloop.run(main())
