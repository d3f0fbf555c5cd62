from terret.events import gate
from terret.model import now
from terret_ledger.chain import store
from terret_runtime.principals import Token, hash_token
from tests.ledger.story import (
    ANN,
    CONTROLS,
    CY,
    approved,
    digest,
    dropped,
    event,
    files,
    judged,
    link,
    preferences,
    proposed,
    registered,
    released,
    rolled_back,
    shipped,
)


async def every(stage, kind, key, **filters):
    found, after = [], -1
    while after is not None:
        page = await stage.get(f"/{kind}", after=after, limit=3, **filters)
        found, after = found + [one[key] for one in page[kind]], page["next"]
    return found


async def test_entries_are_filtered_and_paged(stage, monkeypatch):
    await stage.tell(registered())
    await stage.tell(*preferences(10))
    middle = now().isoformat()
    await stage.tell(*shipped(1), registered(agent="other"))

    async def indexes(**filters):
        return await every(stage, "entries", "index", **filters)

    for page_bytes in (store.PAGE_BYTES, 100):
        monkeypatch.setattr(store, "PAGE_BYTES", page_bytes)
        assert await indexes() == [0, 11, 12, 13, 14, 15]
        assert await indexes(preferences=True) == list(range(16))
    assert await indexes(type="preference") == list(range(1, 11))
    assert await indexes(preferences=True, since=middle, agent="support") == [11, 12, 13, 14]
    assert await indexes(preferences=True, until=middle) == list(range(11))
    assert await indexes(until=middle) == [0]
    assert await indexes(agent="other") == [15]
    assert await indexes(actor="bob") == [13]
    assert await indexes(proposal="p1") == [11, 12, 13, 14]
    assert await indexes(type=gate.VersionReleased.type, since="2020-01-01") == [14]
    assert "version.released" in (await stage.http.get("/v1/entries?type=relesed")).json()["detail"]


async def test_a_change_is_traced_from_proposal_to_release(sqlite_stage):
    await sqlite_stage.tell(registered(), proposed(1), judged(1))
    await sqlite_stage.tell(proposed(2), judged(2), approved("p2"), released(2, 0))
    change = await sqlite_stage.get("/changes/p1")
    assert (change["authors"][0]["name"], change["ref"], change["claimed_gain"]) == ("ann", "TICKET-1", 0.3)
    assert (change["measured"]["gain"], change["measured"]["suite"]) == (0.1, CONTROLS.suite)
    assert (change["state"], change["released_with"]) == ("released", "p2")
    assert [approval["actor"]["name"] for approval in change["approvals"]] == ["bob"]
    assert "-Be helpful, edition 0.\n+Be helpful, edition 1.\n" in change["diff"]
    assert [entry["index"] for entry in change["history"]] == [1, 2, 5, 6]
    assert "+Be helpful, edition 2." in (await sqlite_stage.get("/changes/p2"))["diff"]


async def test_dropped_proposals_are_listed_among_the_other_changes(sqlite_stage):
    stage = sqlite_stage
    for events in ([registered()], [dropped("d1"), dropped("d2")], shipped(1), [dropped("d3")]):
        last = now().isoformat()
        await stage.tell(*events)
    assert await every(stage, "changes", "id") == ["entry-0", "d1", "d2", "p1", "d3"]
    assert await every(stage, "changes", "id", state="dropped", until=last) == ["d1", "d2"]
    assert await every(stage, "changes", "id", agent="other") == []
    assert await every(stage, "entries", "index", actor="cy", proposal="d2") == [2]
    assert (await stage.get("/changes/d2"))["diff"] == "+x"
    assert "It pastes a case." in await stage.text("/report", format="csv", since=last)
    await stage.erase(2)
    erased = await stage.get("/changes/d2")
    assert (erased["flags"], erased["reason"], erased["diff"]) == (["erased"], "[erased]", None)


async def test_changes_that_need_a_second_look(sqlite_stage):
    stage, lax = sqlite_stage, CONTROLS.model_copy(update={"approvals": 0})
    await stage.tell(registered(), *shipped(1), rolled_back(0, 1))
    middle = now().isoformat()
    await stage.tell(
        event(gate.EmergencyRequested, change="e", actor=ANN, reason="Outage.", files=files(2), **link(2, 0)),
        approved("e"),
        released(2, 0, change="e", proposals=[], emergency=True),
        event(gate.ControlsProposed, change="c", actor=CY, controls=lax),
        approved("c"),
        event(gate.ControlsChanged, change="c", controls=lax),
        *(step for number in (3, 4) for step in (proposed(number), judged(number), released(number))),
    )
    assert await every(stage, "changes", "id") == ["entry-0", "p1", "entry-5", "e", "c", "p3", "p4"]
    assert await every(stage, "changes", "id", since=middle) == ["e", "c", "p3", "p4"]
    assert await every(stage, "changes", "id", state="applied") == ["entry-5"]
    for flag, wanted in {"rolled_back": ["p1"], "emergency": ["e"], "unreviewed": ["p3", "p4"]}.items():
        assert await every(stage, "changes", "id", flag=flag) == wanted
    found = await stage.get("/agents/support/unreviewed")
    assert (found["old"], [one["id"] for one in found["changes"]]) == (digest(2), ["p3", "p4"])
    assert "-Be helpful, edition 2.\n+Be helpful, edition 4.\n" in found["diff"]
    assert (await stage.get("/agents/support/diff", old=digest(2)[:8], new=digest(4)))["diff"] == found[
        "diff"
    ]
    timeline = await stage.get("/agents/support/timeline")
    assert [one["digest"] for one in timeline] == [digest(number) for number in (0, 1, 0, 2, 3, 4)]


async def test_a_token_for_one_agent_sees_no_other(sqlite_stage):
    stage = sqlite_stage
    await stage.tell(registered(), *shipped(1), registered(agent="other"))
    roles = {"auditor", "operator"}
    await stage.restart(tokens=[Token(name="x", roles=roles, agent="other", sha256=hash_token("auditor"))])
    assert await every(stage, "entries", "index", preferences=True) == [5]
    assert "Edit 1" not in await stage.text("/report")
    for path in ("/entries?agent=support", "/export", "/entries/1/leaf", "/agents/support/live"):
        assert (await stage.http.get(f"/v1{path}")).status_code == 403
    assert (await stage.http.get("/v1/changes/p1")).status_code == 404
    assert (await stage.http.post("/v1/entries/3/erase", json={"reason": "x"})).status_code == 403
