"""Bad days: failures, outages, caches and repeats. Each is seeded, and met by several edits."""

from collections import Counter
from dataclasses import replace
from math import inf
from random import Random

import pytest

from terret_gate import Policy, judge
from terret_gate.statistics import (
    BaselineFails,
    Budget,
    NoEvidence,
    NothingScores,
    Result,
    changed_cases,
    is_probe,
)
from tests.gate.statistics.test_examine import CASES, DOWN, QUESTION, Store, stored

CRASH = Result(0, failed=True)
SILENT = Result(0)
LARGE = {f"case-{n:03}": [] for n in range(200)}
MODES = {
    "reruns": {},
    "stored": {"stored": stored(0.6)},
    "pinned": {"stored": stored(0.6), "pinned": True},
    "new cases": {"cases": {str(n): [] for n in range(3000)}},
    "exact": {"cases": LARGE, "deterministic": True},
}


class World(Store):
    """The baseline passes 60%. `mishap(world, job)` may put a result of its own in a run's place."""

    def __init__(self, mode, gain, mishap=lambda world, job: None, seed=0):
        super().__init__(lambda job: mishap(self, job) or self.usual(job), seed)
        self.fields, self.gain, self.seed = MODES[mode], gain, seed

    def usual(self, job):
        steady = self.fields.get("deterministic")
        luck = Random(f"{self.seed} {job.case}") if steady else self.random
        return Result(float(luck.random() < 0.6 + (self.gain if job.arm == "candidate" else 0)))

    async def verdict(self, **fields):
        return await self.ask(seed=self.seed, **self.fields | fields)


async def accepted(mode, gain, mishap, repeats=20, **fields):
    """How many of some seeded judgements accept."""
    decisions = []
    for seed in range(repeats):
        try:
            decisions.append((await World(mode, gain, mishap, seed).verdict(**fields)).decision)
        except NoEvidence:
            decisions.append(None)
    return decisions.count("accepted")


def outage(result, after):
    """It starts after some runs, and lasts until the judgement has paused three times."""
    return lambda world, job: result if len(world.runs) >= after and len(world.pauses) < 3 else None


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("result", [CRASH, DOWN, SILENT], ids=["crash", "reported", "silent"])
async def test_an_outage_neither_passes_a_worse_edit_nor_stops_a_good_one(mode, result):
    assert await accepted(mode, -0.3, outage(result, after=8), 10, claim="no-worse") == 0
    assert await accepted(mode, 0.3, outage(result, after=8), 10) >= 9


@pytest.mark.parametrize(("result", "cause"), [(CRASH, "crash"), (DOWN, "provider")])
async def test_a_pause_names_its_cause_and_may_end_the_judgement(result, cause):
    async def give_up(seconds, cause):
        raise TimeoutError(cause)

    store = Store(lambda job: result)
    store.pause = give_up
    with pytest.raises(TimeoutError, match=cause):
        await store.ask()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("claim", ["better", "no-worse"])
async def test_a_silent_outage_gives_no_verdict_and_does_not_stick(mode, claim):
    down = True
    world = World(mode, 0.3, lambda world, job: SILENT if down else None)
    for _ in range(2):
        with pytest.raises(NoEvidence):
            await world.verdict(claim=claim)
    down = False
    verdict = await world.verdict(claim=claim)
    assert verdict.decision == "accepted"
    assert await world.verdict(claim=claim) == verdict


@pytest.mark.parametrize("mode", MODES)
async def test_an_agent_that_hides_nearly_all_its_errors_is_not_called_no_worse(mode):
    def throttled(world, job):
        return SILENT if world.random.random() < 0.9 else None

    assert await accepted(mode, -0.2, throttled, 5, claim="no-worse") == 0


async def test_the_library_calls_a_suite_on_which_nothing_scores_inconclusive():
    async def run(arm, case):
        return 0

    verdict = await judge(CASES, run, Policy(), claim="no-worse")
    assert (verdict.decision, verdict.why) == ("inconclusive", str(NothingScores()))


@pytest.mark.parametrize("mode", ["reruns", "stored", "new cases", "exact"])
async def test_a_baseline_that_does_not_run_gives_no_verdict_until_it_is_mended(mode):
    broken = True
    world = World(mode, 0.3, lambda world, job: CRASH if broken and job.arm == "baseline" else None)
    for _ in range(2):
        with pytest.raises(BaselineFails, match="emergency release"):
            await world.verdict()
    broken = False
    assert (await world.verdict()).decision == "accepted"


def crashes(**shares):
    return lambda world, job: CRASH if world.random.random() < shares.get(job.arm, 0) else None


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("share", [0.1, 0.5])
async def test_an_agent_that_crashes_at_random_is_still_judged(mode, share):
    mishap = crashes(baseline=share, candidate=share)
    assert await accepted(mode, 0.3, mishap) >= 17
    assert await accepted(mode, 0, mishap, 10) <= 1


@pytest.mark.parametrize("mode", MODES)
async def test_failures_of_one_arm_never_favour_the_candidate(mode):
    assert await accepted(mode, -0.05, crashes(baseline=0.4)) == 0
    assert await accepted(mode, -0.2, crashes(baseline=0.4), claim="no-worse") == 0
    assert await accepted(mode, 0.1, crashes(candidate=0.4)) == 0


@pytest.mark.parametrize("deterministic", [False, True])
async def test_an_edit_that_only_cures_crashes_ships_as_no_worse(deterministic):
    store = Store(lambda job: CRASH if job.arm == "baseline" and job.case < "case-12" else Result(1))
    verdict = await store.ask(deterministic=deterministic)
    assert verdict.decision == "rejected"
    assert "claim no-worse" in verdict.why
    assert verdict.baseline.failed > verdict.candidate.failed == 0
    assert (await store.ask(deterministic=deterministic, claim="no-worse")).decision == "accepted"


@pytest.mark.parametrize("mode", ["reruns", "pinned", "exact"])
async def test_cases_that_always_fail_do_not_stall_a_verdict(mode):
    world = World(mode, 0.3, lambda world, job: CRASH if job.case.endswith("7") else None)
    assert (await world.verdict()).decision == "accepted"
    assert not world.pauses


@pytest.mark.parametrize("deterministic", [False, True])
async def test_a_protected_slice_that_never_runs_is_not_cleared(deterministic):
    cases = {case: ["tool"] if case < "case-03" else [] for case in CASES}
    store = Store(lambda job: CRASH if cases[job.case] else Result(job.arm == "candidate"))
    verdict = await store.ask(
        cases=cases, policy=Policy(protected={"tool": 0.2}), deterministic=deterministic
    )
    assert (verdict.decision, verdict.limit) == ("inconclusive", "failures")
    assert verdict.runs < 150


@pytest.mark.parametrize("declared", ["deterministic", "pinned"])
@pytest.mark.parametrize("result", [CRASH, SILENT], ids=["crash", "silent"])
async def test_runs_stored_in_an_outage_do_not_win_it_for_an_idle_edit(declared, result):
    spoilt = {case: [result if case < "case-20" else Result(1)] * 20 for case in CASES}
    verdict = await Store(lambda job: Result(1)).ask(stored=spoilt, **{declared: True})
    assert verdict.decision == "rejected"


def warm_cache(world, job):
    """A tool fails half the time, unless the run before was on the same case."""
    is_warm = getattr(world, "last_case", None) == job.case
    world.last_case = job.case
    return Result(float(is_warm or world.random.random() < 0.5))


@pytest.mark.parametrize("fields", [{}, {"deterministic": True}, {"cases": MODES["new cases"]["cases"]}])
async def test_a_warm_cache_favours_neither_version(fields):
    assert await accepted("reruns", 0, warm_cache, 20, **fields) <= 2


@pytest.mark.parametrize("fields", [{}, {"deterministic": True}])
async def test_either_version_may_start_first_when_costs_are_compared(fields):
    store = Store(lambda job: Result(1, 0.01))
    await store.ask(Budget(4000, inf), claim="cheaper", **fields)
    first = Counter(job.arm for batch in store.batches for job in batch[::2])
    assert min(first["baseline"], first["candidate"]) > first.total() / 4


async def test_repeats_count_once_for_what_a_verdict_holds_for():
    cases = {str(n): [] for n in range(4500)}
    repeats = frozenset(cases) - {"0", "1", "2"}
    for deterministic in (False, True):
        store = Store(lambda job: Result(job.arm == "candidate" or int(job.case) % 3 == 0))
        verdict = await store.ask(cases=cases, repeats=repeats, deterministic=deterministic)
        assert (verdict.decision, verdict.holds_for) == ("accepted", "this suite")


async def test_a_sample_of_new_cases_leaves_out_repeats():
    cases = {str(n): [] for n in range(5000)}
    repeats = {str(n) for n in range(2500, 5000)}
    store = Store(baseline=0.5, candidate=0.8)
    assert (await store.ask(cases=cases, repeats=repeats)).holds_for == "new cases"
    assert not repeats & {job.case for job in store.runs if not is_probe(job)}


async def test_a_candidate_far_dearer_than_the_baseline_stays_within_the_budget():
    store = Store(lambda job: store.toss(0.5, cost_usd=1 if job.arm == "candidate" else 0.01))
    cheap = {case: [Result(1, 0.01), Result(0, 0.01)] for case in CASES}
    verdict = await store.ask(Budget(4000, 5), stored=cheap, concurrency=128)
    assert verdict.limit == "budget_usd"
    assert verdict.cost_usd <= 5


async def test_each_version_has_its_own_score_however_the_draws_are_weighted():
    def answer(job):
        return store.toss(0.5 + 0.04 * (job.arm == "candidate") if job.case < "case-08" else 1)

    store = Store(answer)
    verdict = await store.ask(policy=Policy(min_gain=0.005))
    assert verdict.baseline.score == pytest.approx(0.9, abs=0.02)
    assert verdict.candidate.score == pytest.approx(0.908, abs=0.02)
    assert verdict.baseline.runs + verdict.candidate.runs == sum(not is_probe(job) for job in store.runs)


async def test_the_changed_cases_agree_with_the_counts():
    store = Store(
        lambda job: Result(job.case >= "case-01" if job.arm == "candidate" else job.case < "case-30")
    )
    question, budget = replace(QUESTION, deterministic=True), Budget(4000, 1)
    verdict = await store.ask(budget, deterministic=True)
    changed = await changed_cases(question, store.run, budget)
    assert changed == {"case-00": "broken"} | {f"case-{n}": "fixed" for n in range(30, 40)}
    assert (verdict.fixed, verdict.broken, verdict.runs) == (10, 1, len(store.runs))
    assert (verdict.baseline.score, verdict.candidate.score) == (30 / 40, 39 / 40)


@pytest.mark.parametrize("mode", ["reruns", "new cases"])
async def test_free_runs_narrow_the_interval(mode):
    def free(world, job):
        return world.usual(job)._replace(latency_s=0.003)

    world = World(mode, 0.35, free)
    verdict = await world.verdict()
    assert 0.25 < verdict.low < 0.35 < verdict.high < 0.45
    assert verdict.gain == pytest.approx(verdict.candidate.score - verdict.baseline.score)
    assert verdict.runs < 1400
    assert await world.verdict() == verdict


async def test_cases_that_the_baseline_failed_are_not_used_up():
    def overloaded(world, job):
        return CRASH if job.arm == "baseline" and world.random.random() < 0.7 else None

    few = {"cases": {str(n): [] for n in range(120)}, "policy": Policy(min_gain=0.15)}
    assert await accepted("new cases", 0.3, overloaded, 40, **few) >= 36
    assert await accepted("new cases", 0, overloaded, 100, **few) <= 5
