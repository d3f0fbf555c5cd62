"""What goes to the other services: no user and no text."""

from terret.events.gate import CanaryAnnounced
from terret.events.preferences import CanaryScored, OutcomesCounted, PreferenceChanged, PreferenceShared
from terret.model import now
from tests.preferences.support import event, path, said, start
from tests.support.world import eventually


async def test_outcomes_reach_the_proposer_once_three_users_have_had_the_task(world):
    agent, proposer = await start(world), await world.stand_in("proposer")
    await agent.send(*(event("outcome", task="Ann's divorce", score=1) for _ in range(5)))
    for user, score in [("a", 1), ("a", 0), ("b", 1), ("c", 1)]:
        await agent.send(event("outcome", user, task="Refunds", score=score, cost_usd=0.25))
    [counted] = await proposer.hear(OutcomesCounted)
    assert (counted.task, counted.count, counted.score, counted.cost_usd) == ("refund", 4, 0.75, 1)


async def test_twenty_users_share_a_known_aspect_and_never_their_own_words(world):
    agent, proposer = await start(world), await world.stand_in("proposer")

    async def logged():
        return (await agent.http.get("/v1/feeds")).json()["logged"]["proposer"]

    await agent.send(*(said("From now on, give distances in miles.", user=f"u{n}") for n in range(25)))
    await agent.send(*(said("Always keep emails short.", user=f"u{n % 19}") for n in range(40)))
    await agent.http.delete(path("u0"))
    await agent.send(said("Always keep emails short.", user="u19"))
    assert await logged() == 0
    for user in ("u20", "u21"):
        await agent.send(said("Always keep emails short.", user=user))
    [shared] = await proposer.hear(PreferenceShared)
    assert (shared.aspect, shared.value, shared.task, shared.users) == ("length", "shorter", "email", 20)
    await agent.send(*(said("Always make emails detailed.", user=f"v{n}") for n in range(20)))
    assert await logged() == 1  # more users still want them short

    await agent.http.delete(path("v0"))
    for user in ("u1", "u2"):
        [held] = [found for found in await agent.preferences(user) if found["value"]]
        await agent.http.delete(f"{path(user)}/preferences/{held['id']}")
    assert [told.users for told in await proposer.hear(PreferenceShared, 2)] == [20, 0]


async def test_what_is_only_inferred_is_not_shared(sqlite_world):
    agent = await start(sqlite_world)
    await agent.send(*(said("This sounds too formal.", user=f"u{n % 20}") for n in range(60)))
    assert await agent.served(user="u0") == {"tone=casual"}
    assert (await agent.http.get("/v1/feeds")).json()["logged"]["proposer"] == 0


async def test_a_canary_gets_each_users_first_score_with_each_version_while_it_runs(world):
    agent, gate = await start(world), await world.stand_in("gate")

    async def announce(count, running):
        versions = {"change": "c1", "baseline": "old", "candidate": "new"}
        await gate.tell(CanaryAnnounced(agent="support", at=now(), running=running, **versions))

        async def is_heard():
            return (await agent.http.get("/v1/feeds")).json()["received"]["gate"] == count

        await eventually(is_heard)

    await agent.send(event("outcome", "early", harness="old", score=1))
    await announce(1, True)
    await agent.send(*(event("outcome", "a", harness="new", score=score) for score in (0.25, 1)))
    await announce(2, True)
    await agent.send(
        event("outcome", "a", harness="old", score=1),
        event("outcome", "b", harness="old", score=0.5),
        event("outcome", "b", harness="old", score=1),
        event("outcome", "b", harness="new", score=0.75),
        event("outcome", "c", harness="older", score=1),
        event("outcome", "d", "other", harness="new", score=1),
    )
    await announce(3, False)
    await agent.send(event("outcome", "late", harness="new", score=1))
    assert (await agent.http.get("/v1/feeds")).json()["logged"]["gate"] == 3
    assert [(one.digest, one.score) for one in await gate.hear(CanaryScored, 3)] == [
        ("new", 0.25),
        ("old", 0.5),
        ("new", 0.75),
    ]


async def test_the_ledger_hears_each_change_of_state_once(sqlite_world):
    agent, ledger = await start(sqlite_world), await sqlite_world.stand_in("ledger")
    texts = ["Always keep emails short."] * 2 + ["From now on, make emails detailed.", "Scratch that."]
    await agent.send(*map(said, texts))
    changed = await ledger.hear(PreferenceChanged, 4)
    assert [one.state for one in changed] == ["active", "superseded", "active", "withdrawn"]
    assert len({one.pseudonym for one in changed}) == 1
