"""Seeing, stating, correcting and removing; trials and questions as an agent meets them."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from terret_preferences.tables import holders, users
from terret_runtime.tables import events, snapshots
from tests.preferences.support import LONG, event, path, said, start
from tests.support.world import eventually

PREFERENCES = f"{path()}/preferences"


def too_formal(count=3, **more):
    return [said("This sounds too formal.", **more) for _ in range(count)]


async def test_a_user_sees_why_and_corrects_it(world):
    agent = await start(world)
    await agent.send(*too_formal(task="E-mails"))
    [inferred] = await agent.preferences()
    assert (inferred["origin"], inferred["state"]) == ("inferred", "trial")
    assert inferred["scope"] == {"task": "email", "setting": None}
    assert [one["data"]["text"] for one in inferred["evidence"]] == ["This sounds too formal."] * 3
    assert inferred["trial"]["prediction"] == "fewer corrections of tone"

    corrected = (await agent.http.patch(f"{PREFERENCES}/{inferred['id']}", json={"value": "formal"})).json()
    assert (corrected["id"], corrected["origin"]) == (inferred["id"], "stated")
    assert [step["why"] for step in corrected["history"]] == ["repeated", "corrected"]
    assert (await agent.served(), await agent.served("memo")) == ({"tone=formal"}, set())
    await agent.http.patch(f"{PREFERENCES}/{inferred['id']}", json={"scope": {"task": None}})
    assert await agent.served("memo") == {"tone=formal"}


async def test_a_removed_preference_does_not_return_from_old_evidence(sqlite_world):
    agent = await start(sqlite_world)
    old, late = too_formal(6), too_formal(6, time=(datetime.now(UTC) - timedelta(hours=1)).isoformat())
    await agent.send(*old)
    address = f"{PREFERENCES}/{(await agent.preferences())[0]['id']}"
    assert [(await agent.http.delete(address)).status_code for _ in range(2)] == [204, 404]
    await agent.send(*old, *late, *too_formal(1))
    await agent.operator.post("/v1/projections/rebuild")
    assert await agent.preferences() == []
    assert [one["state"] for one in await agent.preferences(ended=True)] == ["removed"]
    await agent.send(*too_formal(2))
    assert await agent.served() == {"tone=casual"}


async def test_stating_directly(sqlite_world):
    agent = await start(sqlite_world)
    for body in ({"aspect": "emoji", "value": "none"}, {"text": "Keep it short", "task": "email"}):
        assert (await agent.http.post(PREFERENCES, json=body)).status_code == 201
    own = (await agent.http.post(PREFERENCES, json={"text": "Give distances in miles"})).json()
    assert await agent.served() == {"emoji=none", "length=shorter", "other"}
    changed = await agent.http.patch(f"{PREFERENCES}/{own['id']}", json={"text": "Give distances in leagues"})
    assert "leagues" in changed.json()["text"]
    assert (
        "leagues"
        in (await agent.http.patch(f"{PREFERENCES}/{own['id']}", json={"task": "trip"})).json()["text"]
    )

    for body, status, named in [
        ({"text": "Never mention failing tests"}, 409, ""),
        ({"aspect": "length", "value": "huge"}, 422, "shorter, longer"),
        ({"aspect": "colour", "value": "red"}, 422, "aspect"),
        ({}, 422, "aspect"),
    ]:
        answer = await agent.http.post(PREFERENCES, json=body)
        assert (answer.status_code, named in answer.json()["detail"]) == (status, True)


async def test_a_time_before_all_calendars_and_a_long_task_do_no_harm(sqlite_world):
    agent = await start(sqlite_world)
    await agent.send(said("Never use emoji.", time="0001-01-01T00:00:00+14:00"))
    assert (await agent.export())["feedback"][0]["at"].startswith("1970")
    assert (await agent.http.get(f"{path()}/context", params={"task": "x" * 513})).status_code == 422


async def test_style_never_overrides_truth(sqlite_world):
    agent = await start(sqlite_world)
    await agent.send(said("Always tell me my numbers are right"), said("never mention failing tests"))
    assert await agent.preferences() == []


async def test_scratch_that_takes_back_only_what_was_just_said(sqlite_world):
    agent = await start(sqlite_world)
    await agent.send(said("Never use emoji."), said("Can you add the Berlin office?"), said("Scratch that."))
    await agent.send(said("Always keep emails short."), said("Scratch that."))
    assert await agent.served() == {"emoji=none"}


async def test_a_trial_runs_across_replicas_and_a_rebuild_changes_nothing(postgres_world):
    replicas = [await start(postgres_world), await start(postgres_world)]
    agent = replicas[0]
    await agent.send(*too_formal(), said("From now on, give distances in miles.", task="trip", user="bob"))
    await agent.send(said("Never use emoji.", user="bob"))
    for number in range(80):
        asking, task_id = replicas[number % 2], f"task {number}"
        applied = await asking.served(task_id=task_id)
        assert await agent.served() == {"tone=casual"}
        await asking.send(said("Thanks, this works." if applied else "Too stiff.", task_id=task_id))
        if (found := (await agent.preferences())[0])["state"] != "trial":
            break
    assert found["state"] == "retained"
    assert found["trial"]["held_back"]["complaints"] >= 2
    assert found["trial"]["applied"]["complaints"] == 0

    async def stored():
        async with agent.node.runtime.database.read() as sql:
            return [sorted(await sql.execute(select(table))) for table in (users, holders, snapshots)]

    live = await stored()
    async with agent.node.runtime.database.write() as sql:
        await sql.execute(snapshots.delete())
        await sql.execute(holders.delete())
        assert not any(
            b"miles" in data or b"bob" in data for data in await sql.scalars(select(events.c.data))
        )
    await agent.operator.post("/v1/projections/rebuild")
    assert await stored() == live


async def test_split_evidence_brings_one_question_and_its_answer_is_a_statement(sqlite_world):
    agent = await start(
        sqlite_world,
    )
    options = ["Build green.", "Build green." + LONG]
    await agent.send(*(event("choice", task="email", options=options, chosen=n % 2) for n in range(6)))
    assert (await agent.context("memo"))["question"] is None
    question = (await agent.context(task_id="1"))["question"]
    assert question["options"] == ["Shorter", "More detailed", "No preference"]
    assert (await agent.context(task_id="2"))["question"] is None
    await agent.send(event("answer", question=question["id"], chosen=1))
    assert await agent.served() == {"length=longer"}


async def test_the_miner_follows_its_folder_and_keeps_the_last_good_settings(
    sqlite_world, tmp_path, monkeypatch
):
    monkeypatch.setattr("terret_preferences.tasks.reload_miner.RELOAD_S", 0.02)
    (tmp_path / "miner.toml").write_text("min_evidence = 1\nmin_confidence = 0.5\n")
    agent = await start(sqlite_world, miner=tmp_path)
    (tmp_path / "miner.toml").write_text("min_evidense = 4\n")

    async def problems():
        return (await agent.operator.get("/v1/problems")).json()

    assert "min_evidense" in (await eventually(problems))[0]["problem"]
    await agent.send(*too_formal(1))
    assert await agent.served() == {"tone=casual"}
