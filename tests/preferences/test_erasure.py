"""Erasure and expiry, checked in the files themselves."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

from terret.events.preferences import PreferenceChanged
from terret_preferences import erasure
from terret_preferences.ingest.pipeline import FeedbackPipeline
from terret_preferences.ingest.stream import FeedbackStream
from tests.preferences.support import connect, event, path, publish, said, start
from tests.support.world import eventually

USER = "zoë/o'brien?x=1#%2F.."
MARKS = [b"brien", b"furlongs", b"quokka", b"wombat", b"narwhal", b"axolotl"]


def holding(folder, marks):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {(file.name, mark) for file in files for mark in marks if mark in file.read_bytes()}


async def test_no_file_holds_an_erased_user_and_their_old_events_bring_nothing_back(world, nats, tmp_path):
    agent, ledger, client = await start(world), await world.stand_in("ledger"), await connect(nats)
    unsent = said("Never use emoji.", user=USER, time=datetime.now(UTC).isoformat())
    theirs = [
        said("From now on, give distances in furlongs.", user=USER, task_id="narwhal"),
        said("Always keep quokka reports short.", task="quokka report", user=USER),
        said("Too formal.", user=USER, setting="axolotl"),
        event("outcome", user=USER, task="quokka report", score=1),
        event("message", user=USER, text="A wombat, and no role."),
        event("message", user=None, text="A wombat, and no user.", role="user"),
    ]
    await publish(client, *theirs)
    changed = await ledger.hear(PreferenceChanged, 2)
    assert (await agent.export(USER))["pseudonym"] == changed[0].pseudonym
    assert "wombat" in await eventually(lambda: parked_text(agent))
    assert world.postgres or {mark for _, mark in holding(tmp_path, MARKS)} == set(MARKS)

    await publish(client, said("Always use bullet points, quokka.", user=USER))  # still on its way
    assert (await agent.http.delete(path(USER))).status_code == 204
    assert holding(tmp_path, MARKS) == set()

    await agent.node.stop()
    agent = await start(world)
    await publish(client, *theirs, unsent, said("Never use emoji.", user="last"))
    await eventually(lambda: agent.served(user="last"))
    await agent.operator.post("/v1/projections/rebuild")
    assert not any((await agent.export(USER)).values())
    await eventually(lambda: not holding(tmp_path, MARKS))

    await agent.send(said("Never use emoji.", user=USER))
    assert await agent.served(user=USER) == {"emoji=none"}
    assert (await agent.export(USER))["pseudonym"] != changed[0].pseudonym
    await client.close()


async def parked_text(agent):
    return "".join(
        one["data"] for one in (await agent.export(USER))["feedback"] if one["reading"] == "parked"
    )


async def test_erasing_ann_touches_nobody_else(sqlite_world):
    agent = await start(sqlite_world)
    others = [("ann1", "support"), ("Ann", "support"), ("ann/preferences/x", "support"), ("ann", "other")]
    await agent.send(
        *(said("Never use emoji.", user=user, agent=at) for user, at in [("ann", "support"), *others])
    )
    await agent.http.delete(path("ann"))
    assert await agent.served() == set()
    assert [await agent.served(user=user, agent=at) for user, at in others] == [{"emoji=none"}] * 4
    await agent.http.delete(path("ann/preferences/x"))
    assert await agent.served(user="ann/preferences/x") == set()


async def test_erasures_that_come_together_share_the_clearing(sqlite_world, tmp_path, monkeypatch):
    agent, rewrite, rewrites = await start(sqlite_world), erasure._rewrite, []
    monkeypatch.setattr(erasure, "_rewrite", lambda database: rewrites.append(1) or rewrite(database))
    users = [f"u{number:02}" for number in range(30)]
    await agent.send(*(said(f"From now on, give distances in {user}furlongs.", user=user) for user in users))

    async def erase(user):
        assert (await agent.http.delete(path(user))).status_code == 204
        assert holding(tmp_path, [f"{user}furlongs".encode()]) == set()

    await asyncio.gather(*map(erase, users))
    assert len(rewrites) < 10


async def test_erasure_reaches_copies_that_sqlite_left_behind(sqlite_world, tmp_path):
    agent = await start(sqlite_world)
    await agent.send(said("From now on, give distances in furlongs. " * 2_000))

    def leave_a_copy():
        """SQLite leaves such copies by itself, but of about one moved row in a hundred."""
        with closing(sqlite3.connect(tmp_path / "preferences/preferences.db", timeout=30)) as database:
            database.executescript(
                "PRAGMA secure_delete=OFF; BEGIN IMMEDIATE;"
                "CREATE TABLE moved AS SELECT data FROM feedback; DROP TABLE moved; COMMIT"
            )

    await asyncio.to_thread(leave_a_copy)  # the service may hold the lock, and needs the loop to release it
    await agent.http.delete(path())
    assert holding(tmp_path, [b"furlongs"]) == set()


async def test_erasure_clears_the_files_of_a_stream_that_is_never_idle(
    sqlite_world, nats, tmp_path, monkeypatch
):
    client, take, strangers = await connect(nats), FeedbackPipeline.take, iter(range(2_000))

    async def take_as_more_arrives(pipeline, batch):
        await publish(client, *(said("Hi", user=f"u{number}") for number in islice(strangers, 1)))
        return await take(pipeline, batch)

    monkeypatch.setattr(FeedbackPipeline, "take", take_as_more_arrives)
    agent = await start(sqlite_world)
    await publish(client, said("From now on, give distances in furlongs."))
    assert (await agent.http.delete(path())).status_code == 204
    assert await agent.parked() == []
    await agent.node.stop()
    assert holding(tmp_path, [b"furlongs"]) == set()
    await client.close()


async def test_a_file_that_a_purge_must_keep_is_left_behind_with_filler(sqlite_world, tmp_path, monkeypatch):
    bus = (await sqlite_world.stand_in("preferences")).runtime.bus
    stream, left = FeedbackStream(bus), []

    async def drain_as_more_arrives():
        later = await bus.jetstream.publish("terret.feedback.support", bytes(100_000))
        await bus.jetstream.purge_stream("FEEDBACK", seq=later.seq)
        left.append(holding(tmp_path, [b"furlongs"]))

    monkeypatch.setattr(stream, "drain", drain_as_more_arrives)
    await bus.jetstream.publish("terret.feedback.support", b"furlongs")
    await stream.scrub()
    assert [bool(found) for found in left] == [True, False]


async def test_raw_feedback_expires_and_what_was_learned_stays(world):
    agent = await start(world, retention_days=0.3 / 86_400)
    statement = said("Always keep emails short.")
    await agent.http.post("/v1/feedback", json=[statement, event("rating", score=7)])

    async def has_expired():
        return (await agent.export())["feedback"] == []

    await eventually(has_expired)
    assert await agent.parked() == []
    assert (await agent.send(statement))["taken"] == 0
    await agent.operator.post("/v1/projections/rebuild")
    [kept] = await agent.preferences()
    assert (kept["value"], kept["evidence"][0]["data"]) == ("shorter", None)
