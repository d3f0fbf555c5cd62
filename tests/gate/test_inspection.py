"""Reading the runs of fixed and broken cases."""

import pytest

from terret.errors import Forbidden, Invalid, NotFound
from terret.events.gate import RunsInspected
from terret_cli.credentials import Credentials
from terret_runtime.principals import Token, hash_token
from tests.gate.support import SECRET, GateClient, version
from tests.support.world import TOKENS

READERS = [
    Token(name="bot", roles={"inspector"}, machine=True, sha256=hash_token("bot")),
    Token(name="ann", roles={"inspector"}, sha256=hash_token("ann reading")),
]


@pytest.fixture
async def gate(agent, sqlite_world):
    gate = await GateClient(sqlite_world, agent).start(tokens=[*TOKENS, *READERS])
    await gate.apply()
    return gate


async def inspect(gate, change, token="inspector", reason="To see why.", **body):
    return await gate.post(f"/changes/{change['id']}/inspections", token, reason=reason, **body)


async def test_an_inspector_reads_both_versions_runs_a_page_at_a_time_and_each_is_recorded(gate):
    ledger = await gate.world.stand_in("ledger")
    change = await gate.propose(version(0.5, stale=True))
    evidence = change["evidence"]
    assert (evidence["fixed"], evidence["broken"]) == (2, 1)
    assert [evidence[arm]["score"] for arm in ("baseline", "candidate")] == pytest.approx([3 / 12, 4 / 12])

    first = await inspect(gate, change, limit=2)
    second = await inspect(gate, change, offset=first["next"])
    assert (first["fixed"], first["broken"], second["next"]) == (2, 1, None)
    cases = first["cases"] + second["cases"]
    assert [(case["id"], case["outcome"]) for case in cases] == [
        ("0", "broken"),
        ("3", "fixed"),
        ("5", "fixed"),
    ]
    assert cases[0]["input"] == f"{SECRET} 0 of 12"
    assert cases[0]["baseline"]["answers"] == [{"output": SECRET, "score": 1, "error": None}]
    assert cases[0]["candidate"]["answers"] == [{"output": SECRET, "score": 0, "error": None}]

    readings = await ledger.hear(RunsInspected, 2)
    told = {"agent": "support", "change": change["id"], "reason": "To see why."}
    assert [reading.model_dump(exclude={"at", "actor"}) for reading in readings] == [
        told | {"cases": 2},
        told | {"cases": 1},
    ]
    assert readings[0].actor.name == "inspector"


async def test_runs_that_a_verdict_reused_are_shown_too(gate):
    await gate.propose(version(0.5))
    change = await gate.propose(version(0.67))
    assert change["evidence"]["reused"]
    found = await inspect(gate, change, only="fixed")
    assert [(case["baseline"]["score"], case["candidate"]["score"]) for case in found["cases"]] == [
        (0, 1)
    ] * 2
    assert (await inspect(gate, change, only="broken"))["cases"] == []


async def test_it_takes_the_role_a_person_a_reason_and_a_verdict(gate):
    change = await gate.propose(version(0.5))
    for token in ("reviewer", "auditor", "operator", "author", "bot"):
        with pytest.raises(Forbidden):
            await inspect(gate, change, token)
    with pytest.raises(Invalid, match="reason"):
        await inspect(gate, change, reason=" ")
    with pytest.raises(NotFound, match="Nothing has been run"):
        await inspect(gate, await gate.propose(version(0.5)))
    assert await gate.node.runtime.log.read("inspections/support") == []


async def test_reviewers_are_told_of_an_author_who_had_read_cases(gate):
    before = await gate.propose(version(0.5), "ann")
    await inspect(gate, before, "ann reading")
    assert (await gate.decided(before))["cautions"] == []
    assert (await gate.propose(version(0.6), "bob"))["cautions"] == []
    after = await gate.propose(version(0.75), "ann")
    built = await gate.propose(version(1), "bob")
    [caution] = built["cautions"]
    assert (caution["kind"], caution["change"], caution["earlier"]) == (
        "inspection",
        after["id"],
        [before["id"]],
    )
    assert "Cases read: 3." in caution["text"]
    assert (await gate.get(f"/changes/{built['id']}", "author"))["cautions"] == []


def test_credentials_from_before_the_role_gain_its_token_and_keep_the_rest():
    before = Credentials().complete(["support"])
    del before.tokens["inspector"]
    after = before.complete([])
    assert before.tokens.items() < after.tokens.items()
    assert [token.name for token in after.holders() if "inspector" in token.roles] == ["inspector"]
