"""The gate alone is restored from a backup, beside the real ledger."""

import shutil

import pytest

from terret.errors import Refused, Unavailable
from terret.events import Actor
from terret.events.gate import BestMoved
from terret.events.operations import NO_AGENT, GateMessageDiscarded
from terret.model import now
from terret_gate.application import agreement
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

    async def restore(self, waits=True):
        await self.gate.node.stop()
        shutil.rmtree(self.world.folder / "gate")
        shutil.copytree(self.world.folder / "backup", self.world.folder / "gate")
        await self.gate.start()
        if waits:
            await self.gate.post("/unfreeze")  # it changes nothing, and waits for the comparison

    async def serves(self, expected):
        async def is_served():
            reply = await self.ledger.http("agent").get("/v1/agents/support/live")
            return reply.json().get("digest") == expected

        await eventually(is_served)

    async def settled(self):
        async def has_all():
            logged = (await self.gate.node.http("auditor").get("/v1/feeds")).json()["logged"]
            received = (await self.ledger.http("auditor").get("/v1/feeds")).json()["received"]
            return logged["ledger"] == received["gate"]

        await eventually(has_all)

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


async def test_a_restore_gives_back_no_attempt_and_no_spend(stack):
    gate = stack.gate
    await gate.release(version(0.5, cost=0.25))
    await gate.decided(await gate.post("/rechecks"))
    for skill in (0.1, 0.2, 0.1):
        await gate.propose(version(skill, cost=0.25))
    used = await gate.allowance()
    assert used["attempts_used"] == 2
    assert used["spent_usd"] > 0
    discard = {"actor": Actor(name="operator"), "reason": "Damaged.", "source": "proposer", "sequence": 1}
    await gate.node.tell(GateMessageDiscarded(agent=NO_AGENT, at=now(), **discard))
    await stack.settled()

    await stack.restore()

    assert await gate.allowance() == used
    assert await stack.problems() == ""


async def test_a_gate_that_went_on_without_the_ledger_releases_nothing(stack, monkeypatch):
    monkeypatch.setattr(agreement, "GRACE_S", 0)
    gate = stack.gate
    await gate.release(version(0.5))
    await stack.serves(digest(0.5))
    await stack.ledger.stop()
    await stack.restore(waits=False)
    with monkeypatch.context() as impatient:
        impatient.setattr(agreement, "WAIT_S", 0.1)
        with pytest.raises(Unavailable, match="The ledger has not answered"):
            await gate.submit(version(0.75))
    assert "The ledger has not answered" in await stack.problems()
    assert (await gate.post("/freeze"))["frozen"]

    await stack.start_ledger()

    async def is_noticed():
        return "disagree" in await stack.problems()

    await eventually(is_noticed)
    await gate.restart()
    with pytest.raises(Refused, match="Restore the gate's backup once more"):
        await gate.post("/unfreeze")

    await stack.restore()
    assert await gate.pointers() == (digest(0.5), digest(0.5))
    await gate.release(version(1.0))
    await stack.serves(digest(1.0))
