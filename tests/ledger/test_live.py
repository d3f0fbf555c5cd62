from terret.events import gate
from terret.model import now
from terret_ledger import tables
from tests.ledger.story import (
    approved,
    digest,
    event,
    files,
    judged,
    proposed,
    registered,
    released,
    rolled_back,
    shipped,
)


async def test_a_version_is_served_from_its_release_until_its_rollback(stage):
    assert await stage.ledger.schema_drift(tables.metadata) == []
    assert (await stage.http.get("/v1/agents/support/live")).status_code == 404
    before = now()
    await stage.tell(registered(), proposed(1), judged(1), approved("p1"))
    assert (await stage.live())["files"] == files(0)
    await stage.tell(released(1))
    assert (await stage.live())["files"] == files(1)
    during = now()
    await stage.tell(rolled_back(0, 1))
    await stage.restart()
    assert (await stage.live())["digest"] == digest(0)
    assert (await stage.live(at=during.isoformat()))["files"] == files(1)
    assert (
        await stage.http.get("/v1/agents/support/live", params={"at": before.isoformat()})
    ).status_code == 404
    assert (await stage.verify()).ok
    assert (await stage.get("/exceptions"))["exceptions"] == []


async def test_a_poll_gets_a_body_only_when_the_version_or_the_canary_changed(sqlite_stage):
    stage, etag = sqlite_stage, ""

    async def poll():
        nonlocal etag
        response = await stage.ledger.http("agent").get(
            "/v1/agents/support/live", headers={"If-None-Match": etag}
        )
        etag = response.headers["ETag"]
        return response.json() if response.status_code == 200 else response.status_code

    await stage.tell(registered())
    assert "canary" not in await poll()
    await stage.tell(*shipped(1)[:3])
    assert await poll() == 304
    await stage.tell(released(1, kind=gate.CanaryStarted, share=0.1, salt="s"))
    served = await poll()
    assert served["digest"] == digest(0)
    assert served["canary"] == {"digest": digest(1), "files": files(1), "share": 0.1, "salt": "s"}
    ended = event(gate.CanaryEnded, change="p1", digest=digest(1), promoted=True, reason="Fine.", voided=[])
    await stage.tell(ended, released(1))
    served = await poll()
    assert (served["digest"], served.get("canary")) == (digest(1), None)


async def test_a_release_that_fails_its_checks_is_recorded_but_not_served(sqlite_stage):
    await sqlite_stage.tell(registered(), proposed(1), judged(1), released(1))
    assert (await sqlite_stage.live())["digest"] == digest(0)
    [breach] = (await sqlite_stage.get("/exceptions"))["exceptions"]
    assert (breach["entry"], breach["change"]) == (3, "p1")


async def test_a_rollback_to_an_erased_version_is_served(sqlite_stage):
    await sqlite_stage.tell(registered(), *shipped(1))
    assert (await sqlite_stage.erase(0)).status_code == 200
    await sqlite_stage.tell(rolled_back(0, 1))
    assert (await sqlite_stage.live())["files"] == files(0)
