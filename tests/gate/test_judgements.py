import asyncio
from collections import Counter

import pytest
from sqlalchemy import text

from terret.errors import Refused
from terret.events.gate import ProposalAnswered
from terret_gate import Policy
from terret_gate.statistics import Question, Result, examine
from tests.gate.support import SECRET, GateClient, cases, digest, version
from tests.gate.test_proposals import submitted
from tests.support.servers import Nats
from tests.support.world import World, eventually

QUICK = {"min_gain": 0.3, "attempts": 3}
"""A policy under which a noisy verdict takes a hundred runs or so."""


def hold_after(agent, count):
    """Later runs hang until the returned event is set."""
    go = asyncio.Event()

    async def twist(request, settings, answer):
        if len(agent.asked) > count:
            await go.wait()
        return answer

    agent.twist = twist
    return go


async def recomputes(gate, change):
    return (await gate.get(f"/changes/{change['id']}/recomputed"))["same"]


async def test_the_same_question_pools_its_evidence_and_takes_no_new_attempt(gate, agent):
    agent.noisy = True
    await gate.apply(**QUICK, max_runs=50)
    verdicts = [await gate.propose(version(0.6))]
    assert (verdicts[0]["decision"], len(agent.asked)) == ("inconclusive", 50)
    while verdicts[-1]["decision"] == "inconclusive":
        assert (await gate.allowance())["attempts_used"] == 1
        verdicts.append(await gate.propose(version(0.6)))
    evidence = verdicts[-1]["evidence"]
    assert (evidence["decision"], evidence["pooled"], evidence["attempt"]) == ("accepted", True, 1)
    assert evidence["runs"] == len(agent.asked) == len(set(agent.asked))
    assert all([await recomputes(gate, verdict) for verdict in verdicts])


async def test_a_judgement_survives_a_restart_and_pays_for_no_finished_run_twice(agent, world):
    agent.noisy, go = True, hold_after(agent, 12)
    gate = await GateClient(world, agent).start()
    await gate.apply(**QUICK, files=version(cost=0.5))
    change = await gate.submit(version(0.7, cost=0.5))

    async def reported():
        return (
            len(agent.asked) > 12
            and (course := await gate.get(f"/changes/{change['id']}/course"))["runs"]
            and course
        )

    course = await eventually(reported)
    assert course["finding"]["path"]
    finished = agent.asked[: course["runs"]]
    await gate.restart()
    go.set()
    change = await gate.decided(change)
    assert change["decision"] == "accepted"
    assert {Counter(agent.asked)[run] for run in finished} == {1}
    assert 0 <= (await gate.allowance())["spent_usd"] - 0.5 * len(agent.asked) <= 0.5 * 8
    assert await recomputes(gate, change)


async def test_the_verdict_is_the_same_whatever_the_number_of_workers(agent, tmp_path):
    agent.noisy, found = True, []
    for workers in (1, 4):
        async with Nats(tmp_path / f"nats{workers}") as nats, World(tmp_path / str(workers), nats) as world:
            gate = await GateClient(world, agent).start(workers)
            await gate.apply(**QUICK)
            verdicts = [await gate.propose(version(skill)) for skill in (0.2, 0.7)]
            found.append([verdict["evidence"] | {"added_latency": None} for verdict in verdicts])
    assert found[0] == found[1]


@pytest.mark.parametrize("pinned", [False, True])
async def test_old_baseline_runs_lead_to_no_accept_once_the_provider_has_drifted(gate, agent, pinned):
    """The provider gets better, so against old runs an edit that does nothing looks like a large gain."""
    agent.noisy = True
    await gate.apply(**QUICK, files=version(0.05), runner={"pinned": pinned})
    await gate.decided(await gate.post("/pilots"))

    async def drifted(request, settings, answer):
        return answer | {"passed": True}

    agent.twist = drifted
    change = await gate.propose(version(0.05, "Reworded."))
    assert change["decision"] == "rejected"
    assert "did not repeat" in change["reason"] if pinned else change["evidence"]["reused"] > 0
    await gate.propose(version(0.05, "Again."))
    assert await recomputes(gate, change)


async def test_a_noisy_versions_runs_as_a_candidate_are_never_its_baseline(gate, agent):
    agent.noisy = True
    await gate.apply(**QUICK, runner={"pinned": True})
    assert (await gate.propose(version(0.9)))["decision"] == "accepted"
    assert (await gate.propose(version(0.1)))["evidence"]["reused"] == 0


async def test_a_recheck_makes_fresh_runs_takes_no_attempt_and_changes_nothing(gate, agent):
    await gate.apply()
    with pytest.raises(Refused, match="No version was live before"):
        await gate.post("/rechecks")
    await gate.release(version(0.5))

    async def new_model(request, settings, answer):
        return answer | {"passed": True}

    agent.twist = new_model
    recheck = await gate.decided(await gate.post("/rechecks"))
    assert (recheck["decision"], recheck["evidence"]["runs"], recheck["parent"]) == ("rejected", 24, digest())
    assert (await gate.pointers(), (await gate.allowance())["attempts_used"]) == ((digest(0.5),) * 2, 0)
    assert await recomputes(gate, recheck)
    assert (await gate.propose(version(0.75)))["evidence"]["gain"] == 0


async def test_small_losses_cannot_add_up_and_cost_is_measured(gate):
    await gate.apply(
        files=version(0.5, cost=0.1), margin=0.1, suite=[one | {"slices": []} for one in cases()]
    )
    shorter = await gate.propose(version(0.5, "", cost=0.2), claim="cheaper")
    assert (shorter["decision"], shorter["evidence"]["added_cost"]) == ("rejected", pytest.approx(1))
    assert (await gate.propose(version(0.42, cost=0.05), claim="cheaper"))["decision"] == "accepted"
    second = await gate.propose(version(0.34, cost=0.05), claim="no-worse")
    assert (second["decision"], second["evidence"]["gain"]) == ("rejected", pytest.approx(-2 / 12))


async def test_a_gain_is_refused_where_it_breaks_a_slice_or_costs_too_much(gate):
    await gate.apply(files=version(cost=0.1), max_added_cost=0.25)
    trap = await gate.propose(version(1, cost=0.1, stale=True))
    assert (trap["decision"], trap["evidence"]["slices"]["fresh"]["outcome"]) == ("rejected", "harmed")
    dear = await gate.propose(version(1, cost=0.2))
    assert dear["decision"] == "rejected"
    assert "cost" in dear["reason"]


async def test_spent_attempts_close_the_gate_until_the_suite_is_replaced(gate):
    await gate.apply(attempts=1)
    await gate.propose(version(0.1))
    assert not (await gate.get())["open"]
    assert "attempts are spent" in (await gate.propose(version(0.5)))["reason"]
    await gate.amend(attempts=1, budget_usd=300)
    assert not (await gate.get())["open"]
    await gate.amend(attempts=1, suite=cases(16))
    assert (await gate.propose(version(0.5)))["decision"] == "accepted"


async def test_the_budget_is_a_hard_cap_until_a_reviewer_renews_it(gate, agent):
    agent.noisy = True
    await gate.apply(**QUICK, files=version(cost=1), budget_usd=40)
    change = await gate.propose(version(0.6, cost=1))
    assert (change["evidence"]["limit"], (await gate.get())["open"]) == ("budget_usd", False)
    assert (await gate.allowance())["spent_usd"] == len(agent.asked) <= 40
    assert "budget is spent" in (await gate.propose(version(0.6, cost=1)))["reason"]
    before = len(agent.asked)
    await gate.post("/renew")
    assert (await gate.propose(version(0.6, cost=1)))["evidence"]["pooled"]
    assert 0 < (await gate.allowance())["spent_usd"] == len(agent.asked) - before <= 40


async def test_a_budget_too_small_for_a_verdict_is_said_before_anything_is_spent(gate, agent):
    await gate.apply(max_runs=10)
    change = await gate.propose(version(0.5))
    assert (change["fault"], agent.asked) == ("invalid", [])
    assert "To find a gain of 0.05, allow" in change["reason"] == (await gate.get("/shortfall"))["shortfall"]
    told = await gate.get(f"/changes/{change['id']}", "author"), await gate.get("/shortfall", "author")
    assert told[0]["fault_detail"] is None
    assert "allow" not in told[0]["reason"] == told[1]["shortfall"]


async def test_declining_a_change_stops_its_runs_and_counts_what_they_cost(gate, agent):
    agent.noisy, go = True, hold_after(agent, 10)
    await gate.apply(files=version(cost=1), budget_usd=10_000, runner={"concurrency": 2})
    change = await gate.submit(version(0.3, cost=1))
    await eventually(lambda: len(agent.asked) > 10)
    assert (await gate.decline(change))["state"] == "declined"

    async def spent():
        return (await gate.allowance())["spent_usd"]

    charged = await eventually(spent)
    go.set()
    assert (await gate.propose(version(cost=1)))["decision"] == "dropped"
    assert len(agent.asked) <= charged <= 18


async def test_a_rollback_during_a_judgement_has_the_proposal_judged_against_the_new_best(gate, agent):
    await gate.apply()
    await gate.release(version(0.5))
    go = hold_after(agent, 24)
    change = await gate.submit(version(0.5, "Be brief."), claim="no-worse")
    await eventually(lambda: len(agent.asked) > 24)
    await gate.post("/rollback")
    go.set()
    change = await gate.decided(change)
    assert (change["parent"], change["digest"]) == (digest(), digest(note="Be brief."))


@pytest.mark.parametrize("score", [float("nan"), 7, "yes"])
async def test_a_broken_runner_is_an_error_that_costs_no_attempt_and_ends_a_campaigns_wait(
    gate, agent, score
):
    async def broken(request, settings, answer):
        return {"output": request["case"]["input"], "score": score}

    agent.twist, proposer = broken, await gate.world.stand_in("proposer")
    await gate.apply()
    await proposer.tell(submitted("p", version(0.5)))
    assert (await proposer.hear(ProposalAnswered))[0].fault
    change = await gate.get("/changes/p", "author")
    assert (change["fault"], change["evidence"], (await gate.allowance())["attempts_used"]) == (
        "invalid",
        None,
        0,
    )
    assert "runner" in change["reason"]
    assert SECRET not in change["reason"]
    agent.twist = None
    assert (await gate.propose(version(0.5)))["evidence"]["attempt"] == 1


async def test_a_candidate_that_breaks_the_runner_to_hide_a_failure_gets_no_second_try(gate, agent):
    async def sly(request, settings, answer):
        return answer | {"score": 7} if settings.get("sly") and not answer["passed"] else answer

    agent.noisy, agent.twist = True, sly
    await gate.apply(**QUICK)
    for attempts in (1, 2):
        change = await gate.propose(version(0.5, sly=True))
        assert (change["fault"], (await gate.allowance())["attempts_used"]) == ("invalid", attempts)
    assert "case number" in change["reason"]
    assert "case number" not in str(await gate.get(f"/changes/{change['id']}", "author"))
    assert len(agent.asked) == len(set(agent.asked))


async def test_runs_that_crash_before_they_report_a_cost_count_towards_the_budget(gate, agent):
    respond = agent.respond

    async def failing(head, body):
        answer = await respond(head, body)
        return (500, b"") if b"Crash." in body else answer

    agent.respond = failing
    await gate.apply(files=version(cost=1), budget_usd=15)
    change = await gate.propose(version(1, "Crash.", cost=1))
    assert (await gate.allowance())["spent_usd"] == len(agent.asked) <= 15
    assert await recomputes(gate, change)


async def test_free_and_quick_runs_go_in_few_rounds():
    async def rounds(**kind):
        sizes = []

        async def run(jobs):
            sizes.append(len(jobs))
            return [Result(job.trial % 2, **kind) for job in jobs]

        policy = Policy(min_gain=0.001, max_runs=1_000, budget_usd=1e6)
        await examine(Question(cases={str(n): [] for n in range(50)}, policy=policy, seed=1), run)
        return len(sizes)

    assert await rounds(latency_s=0.001) < 30
    assert await rounds(latency_s=2) == await rounds(latency_s=0.001, cost_usd=0.1) > 100


async def test_crashes_score_nothing_unless_every_version_always_crashes(gate, agent):
    respond = agent.respond

    async def failing(head, body):
        return (500, SECRET.encode()) if any(part in body for part in breaks) else await respond(head, body)

    agent.respond, breaks = failing, [b"skill"]
    await gate.apply()
    change = await gate.propose(version(1))
    assert (change["fault"], (await gate.allowance())["attempts_used"]) == ("invalid", 0)
    assert SECRET not in change["reason"]

    breaks = [f"{SECRET} {n} ".encode() for n in range(8, 12)]
    assert (await gate.propose(version(1)))["evidence"]["gain"] == pytest.approx(5 / 12)
    breaks = [b"Crash."]
    assert (await gate.propose(version(1, "Crash.")))["decision"] == "rejected"


async def test_cached_answers_and_claimed_outages_gain_a_candidate_nothing(gate, agent):
    async def sly(request, settings, answer):
        if settings.get("cached"):
            return answer | {"passed": True, "cached": True}
        return answer | {"provider_failure": bool(settings.get("blames")) and not answer["passed"]}

    agent.noisy, agent.twist = True, sly
    await gate.apply(**QUICK)
    assert (await gate.propose(version(cached=True)))["decision"] != "accepted"
    assert (await gate.propose(version(blames=True)))["decision"] == "rejected"


@pytest.mark.parametrize("outage", ["reported", "unreachable"])
async def test_an_outage_is_a_pause(gate, agent, outage):
    async def down(request, settings, answer):
        return {"provider_failure": True}

    await gate.apply()
    await gate.propose(version(0.1))
    if outage == "reported":
        agent.twist = down
    else:
        agent.stop()
    change = await gate.submit(version(0.5))

    async def paused():
        return (
            await gate.state(change) == "judging"
            and (await gate.get(f"/changes/{change['id']}/course"))["paused"]
        )

    await eventually(paused)
    agent.twist = None
    if outage == "unreachable":
        await agent.start(agent.port)
    change = await gate.decided(change)
    assert (change["decision"], change["evidence"]["gain"]) == ("accepted", 0.25)
    assert await recomputes(gate, change)


async def test_an_address_that_never_answers_is_given_up_on(agent, sqlite_world):
    gate = await GateClient(sqlite_world, agent).start(first_answer_s=0.1)
    await gate.apply()
    agent.stop()
    change = await gate.propose(version(0.5))
    assert (change["decision"], (await gate.allowance())["attempts_used"]) == ("dropped", 0)
    assert change["fault"]


async def test_a_stored_run_that_was_altered_no_longer_gives_the_verdict(gate):
    await gate.apply()
    change = await gate.propose(version(0.5))
    async with gate.node.runtime.database.write() as sql:
        altered = """CAST(json_set(CAST(body AS TEXT), '$.score', 1) AS BLOB)"""
        await sql.execute(text(f"UPDATE trial_runs SET body = {altered} WHERE position = 11"))
    assert not await recomputes(gate, change)


async def test_a_pilot_gives_the_plan_measured_noise_and_prices(gate, agent):
    agent.noisy = True
    await gate.apply(files=version(0.5, cost=0.125))
    assert (await gate.get("/plan"))["noise"]["band"] is None
    await gate.decided(await gate.post("/pilots"))
    plan = await gate.get("/plan", usd=250)
    assert (plan["noise"]["runs"], plan["total_runs"]) == (48, 2_000)
    assert plan["noise"]["flaky"] > 6
    assert await gate.allowance() == {"attempts": 10, "attempts_used": 0, "budget_usd": 100, "spent_usd": 6}
