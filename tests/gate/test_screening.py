"""Held-out text gets into the gate's record by no route."""

import json
from base64 import urlsafe_b64encode

import pytest
from sqlalchemy import select

from terret.errors import Invalid, NotFound
from terret.events.gate import ProposalAnswered
from terret_gate.application import scanner, screening
from terret_runtime.tables import events, parked
from tests.gate.support import SECRET, cases, digest, version
from tests.gate.test_proposals import submitted
from tests.support.world import eventually


def suite(count=12):
    """Inputs that are long enough to be in no file by chance."""
    return [
        case | {"input": case["input"].replace(SECRET, f"{SECRET}-grazing-by-the-river-at-dawn")}
        for case in cases(count)
    ]


CASE = suite()[3]["input"]
OTHER_CASE = suite()[5]["input"]


async def recorded(gate):
    async with gate.node.runtime.database.read() as sql:
        stored = [*await sql.scalars(select(events.c.data)), *await sql.scalars(select(parked.c.payload))]
    return b"".join(stored).decode()


async def attempts(gate):
    return (await gate.allowance())["attempts_used"]


async def test_a_proposal_with_a_case_in_any_part_is_refused_at_the_cost_of_an_attempt(gate, agent):
    await gate.apply(suite=suite())
    routes = [
        ("the file prompt.md", version(1, f"For instance: {CASE.upper()}"), {}),
        ("the name of a file", version(1) | {f"{CASE}.md": ""}, {}),
        *((f"its {field}", version(1), {field: CASE}) for field in ("summary", "ref", "commit")),
    ]
    for used, (place, files, words) in enumerate(routes, 1):
        change = await gate.submit(files, **words)
        assert (change["decision"], await attempts(gate)) == ("dropped", used)
        assert place in change["reason"]
    assert SECRET not in (await recorded(gate)).lower()
    assert not agent.asked
    assert (await gate.propose(version(1)))["evidence"]["attempt"] == len(routes) + 1


async def test_a_campaign_hears_not_accepted_and_its_next_proposal_is_judged(gate, sqlite_world):
    proposer = await sqlite_world.stand_in("proposer")
    await gate.apply(suite=suite())
    await proposer.tell(submitted("leak", version(1, CASE)), submitted("sound", version(1)))
    answers = await proposer.hear(ProposalAnswered, 2)
    assert [(answer.accepted, answer.fault) for answer in answers] == [(False, False), (True, False)]
    assert SECRET not in await recorded(gate)


async def test_a_closed_gate_answers_the_same_whatever_a_proposal_holds(gate):
    await gate.apply(suite=suite(), attempts=1)
    await gate.propose(version(0.1))
    leak, sound = [await gate.submit(version(1, text), summary=text) for text in (CASE, "Be brief.")]
    assert leak | {"id": "", "at": ""} == sound | {"id": "", "at": ""}
    await gate.propose(version(0.1), summary=CASE)
    assert SECRET not in await recorded(gate)


async def test_a_case_that_only_a_rebase_assembles_is_refused(gate):
    opening, ending = CASE.split("-river-")
    await gate.apply(suite=suite(), files=version(0.25, "one\n\n\n\n\n\n\n\ntwo\n"))
    parent = (await gate.get())["best"]
    await gate.propose(version(0.5, f"{opening} river\n\n\n\n\n\n\n\ntwo\n"))
    change = await gate.propose(version(0.25, f"one\n\n\n\n\n\n\n\n{ending}\n"), parent=parent)
    assert (change["decision"], change["rebased"], await attempts(gate)) == ("dropped", False, 1)
    assert "holds a held-out case" in change["reason"]


@pytest.mark.parametrize("place", ["the harness", "the runner's code", "editable", "runner"])
async def test_a_first_registration_with_a_case_is_refused(gate, agent, place):
    config = {"url": agent.url, "scorer": "runner"}
    code = {"shots.json": {"data": urlsafe_b64encode(json.dumps([CASE]).encode()).decode()}}
    parts = {
        "the harness": {"files": version(1, CASE)},
        "the runner's code": {"runner": {"config": config, "code": code}},
        "editable": {"editable": [{"file": "settings.toml", "key": "skill", "choices": [CASE, "other"]}]},
        "runner": {"runner": {"config": {"command": ["echo", CASE]}}},
    }
    with pytest.raises(Invalid, match=f"{place}.* holds a held-out case") as refusal:
        await gate.apply(suite=[case | {"expected": "ok"} for case in suite()], parts=parts[place])
    assert SECRET not in str(refusal.value)
    with pytest.raises(NotFound):
        await gate.get()


async def test_a_new_suite_is_looked_for_in_live_and_best_and_guarded_while_it_waits(gate):
    await gate.apply(suite=suite(), files=version(note=suite(16)[0]["input"]))
    with pytest.raises(Invalid, match=r"prompt\.md in the live version"):
        await gate.apply(suite=suite(16))
    await gate.propose(version(0.5, suite(20)[0]["input"]))
    with pytest.raises(Invalid, match=r"prompt\.md in the best version"):
        await gate.apply(suite=suite(20))
    assert (await gate.apply(suite=suite(24)))["state"] == "pending"
    assert "held-out" in (await gate.submit(version(1, suite(24)[0]["input"])))["reason"]


async def test_reasons_and_emergencies_are_refused_but_nothing_blocks_a_stop(gate):
    await gate.apply(suite=suite())
    await gate.release(version(0.5))
    change = await gate.propose(version(1))
    for path, body in [
        ("/emergencies", {"files": version(1, CASE), "reason": "Urgent."}),
        ("/emergencies", {"files": version(0.9), "reason": CASE}),
        (f"/changes/{change['id']}/approve", {"reason": CASE}),
        ("/renew", {"reason": CASE}),
    ]:
        with pytest.raises(Invalid, match="holds a held-out case"):
            await gate.post(path, **body)
    declined = await gate.post(f"/changes/{change['id']}/decline", reason=CASE)
    assert screening.WITHHELD in declined["ending"]
    assert (await gate.post("/freeze", reason=CASE))["frozen"]
    assert (await gate.post("/rollback", reason=CASE))["live"] == digest()
    assert SECRET not in await recorded(gate)


async def test_the_reason_of_an_inspection_is_refused_and_that_of_a_discard_withheld(gate):
    await gate.apply(suite=suite())
    change = await gate.propose(version(0.5))
    with pytest.raises(Invalid, match="the reason holds a held-out case"):
        await gate.post(f"/changes/{change['id']}/inspections", "inspector", reason=f"Why did {CASE} break?")

    proposer = await gate.world.stand_in("proposer")
    await proposer.tell(submitted(change["id"], version(1)))
    operator = gate.node.http("operator")

    async def parked_messages():
        return (await operator.get("/v1/parked")).json()

    [message] = await eventually(parked_messages)
    assert (await operator.post(f"/v1/parked/{message['id']}/discard", json={"reason": CASE})).is_success
    assert screening.WITHHELD in await recorded(gate)
    assert SECRET not in await recorded(gate)


async def test_a_case_that_leaked_earlier_blocks_nothing_and_excuses_no_other(gate, monkeypatch):
    with monkeypatch.context() as unguarded:
        unguarded.setattr(scanner.Scanner, "file_among", lambda *_: None)
        await gate.apply(suite=suite(), files=version(0.25, f"{CASE}. Be kind."))
    assert (await gate.apply(suite=suite()))["state"] == "unchanged"
    assert (await gate.release(version(0.5, f"{CASE}. Be brief.")))["state"] == "released"
    assert "held-out" in (await gate.submit(version(1, f"{CASE}. {OTHER_CASE}.")))["reason"]
    await gate.post("/rollback", reason="It leaks.")
    assert OTHER_CASE not in await recorded(gate)
