"""What is recorded of a message: its whole payload, and the discard of one that was parked."""

import asyncio
import json

from terret.events import base, gate
from terret.events.operations import DISCARDED_BY, NO_AGENT
from terret_ledger.chain import view
from terret_ledger.projections import GovernanceProjection
from terret_runtime.messaging.envelope import encode_event, split_payload
from terret_runtime.messaging.topology import Feed
from tests.ledger.story import BOB, CY, approved, digest, dropped, event, registered, released, shipped
from tests.support.world import eventually


async def publish(stage, sequence, type, body):
    """Send a body as it stands on the gate's feed, as another version of the gate would."""
    payload = encode_event(Feed("gate", "ledger"), sequence, type, json.dumps(body).encode(), None)
    [(headers, piece)] = split_payload(sequence, payload)
    await stage.owners["gate"].runtime.bus.nats.publish(base.subject_of(type), piece, headers=headers)

    async def is_received():
        return (await stage.get("/feeds"))["received"]["gate"] == sequence

    await eventually(is_received)


async def test_a_newer_gates_fields_are_recorded_and_none_outlives_an_erasure(sqlite_stage):
    await sqlite_stage.tell(registered(), *shipped(1)[:2])
    body = approved("p1").model_dump(mode="json") | {"ticket": {"id": 7}}
    body["actor"]["email"] = "bob@example.com"
    await publish(sqlite_stage, 4, gate.ChangeApproved.type, body)
    await publish(sqlite_stage, 5, gate.VersionReleased.type, released(1).model_dump(mode="json"))
    assert (await sqlite_stage.get("/entries"))["entries"][3]["body"] == body
    assert (await sqlite_stage.live())["digest"] == digest(1)

    assert (await sqlite_stage.erase(3)).status_code == 200
    assert "bob@example.com" not in await sqlite_stage.text("/export")
    assert (await sqlite_stage.get("/exceptions"))["exceptions"] == []


async def test_an_older_version_is_recorded_as_sent_and_upgraded_on_reading(sqlite_stage, monkeypatch):
    old_type = f"{gate.ChangeApproved.subject}.v0"
    monkeypatch.setitem(base._UPGRADES, old_type, lambda old: old | {"change": old["approves"]})
    await sqlite_stage.tell(registered(), *shipped(1)[:2])
    body = approved("p1").model_dump(mode="json")
    body["approves"] = body.pop("change")
    await publish(sqlite_stage, 4, old_type, body)
    await publish(sqlite_stage, 5, gate.VersionReleased.type, released(1).model_dump(mode="json"))
    entry = (await sqlite_stage.get("/entries"))["entries"][3]
    assert (entry["type"], entry["body"]) == (old_type, body)
    assert (await sqlite_stage.live())["digest"] == digest(1)

    assert (await sqlite_stage.erase(3)).status_code == 200
    assert (await sqlite_stage.get("/exceptions"))["exceptions"] == []


async def test_every_services_discard_is_recorded_and_so_is_the_ledgers_own(stage):
    await stage.tell(registered())
    for kind in DISCARDED_BY.values():
        await stage.tell(event(kind, agent=NO_AGENT, actor=BOB, reason="Noise.", source="x", sequence=None))
    assert (await stage.get("/exceptions"))["exceptions"] == []

    await publish(stage, 3, gate.FreezeSet.type, {"agent": "support"})
    freeze = event(gate.FreezeSet, actor=CY, reason="Sale week.", frozen=True)
    await publish(stage, 4, freeze.type, freeze.model_dump(mode="json"))
    operator = stage.ledger.http("operator")
    damaged, _ = (await operator.get("/v1/parked")).json()
    left = await operator.post(f"/v1/parked/{damaged['id']}/discard", json={"reason": "Unreadable."})
    assert left.json() == []

    discards = (await stage.get("/entries", type="discarded"))["entries"]
    assert [entry["source"] for entry in discards] == [*DISCARDED_BY, "ledger"]
    [own] = (await stage.get("/entries", actor="operator", agent="support"))["entries"]
    assert own["body"].items() >= {"source": "gate", "sequence": 3, "reason": "Unreadable."}.items()
    [loss] = (await stage.get("/exceptions"))["exceptions"]
    assert loss["what"] == "Events 3 to 3 from the gate are parked or lost."
    assert "Message discarded" in await stage.text("/report")
    assert (await stage.verify()).ok


async def test_a_cold_start_gives_the_event_loop_a_turn_after_each_page(sqlite_stage, monkeypatch):
    await sqlite_stage.tell(registered())
    await sqlite_stage.tell(*(dropped(f"d{number}") for number in range(49)))
    await sqlite_stage.get("/entries")
    monkeypatch.setattr(view, "FOLD_ROWS", 20)
    steps = []
    add = GovernanceProjection.add

    def noting_add(projection, entries):
        steps.append(len(entries))
        asyncio.get_running_loop().call_soon(steps.append, "turn")
        add(projection, entries)

    monkeypatch.setattr(GovernanceProjection, "add", noting_add)
    await view.Chain(sqlite_stage.ledger.runtime).refresh()
    assert steps[:5] == [20, "turn", 20, "turn", 10]
