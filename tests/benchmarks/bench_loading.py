"""Loading an agent that has 200,000 events at the gate, with nothing in memory, on SQLite."""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

from terret.events import gate as public
from terret_gate.domain import AGENT, agent_stream
from tests.gate.domain.test_agent import STAMP, accepted, received, registered
from tests.support.servers import Nats
from tests.support.world import World, bare

EVENTS = 200_000
GOAL_S = 0.5
STREAM = agent_stream("support")


def history():
    """Proposals, of which one in ten is accepted and released."""
    events = [registered()]
    live = "v0"
    while len(events) < EVENTS:
        id = f"p{len(events)}"
        digest = f"{len(events):064x}"
        if len(events) % 21 == 1:
            release = public.VersionReleased(**STAMP, change=id, digest=digest, previous=live, proposals=[id])
            events += [*accepted(id, live, digest), release]
            live = digest
        else:
            versions = {"parent": live, "digest": digest}
            verdict = public.ProposalJudged(**STAMP, **versions, proposal=id, decision="rejected", reason="")
            events += [received(id, live, digest), verdict]
    return events


async def time_cold_load(log):
    """The seconds that the load takes, and the longest that the event loop stood still meanwhile."""
    log.states.clear()
    began = time.perf_counter()
    loading = asyncio.create_task(log.load(AGENT, STREAM))
    longest_pause = 0
    while not loading.done():
        asleep_at = time.perf_counter()
        await asyncio.sleep(0.001)
        longest_pause = max(longest_pause, time.perf_counter() - asleep_at)
    await loading
    return time.perf_counter() - began, longest_pause


async def main(folder):
    async with Nats(folder / "nats") as nats, World(folder, nats) as world:
        runtime = (await world.start(bare("ledger"))).runtime  # it relays none of the gate's events
        async with runtime.log.transaction() as transaction:
            await transaction.append(STREAM, history())
        replayed = await time_cold_load(runtime.log)
        await runtime.log.handle(AGENT, STREAM)
        restored = await time_cold_load(runtime.log)

    print("| | Seconds | Longest pause of the event loop |\n|---|---|---|")
    for name, (seconds, pause) in [("From a snapshot", restored), ("Once after an upgrade", replayed)]:
        print(f"| {name} | {seconds:.2f} | {1000 * pause:.0f} ms |")
    return restored[0] < GOAL_S


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(main(Path(scratch))) else f"MISSED a cold load in under {GOAL_S} s")
