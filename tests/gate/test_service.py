"""The gate beside the real ledger, which checks the grounds of every release by itself."""

import base64
import hmac
import json
import random
import re
from contextlib import suppress

import pytest
from pydantic import ValidationError

from terret.errors import Invalid, Refused
from terret_gate import tables
from terret_gate.settings import GateSettings
from terret_ledger.service import SERVICE as LEDGER
from terret_trials.queue import tables as schema
from tests.gate.support import SECRET, GateClient, SimulatedAgent, cases, version
from tests.support.world import eventually

KEY = b"k" * 24


async def act_at_random(gate, dice, step):
    status, person = await gate.get(), dice.choice(["ann", "bob", "cy"])
    files = version(dice.choice([0.25, 0.5, 0.75, 1]), f"Edit {step}.")
    changes = [*status["awaiting"], *([{"id": status["canary"]["change"]}] if status["canary"] else [])]
    versions = [one["digest"] for one in (await gate.get("/changes"))["changes"] if one["digest"]]
    policy = {"approvals": dice.choice([0, 1, 1, 2]), "canary": {"share": dice.choice([0, 0, 0.1])}}
    actions = [
        *[lambda: gate.propose(files, person, claim="no-worse")] * 5,
        *[lambda: gate.approve(dice.choice(changes), person)] * 8 * bool(changes),
        *[lambda: gate.decline(dice.choice(changes), person)] * bool(changes),
        lambda: gate.submit(files, person),
        lambda: gate.post("/rollback"),
        lambda: gate.post("/rollback", to=dice.choice([*versions, status["live"]])),
        lambda: gate.post("/rechecks"),
        lambda: gate.post("/renew"),
        lambda: gate.post("/emergencies", person, files=files, reason="Fire."),
        lambda: gate.apply(suite=cases(dice.choice([4, 5])), **policy),
        *[lambda: gate.post("/unfreeze")] * 4 * status["frozen"],
        lambda: gate.post("/freeze"),
    ]
    with suppress(Refused, Invalid):
        await dice.choice(actions)()
    for change in (await gate.get())["queued"]:
        await gate.decided({"id": change})


async def test_whatever_people_do_the_ledger_finds_the_grounds_and_serves_what_the_gate_released(
    agent, world
):
    gate = await GateClient(world, agent).start()
    auditor = (await world.start(LEDGER)).http("auditor")
    assert await gate.node.schema_drift(tables.metadata, schema.metadata) == []
    await gate.apply(suite=cases(4))

    async def settled():
        ours, theirs = [
            (await client.get("/v1/feeds")).json() for client in (gate.node.http("auditor"), auditor)
        ]
        assert theirs["parked"] == 0
        return ours["logged"]["ledger"] == theirs["received"]["gate"]

    dice = random.Random(1 + bool(world.postgres))
    for step in range(12 if world.postgres else 40):
        await act_at_random(gate, dice, step)
        await eventually(settled)
        status, served = await gate.get(), (await auditor.get("/v1/agents/support/live")).json()
        assert served["digest"] == status["live"]
        assert (served.get("canary") or {}).get("digest") == (status["canary"] or {}).get("digest")
    assert (await auditor.get("/v1/exceptions")).json()["exceptions"] == []
    assert SECRET not in (await auditor.get("/v1/entries", params={"limit": 1_000})).text

    before = await gate.get("/changes", limit=1_000), await gate.get(), await gate.get("/retired")
    assert (await gate.node.http("operator").post("/v1/projections/rebuild")).is_success
    await gate.restart()
    assert (await gate.get("/changes", limit=1_000), await gate.get(), await gate.get("/retired")) == before

    async def cosigned():
        return "— terret/gate " in (await auditor.get("/v1/checkpoint")).text

    await eventually(cosigned)


class Receiver(SimulatedAgent):
    """Fails once, and then takes what is signed."""

    async def respond(self, head, body):
        headers = dict(re.findall(r"([\w-]+): (.*)\r", head))
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        self.asked.append(
            (headers["webhook-id"], headers["webhook-signature"] == signature, json.loads(body))
        )
        return (503 if len(self.asked) == 1 else 200), b""


async def test_a_signed_webhook_tells_of_reviews_and_rollbacks(agent, sqlite_world):
    receiver = await Receiver().start()
    hook = {"webhook_url": receiver.url, "webhook_secret": "whsec_" + base64.b64encode(KEY).decode()}
    gate = await GateClient(sqlite_world, agent).start(**hook)
    await gate.apply()
    await gate.propose(version(0.1))
    change = await gate.release(version(0.5))
    await gate.post("/rollback", reason="Complaints.")
    await eventually(lambda: len(receiver.asked) == 3)
    receiver.stop()
    ids, signed, (_, review, rollback) = zip(*receiver.asked, strict=True)
    assert all(signed)
    assert ids[0] == ids[1] != ids[2]
    assert (review["type"], review["data"]["change"]) == ("change.awaits_review", change["id"])
    assert (rollback["type"], rollback["data"]["digest"]) == ("version.rolled_back", change["digest"])

    with pytest.raises(ValidationError, match="needs a secret"):
        await sqlite_world.settings("gate", GateSettings, webhook_url=receiver.url)
