"""Caps across workers and services, held against the provider's own bill."""

import asyncio

import pytest

from terret_trials.gateway.budget import Budget
from terret_trials.queue import accounts
from terret_trials.runs import Cap, RunRequest
from tests.gate.support import GateClient, SimulatedAgent, cases, version
from tests.support.provider import Say
from tests.support.world import eventually
from tests.trials.gateway.conftest import CLIENT
from tests.trials.support import numbered, prepare, service, start_worker, take, write

REPLY = Say("a", output_tokens=400)
AGENT = """
    import time
    from client import *

    def run(request):
        prompt = request["harness"]["files"]["prompt.md"]
        ask(prompt)
        while "loop" in prompt:
            ask()
        if "hang" in prompt:
            time.sleep(60)
        if "crash" in prompt and int(request["case"]["id"]) % 2:
            os._exit(1)
        return {"passed": True}
"""


@pytest.fixture
def metered(project):
    write(project, {"agent.py": AGENT, "client.py": CLIENT})
    return take(project, python="agent:run", scorer="runner", env=["OPENAI_API_KEY"], concurrency=2)


async def test_workers_share_one_cap(world, provide, metered):
    provider = provide(REPLY)
    node = await world.start(service("gate", workers=2))
    trials, setup, harness = await prepare(node, metered, numbered(4), {"prompt.md": "loop"})
    runs = await trials.run(setup, [RunRequest(harness, str(n)) for n in range(4)], cap=Cap("test", 0.3))
    assert {run.capped_at_usd for run in runs} == {0.3}
    assert 0.27 < provider.bill_usd <= 0.3
    assert sum(run.cost_usd for run in runs) == pytest.approx(provider.bill_usd)
    assert await trials.accounts.spent_usd("test") == pytest.approx(provider.bill_usd)


async def test_what_a_killed_worker_paid_stays_paid(sqlite_world, provide, metered):
    provider = provide(REPLY)
    node = await sqlite_world.start(service("gate", workers=0))
    trials, setup, hangs = await prepare(node, metered, numbered(1), {"prompt.md": "hang"})
    loops = await trials.save_harness({"prompt.md": "loop"})
    cap = Cap("test", 0.1)

    async def is_written():
        return provider.billed and await trials.accounts.spent_usd("test") == pytest.approx(provider.bill_usd)

    asking = asyncio.create_task(trials.run(setup, [RunRequest(hangs, "0")], cap=cap))
    with start_worker(node) as doomed:
        try:
            await eventually(is_written, 120)
        finally:
            doomed.kill()
    asking.cancel()
    await sqlite_world.start(service("gate"))
    (run,) = await trials.run(setup, [RunRequest(loops, "0")], cap=cap)
    assert run.cost_usd < provider.bill_usd <= 0.1
    assert await is_written()


async def test_a_call_in_flight_counts_at_its_ceiling_until_it_is_settled(sqlite_world):
    node = await sqlite_world.start(service("gate", workers=0))
    first, second = (accounts.Accounts(node.runtime.database) for _ in range(2))
    async with first.budget(Cap("test", 1)) as one, second.budget(Cap("test", 1)) as other:
        assert await one.reserve(0.9)

        async def is_owed():
            return await second.spent_usd("test") == 0.9

        await eventually(is_owed)
        waiting = asyncio.create_task(other.reserve(0.5))
        await asyncio.sleep(0.1)
        assert not waiting.done()
        one.settle(0.9, 0.1)
        assert await waiting
        assert not await other.reserve(0.95)


async def test_a_call_that_can_never_fit_does_not_wait():
    budget = Budget(1)
    assert await budget.reserve(0.5)
    assert not await budget.reserve(1.5)


async def start_gate(world, metered, budget_usd):
    agent = SimulatedAgent()
    agent.url = None
    gate = await GateClient(world, agent).start()
    await gate.apply(
        version(), cases(12), parts={"runner": metered.model_dump(mode="json")}, budget_usd=budget_usd
    )
    return gate


async def test_a_candidate_that_loops_ends_its_judgement_within_the_cap(sqlite_world, provide, metered):
    provider = provide(REPLY)
    gate = await start_gate(sqlite_world, metered, 0.5)
    change = await gate.propose(version(note="loop"))
    assert (change["evidence"]["decision"], change["evidence"]["limit"]) == ("inconclusive", "budget_usd")
    assert 0.45 < provider.bill_usd <= 0.5
    assert change["evidence"]["cost_usd"] == pytest.approx(provider.bill_usd)
    assert (await gate.allowance())["spent_usd"] == pytest.approx(provider.bill_usd)
    assert (await gate.get(f"/changes/{change['id']}/recomputed"))["same"]


async def test_the_gates_account_is_the_bill_through_crashes_a_restart_and_a_decline(
    sqlite_world, provide, metered
):
    provider = provide(Say("a", output_tokens=400, delay_s=0.02))
    gate = await start_gate(sqlite_world, metered, 50)

    async def is_even():
        return (await gate.allowance())["spent_usd"] == pytest.approx(provider.bill_usd)

    crashing = await gate.submit(version(note="crash"))
    await eventually(lambda: provider.billed > 4, 60)
    await gate.restart()
    await gate.decided(crashing)
    assert await is_even()

    billed = provider.billed
    looping = await gate.submit(version(note="loop"))
    await eventually(lambda: provider.billed > billed + 10, 60)
    await gate.decline(looping)
    await eventually(is_even, 30)
    assert provider.bill_usd < 25
