"""The gate alone is restored from a backup, beside the real ledger."""

import shutil

import pytest

from terret.errors import Refused
from terret.events.gate import BestMoved
from terret_ledger.service import SERVICE as LEDGER
from tests.gate.support import GateClient, digest, version
from tests.support.world import eventually


class Stack:
    def __init__(self, world, agent):
        self.world, self.gate = world, GateClient(world, agent)

    async def start(self):
        self.proposer = await self.world.stand_in("proposer")
        await self.world.stand_in("preferences")
        await self.start_ledger()
        await self.gate.start()
        await self.gate.apply()
        await self.gate.node.stop()
        shutil.copytree(self.world.folder / "gate", self.world.folder / "backup")
        await self.gate.start()
        return self

    async def start_ledger(self):
        self.ledger = await self.world.start(LEDGER)

    async def restore(self):
        await self.gate.node.stop()
        shutil.rmtree(self.world.folder / "gate")
        shutil.copytree(self.world.folder / "backup", self.world.folder / "gate")
        await self.gate.start()
        await self.gate.post("/unfreeze")  # it changes nothing, and waits for the comparison

    async def serves(self, expected):
        async def is_served():
            reply = await self.ledger.http("agent").get("/v1/agents/support/live")
            return reply.json().get("digest") == expected

        await eventually(is_served)

    async def problems(self):
        reply = await self.gate.node.http("operator").get("/v1/problems")
        return " ".join(found["problem"] for found in reply.json())


@pytest.fixture
async def stack(sqlite_world, agent):
    return await Stack(sqlite_world, agent).start()


async def test_a_restored_gate_takes_back_what_it_lost_and_goes_on(stack):
    gate = stack.gate
    lost = await gate.release(version(0.5))
    await gate.decided(await gate.post("/rechecks"))
    await gate.release(version(0.75))
    await gate.post("/rollback")
    await stack.proposer.hear(BestMoved, 4)
    await stack.serves(digest(0.5))

    await stack.restore()

    assert await gate.pointers() == (digest(0.5), digest(0.5))
    assert await gate.state(lost) == "released"
    await gate.release(version(1.0))
    await stack.serves(digest(1.0))
    heard = stack.proposer.heard
    await eventually(lambda: digest(1.0) in [getattr(event, "digest", None) for event in heard])
    assert await stack.problems() == ""


async def test_a_gate_that_went_on_without_the_ledger_releases_nothing(stack):
    gate = stack.gate
    await gate.release(version(0.5))
    await stack.serves(digest(0.5))
    await stack.ledger.stop()
    await stack.restore()
    waiting = await gate.propose(version(0.75))

    await stack.start_ledger()

    async def is_noticed():
        return "disagree" in await stack.problems()

    await eventually(is_noticed)
    await gate.restart()
    with pytest.raises(Refused, match="Restore the gate's backup once more"):
        await gate.approve(waiting)

    await stack.restore()
    assert await gate.pointers() == (digest(0.5), digest(0.5))
    await gate.release(version(1.0))
    await stack.serves(digest(1.0))
