import asyncio
import json
import random

import pytest
from sqlalchemy import select

from terret.skills import Chooser
from terret.skills.choice import Choice
from terret_preferences import tables
from tests.preferences.support import connect, event, path, publish, start
from tests.skills.support import COFFEE, OFFICE, need_model
from tests.support.model_server import Fail, ModelServer, Say
from tests.support.world import eventually

SKILLS = "/v1/agents/support/skills"


async def offering(world, offer=None, **settings):
    agent = await start(world, **settings)
    (await agent.http.put(SKILLS, json={"domains": COFFEE} | (offer or {}))).raise_for_status()
    return agent


async def choose(agent, query="A coffee", domain="coffee", user="ann"):
    answer = await agent.http.post(f"{path(user)}/skills/choose", json={"query": query, "domain": domain})
    return answer.raise_for_status().json()


async def habits(agent, user="ann"):
    return (await agent.http.get(f"{path(user)}/skills")).raise_for_status().json()["habits"]


async def teach(agent, wanted, rounds=6, user="ann", **asked):
    for _ in range(rounds):
        chosen = await choose(agent, user=user, **asked)
        told = {name: chosen[name] for name in ("domain", "skill", "receipt")}
        await agent.send(event("skill", user, **told, reward=float(chosen["skill"] == wanted)))


def rewarded(skill, user="ann", **more):
    return event("skill", user, **{"domain": "coffee", "skill": skill, "reward": 1} | more)


async def rows(agent):
    async with agent.node.runtime.database.read() as sql:
        return [set(await sql.execute(select(table))) for table in (tables.skill_habits, tables.skill_crowds)]


async def test_feedback_teaches_the_habit_and_a_name_overrides_it(world):
    agent = await offering(world)
    await teach(agent, "Kiosk", user="a/b é")
    chosen = await choose(agent, user="a/b é")
    assert (chosen["skill"], chosen["reason"]) == ("Kiosk", "habit")
    assert chosen["explanation"].startswith("Kiosk is the habit for coffee.")
    assert (await choose(agent, "use bb", user="a/b é"))["skill"] == "Bean Bar"
    assert (await choose(agent, "Don't use Kiosk", user="a/b é"))["skill"] != "Kiosk"
    assert (await choose(agent, user="newcomer"))["skill"] == "Kiosk"


async def test_the_service_learns_what_the_library_does_and_each_event_once(sqlite_world):
    agent, chooser, draws = await offering(sqlite_world), Chooser(COFFEE), random.Random(1)
    told = [(draws.choice(list(COFFEE["coffee"])), draws.choice([0, 0.5, 1])) for _ in range(40)]
    events = [rewarded(skill, reward=reward) for skill, reward in told]
    for batch in events[:1], events[:25], events:
        await agent.send(*batch)
    for skill, reward in told:
        chooser.learn(Choice("ann", "coffee", skill, "habit"), reward)
    assert await habits(agent) == [habit.model_dump() for habit in chooser.habits("ann")]


async def test_pin_reset_and_export(world):
    agent = await offering(world)
    await teach(agent, "Kiosk")
    await agent.http.put(f"{path()}/skills/pin", json={"domain": "rides", "skill": "hoplo"})
    assert (await choose(agent, domain="rides"))["pinned"]
    exported = (await agent.export())["skills"]
    assert [(each["skill"], each["pinned"]) for each in exported] == [("Kiosk", False), ("Hoplo", True)]
    await agent.http.delete(f"{path()}/skills", params={"domain": "coffee"})
    assert await habits(agent) == exported[1:]
    await agent.http.delete(f"{path()}/skills")
    assert await rows(agent) == [set(), set()]


async def test_erasure_takes_out_all_that_the_user_added(world):
    need_model()
    agent = await offering(world)
    await teach(agent, "Roastery", user="ann1", query="A latte", domain=None)
    before, old = await rows(agent), rewarded("Kiosk")
    await agent.send(old)
    await teach(agent, "Hoplo", query="Take me to the coffee shop", domain=None)
    await agent.http.put(f"{path('pins only')}/skills/pin", json={"domain": "rides", "skill": "Hoplo"})
    assert await rows(agent) != before
    for user in "ann", "pins only":
        (await agent.http.delete(path(user))).raise_for_status()
    await agent.send(old)
    assert await rows(agent) == before


async def test_replicas_agree_and_lose_nothing(postgres_world):
    one = await offering(postgres_world)
    two = await start(postgres_world)
    events = [rewarded("Kiosk", f"user-{number % 3}") for number in range(30)]
    await asyncio.gather(*(agent.send(each) for each in events for agent in (one, two)))
    for agent in one, two:
        assert (await habits(agent, "user-0"))[0]["odds"][0]["tries"] == 10
        assert (await choose(agent, user="new"))["skill"] == "Kiosk"
    await one.http.patch(SKILLS, json={"withdraw": {"coffee": ["Kiosk"]}, "add": {"tea": {"Pot": "Tea"}}})
    assert (await choose(two, "use Kiosk", user="user-0"))["skill"] != "Kiosk"
    assert (await choose(two, domain="tea"))["skill"] == "Pot"


async def test_over_nats(sqlite_world):
    agent = await offering(sqlite_world)
    client = await connect(sqlite_world.nats)

    async def ask(verb, **body):
        reply = await client.request(
            f"terret.skills.support.{verb}", json.dumps({"user": "ann"} | body).encode(), 10
        )
        return json.loads(reply.data), reply.headers

    await publish(client, rewarded("Kiosk", reward=0, wanted="Roastery"))
    await eventually(lambda: habits(agent))
    assert (await ask("choose", query="A coffee", domain="coffee"))[0]["skill"] == "Roastery"
    assert (await ask("pin", domain="coffee", skill="Kiosk"))[0]["habits"][0]["pinned"]
    assert (await ask("habits"))[0]["habits"] == await habits(agent)
    assert (await ask("reset"))[0] == {"habits": []}
    problem, headers = await ask("choose", domain="coffee")
    assert (problem["detail"], headers["Nats-Service-Error-Code"]) == ("query: Field required", "422")
    assert (await ask("dance"))[0]["status"] == 404
    await client.close()


async def test_the_score_is_shown_and_the_threshold_can_be_set_over_http_and_nats(sqlite_world):
    need_model()
    agent = await offering(sqlite_world, {"domains": OFFICE, "threshold": 0.99})
    client = await connect(sqlite_world.nats)
    strict = await choose(agent, "Join these two files", None)
    assert (strict["skill"], strict["threshold"]) == (None, 0.99)

    body = {"query": "Join these two files", "threshold": strict["score"] - 0.01}
    over_http = (await agent.http.post(f"{path()}/skills/choose", json=body)).json()
    reply = await client.request(
        "terret.skills.support.choose", json.dumps({"user": "ann"} | body).encode(), 10
    )
    await client.close()
    for chosen in over_http, json.loads(reply.data):
        assert (chosen["skill"], chosen["matched"], chosen["score"]) == ("pdf", True, strict["score"])


async def test_a_receipt_carries_a_correction_of_the_descriptions(sqlite_world):
    need_model()
    agent = await offering(sqlite_world, {"domains": OFFICE})
    chosen = await choose(agent, "Tabulate the quarter's numbers", "office")
    told = {name: chosen[name] for name in ("domain", "skill", "receipt")}
    assert chosen["skill"] == "xlsx"
    await agent.send(event("skill", "ann", **told, reward=0, wanted="docx"))
    assert (await choose(agent, "Tabulate the quarter's numbers", "office"))["skill"] == "docx"


async def test_feedback_is_kept_before_any_skills_are_declared(sqlite_world):
    agent = await start(sqlite_world)
    refusal = await agent.http.post(f"{path()}/skills/choose", json={"query": "A coffee"})
    assert (refusal.status_code, "PUT them at" in refusal.text) == (404, True)
    await agent.send(rewarded("HouseBrew", reward=0, wanted="Kiosk"), rewarded("kiosk"))
    assert (await choose(agent))["skill"] == "Kiosk"
    await agent.http.put(SKILLS, json={"domains": COFFEE})
    assert (await choose(agent))["skill"] == "Kiosk"


async def test_odd_feedback_holds_nothing_up(sqlite_world):
    agent = await offering(sqlite_world)
    await agent.send(
        rewarded("Gone"),
        rewarded("Kiosk", domain="nowhere"),
        rewarded("Roastery", reward=0, wanted="Gone"),
        rewarded("KIOSK", domain="Coffee", receipt="not a receipt"),
    )
    tried = {odds["skill"]: odds["rewards"] for odds in (await habits(agent))[0]["odds"] if odds["tries"]}
    assert tried == {"Kiosk": 1, "Roastery": 0}
    assert list((await agent.http.get(SKILLS)).json()["domains"]["coffee"]) == list(COFFEE["coffee"])


async def test_another_estimator_and_a_rebuild_keep_counts_and_pins(sqlite_world):
    agent = await offering(sqlite_world)
    await agent.send(rewarded("Kiosk"))
    await agent.http.put(f"{path()}/skills/pin", json={"domain": "coffee", "skill": "Roastery"})
    await agent.http.put(SKILLS, json={"domains": COFFEE, "estimator": "frequency"})
    (await agent.operator.post("/v1/projections/rebuild")).raise_for_status()
    [habit] = await habits(agent)
    assert (habit["skill"], habit["odds"][0]) == (
        "Roastery",
        {"skill": "Kiosk", "probability": 1, "tries": 1, "rewards": 1},
    )


async def test_a_chat_model_finds_the_domain_and_its_failure_stops_nothing(sqlite_world):
    need_model()
    with ModelServer(Say({"option": "rides"}), Fail(500)) as server:
        agent = await offering(sqlite_world, skills_model="openai:gpt-4o-mini", skills_base_url=server.url)
        assert [(await choose(agent, "A latte", None))["domain"] for _ in range(2)] == ["rides", "coffee"]
    assert "A latte" in server.asked[0].prompt


async def test_a_missing_embedding_model_is_said_with_the_remedy(sqlite_world, tmp_path, monkeypatch):
    monkeypatch.setenv("TERRET_EMBEDDING_MODEL", str(tmp_path / "absent"))
    agent = await offering(sqlite_world)
    answer = await agent.http.post(f"{path()}/skills/choose", json={"query": "A latte"})
    assert (answer.status_code, "set TERRET_EMBEDDING_MODEL" in answer.text) == (503, True)


@pytest.mark.parametrize("role", ["author", "auditor", "operator"])
async def test_only_an_agent_sees_habits(sqlite_world, role):
    agent = await offering(sqlite_world)
    assert (await agent.node.http(role).get(f"{path()}/skills")).status_code == 403
