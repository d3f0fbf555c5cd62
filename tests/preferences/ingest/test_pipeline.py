"""Every event counts once and in order, however it comes, and a bad one is parked."""

import asyncio
import json

import pytest

from terret.feedback import MAX_BATCH
from terret_preferences.ingest import outcomes
from terret_runtime.messaging.bus import connect as connect_service
from terret_runtime.principals import Token, hash_token
from tests.preferences.support import connect, event, path, publish, said, start
from tests.support.world import TOKENS, eventually

SHORT, LONG = "Always keep emails short.", "From now on, make emails detailed."


def binary(one):
    return {f"ce-{name}": one[name] for name in ("specversion", "id", "source", "type")}


async def test_both_modes_of_both_transports_are_taken(sqlite_world, nats):
    agent, client = await start(sqlite_world), await connect(nats)
    first, second, third, fourth = (said(SHORT, user=user) for user in "abcd")
    await publish(client, first)
    payload = json.dumps(second["data"]).encode()
    await client.jetstream().publish("terret.feedback.support", payload, headers=binary(second))
    assert (await agent.http.post("/v1/feedback", json=third)).status_code == 202
    assert (await agent.http.post("/v1/feedback", json=fourth["data"], headers=binary(fourth))).is_success
    for user in "abcd":
        assert await eventually(lambda user=user: agent.served(user=user)) == {"length=shorter"}
    await client.close()


async def test_an_event_that_reaches_two_replicas_or_comes_again_counts_once(postgres_world, nats):
    one, other, client = await start(postgres_world), await start(postgres_world), await connect(nats)
    complaint = said("This sounds too formal.")
    answers = await asyncio.gather(*(agent.send(complaint, complaint) for agent in (one, other) * 3))
    await publish(client, complaint, said(SHORT))
    assert sum(answer["taken"] for answer in answers) == 1
    assert await eventually(other.served) == await one.served() == {"length=shorter"}
    assert len((await one.export())["feedback"]) == 2
    assert (await one.send(complaint | {"source": "elsewhere"}))["taken"] == 1
    await client.close()


async def test_what_a_dead_replica_had_pulled_is_stored_first(sqlite_world, nats):
    client = await connect(nats)
    await publish(client, said(SHORT), said("Never use emoji."))
    async with connect_service(nats.url, "preferences", nats.passwords["preferences"]) as doomed:
        puller = await doomed.jetstream().pull_subscribe_bind("preferences", "FEEDBACK")
        assert len(await puller.fetch(2)) == 2
    await publish(client, said(LONG))
    agent = await start(sqlite_world)
    assert await eventually(agent.served, 10) == {"length=longer", "emoji=none"}
    await publish(client, said(SHORT))
    await eventually(lambda: has(agent, 4), 10)
    await client.close()


async def has(agent, count):
    return len((await agent.export())["feedback"]) == count


async def test_intake_goes_on_after_the_stream_is_lost(sqlite_world, nats):
    agent, client = await start(sqlite_world), await connect(nats)
    await publish(client, said("Thanks."), said(SHORT))
    await eventually(agent.served)
    await client.close()
    nats.kill()
    nats.wipe()
    await nats.start()
    await publish(client := await connect(nats), said(LONG))
    await eventually(lambda: has(agent, 3))
    await client.close()


BAD = [
    (event("rating", score=7), "data.score"),
    (event("choice", options=["a", "b"], chosen=2), "chosen"),
    (event("message", role="user"), "text"),
    (event("message", user="a\0b", text="Hi", role="user"), "data.user"),
    (event("gossip"), "type"),
    (event("answer", question="unasked", chosen=0), "data.question"),
    (said("Hi", time="yesterday"), "time"),
    ({"id": "1"}, "specversion"),
]


async def test_a_bad_event_is_named_and_parked_and_holds_back_no_other(world):
    agent = await start(world)
    for bad, field in BAD:
        answer = await agent.http.post("/v1/feedback", json=bad)
        assert answer.status_code == 422
        assert field in answer.json()["detail"]
    answer = await agent.http.post("/v1/feedback", json=[said(SHORT), BAD[0][0], said("Never use emoji.")])
    assert "Event 1: data.score" in answer.json()["detail"]
    assert await agent.served() == {"length=shorter", "emoji=none"}

    parked = await agent.parked()
    assert all(field in one["reason"] for one, (_, field) in zip(parked, BAD, strict=True))
    assert len((await agent.operator.post("/v1/parked/retry")).json()) == len(BAD)
    assert (await agent.operator.delete("/v1/parked/feedback")).json() == {"discarded": len(BAD)}
    assert await agent.parked() == []


@pytest.mark.parametrize(
    "body", [b"", b"\xff", b"[" * 5_000, b"[1", json.dumps([0] * (MAX_BATCH + 1))], ids=len
)
async def test_a_body_that_is_no_event_is_refused(sqlite_world, body):
    agent = await start(sqlite_world)
    assert (await agent.http.post("/v1/feedback", content=body)).status_code == 422


async def test_an_agent_speaks_only_for_itself(sqlite_world, nats):
    limited = Token(name="other", roles={"agent"}, agent="other", sha256=hash_token("other"))
    agent, client = await start(sqlite_world, tokens=[*TOKENS, limited]), await connect(nats, "other")
    forged = said(SHORT)
    assert (await agent.node.http("other").post("/v1/feedback", json=forged)).status_code == 403
    for token in ("other", "auditor"):
        assert (await agent.node.http(token).get(f"{path()}/context")).status_code == 403
    await publish(client, forged, agent="other")
    assert "data.agent" in (await eventually(agent.parked))[0]["reason"]
    await agent.operator.post("/v1/parked/retry")
    assert await agent.served() == await agent.served(agent="other") == set()
    assert (await agent.send(forged))["taken"] == 1  # the forgery has not used up its id
    await client.close()


async def test_a_fault_of_the_service_parks_one_event_without_its_words(world, monkeypatch, caplog):
    agent, report_outcomes = await start(world), outcomes.report_outcomes

    async def failing(transaction, new):
        if new:
            raise KeyError(new[0][1].task)

    monkeypatch.setattr(outcomes, "report_outcomes", failing)
    batch = [said(SHORT), event("outcome", score=1, task="zebra"), said("Never use emoji.")]
    assert "Event 1: KeyError" in (await agent.http.post("/v1/feedback", json=batch)).text
    assert await agent.served() == {"length=shorter", "emoji=none"}
    assert "zebra" not in caplog.text
    monkeypatch.setattr(outcomes, "report_outcomes", report_outcomes)
    assert (await agent.operator.post("/v1/parked/retry")).json() == []
    assert (await agent.export())["feedback"][1]["reading"] == "outcome"


async def test_skill_feedback_is_stored_with_the_rest(sqlite_world):
    agent = await start(sqlite_world)
    offer = {"domains": {"coffee": {"HouseBrew": "Orders coffee", "Bean Bar": "Orders coffee too"}}}
    (await agent.http.put("/v1/agents/support/skills", json=offer)).raise_for_status()
    await agent.send(event("skill", domain="coffee", skill="Bean Bar", reward=1))
    assert (await agent.export())["skills"]
    await agent.http.delete("/v1/agents/support/users/ann")
    assert not (await agent.export())["skills"]


async def test_discarding_one_parked_event_deletes_its_words(sqlite_world):
    agent = await start(sqlite_world)
    await agent.http.post("/v1/feedback", json=event("answer", question="unasked", chosen=0))
    [parked] = await agent.parked()
    answer = await agent.operator.post(f"/v1/parked/{parked['id']}/discard", json={"reason": "Never asked."})
    assert answer.json() == []
    assert (await agent.export())["feedback"] == []
