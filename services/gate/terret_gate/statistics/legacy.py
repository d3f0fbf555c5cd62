"""Method 1, kept only so that the verdicts which it gave can be recomputed. It must never change."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

from terret.api.gate.verdicts import Verdict
from terret_gate.statistics.evidence import Evidence
from terret_gate.statistics.judgement import Judgement, Progress
from terret_gate.statistics.meter import Group, Meter
from terret_gate.statistics.pairs import StoredRuns
from terret_gate.statistics.question import Arm, Budget, Pair, Question, Result, RunBatch

TRIES = 3


async def examine(question: Question, run: RunBatch, budget: Budget, progress: Progress | None) -> Verdict:
    """Judge a question by method 1."""
    question = replace(question, repeats=frozenset())
    meter = _Meter(question, run, budget)
    evidence = Evidence(question, meter, _Pairs(question, meter))
    for comparison in (evidence.suite, *evidence.slices.values()):
        comparison.drops_crossed_bounds = False
    judgement = _Judgement(evidence, progress)
    await judgement.test()
    if judgement.evidence.suite.passed and not question.deterministic:
        await judgement.follow_up()
    return judgement.verdict(*judgement.conclude())


class _Meter(Meter):
    """A meter that does not wait to learn each version's price."""

    def _priced_enough(self, groups: Sequence[Group]) -> Sequence[Group]:
        return groups


class _Judgement(Judgement):
    """A judgement that runs a census in the suite's order, and looks only briefly at slices."""

    async def census(self, scope: Sequence[int], against: Arm) -> list[Pair]:
        return await self.evidence.each_once(scope, against)

    async def follow_up(self) -> None:
        evidence = self.evidence
        allowance = evidence.meter.runs + max(128, evidence.meter.runs // 2)
        for name, comparison in sorted(evidence.slices.items(), key=lambda item: item[1].gain):
            if name in evidence.question.policy.protected:
                continue
            sampler = evidence.sampler(name)
            while comparison.pairs < 4 or comparison.gain < comparison.target - 0.1:
                if evidence.vetoed or evidence.limit or evidence.meter.runs >= allowance:
                    return
                await evidence.advance(comparison, sampler)
                evidence.vetoed = name if comparison.doubt.won else None


class _Pairs:
    """The baseline starts first, and a failure that stands is a score of 0 like any other."""

    can_reuse = True
    reads_recordings = False

    def __init__(self, question: Question, meter: Meter) -> None:
        self.stored_runs = StoredRuns(question)
        self._question = question
        self._meter = meter
        self._probes = cycle(sorted(question.cases))
        self._known: dict[tuple[Arm, str], Pair] = {}

    async def run(self, cases: Sequence[str], against: Arm, reuse: bool) -> list[Pair]:
        stored = [self.stored_runs.take(case) if reuse else None for case in cases]
        pairs = [self._known.get((against, case)) for case in cases]
        both: Sequence[Arm] = (against, "candidate")
        for tries in range(1, TRIES + 1):
            waiting = [index for index, pair in enumerate(pairs) if pair is None]
            if not waiting or self._meter.limit or (tries > 1 and not await self._provider_is_up(against)):
                break
            groups = [(cases[index], both[1:] if stored[index] else both) for index in waiting]
            made = dict(zip(waiting, await self._meter.run(groups), strict=False))
            void = await self._void(made, cases, stored) if tries < TRIES else set()
            for index in made.keys() - void:
                *fresh, candidate = (run._replace(provider_failure=False) for run in made[index])
                pairs[index] = Pair(cases[index], stored[index] or fresh[0], candidate, reused=not fresh)
        done = [pair for pair in pairs[: pairs.index(None) if None in pairs else None] if pair]
        if self._question.deterministic:
            self._known.update(((against, pair.case), pair) for pair in done)
        return done

    async def _void(
        self, made: dict[int, Sequence[Result]], cases: Sequence[str], stored: list[Result | None]
    ) -> set[int]:
        """The pairs to run again."""
        enough = any if self._question.deterministic else all
        failed = {index for index, runs in made.items() if enough(run.provider_failure for run in runs)}
        alone = [index for index in sorted(failed) if stored[index]]
        if alone and self._question.pinned and not self._question.deterministic:
            checks = await self._meter.run([(cases[index], ["baseline"]) for index in alone])
            return failed - {
                index for index, [run] in zip(alone, checks, strict=False) if not run.provider_failure
            }
        for index in alone:
            stored[index] = None
        return failed

    async def _provider_is_up(self, arm: Arm) -> bool:
        while True:
            probed = await self._meter.run([(next(self._probes), [arm])])
            if not probed or not probed[0][0].provider_failure:
                return bool(probed)
