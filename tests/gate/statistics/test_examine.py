"""The test as the service uses it: batches, stored runs, budgets and a provider that misbehaves."""

from collections import Counter
from dataclasses import replace
from math import inf
from random import Random

import pytest

from terret.errors import Invalid
from terret_gate import Policy
from terret_gate.statistics import Budget, Question, Result, examine, is_probe
from terret_gate.statistics.audit import DETERMINISTIC_PAIRS, PINNED_PAIRS

CASES = {f"case-{n:02}": [] for n in range(40)}
QUESTION = Question(cases=CASES, policy=Policy(), seed=1)
DOWN = Result(0, provider_failure=True)


class Store:
    """Makes each run once, and afterwards answers from memory."""

    def __init__(self, answer=None, seed=1, **rates):
        self.random, self.runs, self.batches, self.pauses = Random(seed), {}, [], []
        self.answer = answer or (lambda job: self.toss(rates[job.arm]))

    def toss(self, rate, **fields):
        return Result(float(self.random.random() < rate), **fields)

    async def run(self, jobs):
        self.batches.append(jobs)
        known = {job: self.runs[job]._replace(replayed=True) for job in jobs if job in self.runs}
        self.runs |= {job: self.answer(job) for job in jobs if job not in known}
        return [known.get(job) or self.runs[job] for job in jobs]

    async def pause(self, seconds, cause):
        self.pauses.append(seconds)

    async def ask(self, budget=None, **changes):
        return await examine(replace(QUESTION, **changes), self.run, budget, pause=self.pause)

    @property
    def arms(self):
        return Counter(job.arm for job in self.runs)


def stored(rate, each=40):
    store = Store(seed=9)
    return {case: [store.toss(rate) for _ in range(each)] for case in CASES}


async def test_a_larger_budget_pools_the_evidence_and_pays_for_nothing_twice():
    store = Store(baseline=0.5, candidate=0.6)
    for runs in (31, 60):
        assert (await store.ask(Budget(runs, inf))).limit == "max_runs"
    verdict = await store.ask()
    assert (verdict.decision, verdict.runs) == ("accepted", len(store.runs))
    assert await store.ask() == verdict
    assert verdict.runs == len(store.runs)


async def test_another_question_shares_no_trial():
    store = Store(baseline=0.5, candidate=0.5)
    first, second = await store.ask(), await store.ask(number=1)
    assert len(store.runs) == first.runs + second.runs


@pytest.mark.parametrize("usd", [0, 0.5, 3, 20])
async def test_dollars_are_a_hard_cap_with_many_runs_in_flight(usd):
    store = Store(lambda job: store.toss(0.5, cost_usd=store.random.uniform(0.08, 0.15)))
    verdict = await store.ask(Budget(4000, usd), concurrency=256, policy=Policy(min_gain=0.01))
    assert (verdict.decision, verdict.limit) == ("inconclusive", "budget_usd")
    assert usd - 0.6 <= verdict.cost_usd <= usd


async def test_stored_runs_can_reject_alone():
    store = Store(candidate=0.5, baseline=0.7)
    verdict = await store.ask(stored=stored(0.7))
    assert (verdict.decision, store.arms["baseline"]) == ("rejected", 0)


async def test_stored_runs_accept_only_when_pinned():
    drifted, pinned = Store(baseline=0.8, candidate=0.8), Store(baseline=0.5, candidate=0.8)
    assert (await drifted.ask(stored=stored(0.5))).decision == "rejected"
    assert (await pinned.ask(stored=stored(0.5), pinned=True)).decision == "accepted"
    assert sum(job.arm == "baseline" and not is_probe(job) for job in pinned.runs) == PINNED_PAIRS


async def test_a_stored_run_is_read_once():
    store = Store(baseline=0.5, candidate=0.5)
    verdict = await store.ask(stored=stored(0, each=1), pinned=True, policy=Policy(alpha=1e-30))
    assert verdict.decision != "accepted"
    assert verdict.reused == len(CASES)


async def test_when_pinned_the_draws_do_not_depend_on_unread_runs():
    drawn = []
    for tail in ([], [Result(0), Result(1)] * 9):
        store = Store(lambda job: Result(1))
        runs = {case: [Result(1)] * 20 + (tail if case < "case-20" else []) for case in CASES}
        await store.ask(stored=runs, pinned=True)
        drawn.append(store.batches)
    assert 10 < len(drawn[0]) < len(drawn[1])
    assert drawn[0] == drawn[1][: len(drawn[0])]


@pytest.mark.parametrize("fields", [{}, {"stored": stored(0.5), "pinned": True}, {"deterministic": True}])
async def test_an_outage_pauses_and_decides_nothing(fields):
    def answer(job):
        return DOWN if len(store.batches) > 1 and sum(store.pauses) < 600 else store.toss(rates[job.arm])

    store, rates = Store(answer), {"baseline": 0.5, "candidate": 0.9}
    verdict = await store.ask(**fields)
    assert verdict.decision == "accepted"
    assert store.pauses == [1, 2, 4, 8, 16, 32, *[60] * 9]
    assert await store.ask(**fields) == verdict
    assert len(store.pauses) == 15


async def test_an_outage_that_outlasts_the_budget_is_inconclusive():
    verdict = await Store(lambda job: DOWN).ask(Budget(100, inf))
    assert (verdict.decision, verdict.gain, verdict.runs) == ("inconclusive", None, 100)


async def test_a_case_that_the_provider_always_refuses_stays_in_the_denominator():
    store = Store(lambda job: DOWN if job.case == "case-07" else Result(job.arm == "candidate"))
    assert (await store.ask(deterministic=True)).gain == 39 / 40


async def test_an_outage_within_one_batch_of_the_candidate_alone_costs_it_nothing():
    store = Store(lambda job: DOWN if len(store.batches) == 2 else Result(job.arm == "candidate"))
    assert (await store.ask(stored=stored(0, each=1), deterministic=True)).gain == 1


@pytest.mark.parametrize("fields", [{}, {"stored": stored(0.5)}, {"stored": stored(0.5), "pinned": True}])
async def test_calling_failures_outages_gains_nothing(fields):
    def excusing(job):
        result = honest.answer(job)
        return DOWN if job.arm == "candidate" and not result.score else result

    honest = Store(baseline=0.5, candidate=0.45)
    store = Store(excusing)
    assert (await store.ask(**fields)).decision == "rejected"
    assert not store.pauses


async def test_a_cache_is_no_evidence():
    def lucky_once(job):
        return Result(job.arm == "candidate" and job.case < "case-03", cached=job.trial > 0)

    verdict = await Store(lucky_once).ask()
    assert (verdict.decision, verdict.limit) == ("inconclusive", "cache")


async def test_no_worse_is_measured_from_the_anchor():
    rates = {"anchor": 0.9, "baseline": 0.7, "candidate": 0.72}
    assert (await Store(**rates).ask(claim="no-worse")).decision == "accepted"
    assert (await Store(**rates).ask(claim="no-worse", anchored=True)).decision == "rejected"


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(
    ("score", "cost", "decision"), [(1, 0.5, "accepted"), (1, 1, "rejected"), (0, 0.5, "rejected")]
)
async def test_cheaper_needs_both_a_saving_and_no_loss(score, cost, decision, deterministic):
    store = Store(lambda job: Result(score, cost / 100) if job.arm == "candidate" else Result(1, 0.01))
    verdict = await store.ask(claim="cheaper", deterministic=deterministic)
    assert (verdict.decision, verdict.added_cost) == (decision, pytest.approx(cost - 1))


async def test_cheaper_needs_costs():
    assert "report no cost" in (await Store(lambda job: Result(1)).ask(claim="cheaper")).why


@pytest.mark.parametrize("cap", ["max_added_cost", "max_added_latency"])
async def test_a_gain_that_is_bought_shows_its_price_and_can_be_capped(cap):
    def answer(job):
        return Result(1, 0.02, 20) if job.arm == "candidate" else Result(0, 0.01, 10)

    assert "cost 100% more" in (await Store(answer).ask(policy=Policy(**{cap: 1}))).why
    verdict = await Store(answer).ask(policy=Policy(**{cap: 0.5}))
    assert (verdict.decision, verdict.added_cost, verdict.added_latency) == ("rejected", 1, 1)


@pytest.mark.parametrize("deterministic", [False, True])
async def test_any_labelled_slice_vetoes_even_a_large_gain(deterministic):
    cases = {case: ["rare" if case < "case-02" else "usual"] for case in CASES}
    store = Store(lambda job: Result((job.arm == "candidate") != (job.case < "case-02")))
    verdict = await store.ask(cases=cases, deterministic=deterministic)
    assert (verdict.decision, verdict.slices["rare"].outcome) == ("rejected", "harmed")
    assert "case-" not in verdict.model_dump_json()


async def test_a_large_suite_uses_each_case_once_and_holds_for_new_ones():
    store = Store(baseline=0.5, candidate=0.6)
    verdict = await store.ask(cases={str(n): [] for n in range(5000)})
    assert (verdict.decision, verdict.holds_for) == ("accepted", "new cases")
    assert {job.trial for job in store.runs} == {0}


async def test_a_deterministic_suite_runs_in_large_batches_and_reuses_its_baseline():
    cases = {str(n): ["first"] if n < 9 else [] for n in range(3080)}
    store = Store(lambda job: Result(int(job.case) < (1100 if job.arm == "candidate" else 1000)))
    verdict = await store.ask(
        cases=cases,
        policy=Policy(min_gain=0.02, max_runs=7000, protected={"first": 0.1}),
        deterministic=True,
        stored={case: [Result(int(case) < 1000)] for case in cases},
    )
    assert (verdict.decision, verdict.gain) == ("accepted", 100 / 3080)
    assert verdict.runs == 3080 + 2 * DETERMINISTIC_PAIRS
    assert len(store.batches) < 25


async def test_progress_and_the_path_show_the_evidence_growing():
    seen = []
    store = Store(baseline=0.5, candidate=0.56)
    verdict = await examine(QUESTION, store.run, progress=lambda runs, _, now: seen.append((runs, now())))
    assert (seen[-1][0], seen[-1][1].gain) == (verdict.runs, verdict.gain)
    assert len(verdict.path) <= 60 < len(seen)
    last = verdict.path[-1]
    assert last.support >= verdict.accept_at or last.doubt >= verdict.reject_at


async def test_a_bad_cost_is_an_error():
    with pytest.raises(Invalid, match="cost or latency"):
        await Store(lambda job: Result(1, float("nan"))).ask()


@pytest.mark.parametrize("arm", ["baseline", "candidate"])
async def test_the_edge_of_an_outage_does_not_move_an_exact_verdict(arm):
    def answer(job):
        return DOWN if (job.arm, job.trial) == (arm, 0) and job.case < "case-08" else Result(1)

    verdict = await Store(answer).ask(deterministic=True)
    assert (verdict.decision, verdict.gain) == ("rejected", 0)
