"""Notices that the world is down, by watching the baseline, and waits until it is up again.

Only the baseline's own runs can confirm an outage, so a candidate gains nothing by faking one.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from itertools import count
from math import ceil, sqrt
from random import Random
from typing import Literal

from terret_gate.statistics.meter import Meter
from terret_gate.statistics.no_evidence import BaselineCollapsed, BaselineFails, NothingScores
from terret_gate.statistics.question import Arm, Pair, Question, Result

Cause = Literal["provider", "crash"]
"""The runner reported the outage, or the baseline crashes, times out or has stopped scoring."""
Pause = Callable[[float, Cause], Awaitable[object]]
"""Waits some seconds. It may raise, to give up."""

LONGEST_PAUSE_S = 60
FAILURES_IN_A_ROW = 3
PROBE_BATCHES = (1, 2, 4, 8)
"""The baseline is down if all of these fail. One that crashes half the time does so once in 30,000."""
NEARLY_NEVER = 0.1
SHORTFALL = 2
CENSUS_SHORTFALL = 5
"""How many passes the scores may lag behind half their usual level before the baseline is probed."""
EXPECTED_PASSES = 16
"""A collapse is confirmed on as many probes as would usually bring this many passes."""
MOST_PROBES = 128
RECOVERED = 0.75
"""The share of its usual score that ends a collapse."""
SILENT_PAIRS = 64
"""How many pairs must score nothing before the gate gives up on them."""
QUIET_PAIRS = 16
"""So many pairs in a row with no score may be an outage, where the baseline has no score to go by."""
COLLAPSE_PAUSES = 6
"""Runs seem to work during a collapse, so `pause` may never give up. This many last about a minute."""


class BaselineHistory:
    """The baseline's scores in the runs that it answered, stored or made for this question."""

    def __init__(self) -> None:
        self._runs: Counter[str] = Counter()
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._sum_of_means = 0.0
        self.passed: list[str] = []
        """The cases on which it has scored."""

    @property
    def usual(self) -> float:
        """The mean score over the cases that it has run."""
        return self._sum_of_means / len(self._runs) if self.passed else 0.0

    @property
    def assured(self) -> float:
        """A level that its usual score is surely above: Wilson's bound, at three standard errors."""
        share = self.usual
        spread = 9 / self._runs.total()
        margin = sqrt(spread * max(0.0, share * (1 - share)) + spread * spread / 4)
        return (share + spread / 2 - margin) / (1 + spread)

    def expected(self, case: str) -> float:
        """Its mean score on a case, or its usual one where it has not run that."""
        return self._totals[case] / self._runs[case] if case in self._runs else self.usual

    def add(self, case: str, score: float) -> None:
        """Take the score of an answered run."""
        if case in self._runs:
            self._sum_of_means -= self.expected(case)
        if score and not self._totals[case]:
            self.passed.append(case)
        self._runs[case] += 1
        self._totals[case] += score
        self._sum_of_means += self.expected(case)


class OutageMonitor:
    """Watches the baseline's runs for an outage, probes to confirm one, and pauses while it lasts.

    Its choice of runs depends on results alone, so a replay makes the same one and only skips pauses.
    """

    def __init__(self, question: Question, meter: Meter, pause: Pause) -> None:
        self._meter = meter
        self._pause = pause
        self._cases = sorted(question.cases)
        self._random = Random(f"{question.seed} probes")
        self.history = BaselineHistory()
        for case in self._cases:
            for run in question.stored.get(case, ()):
                if run.answered:
                    self.history.add(case, run.score)
        # Ties cannot prove a gain, and a deterministic pair can be run again later. So there is no hurry.
        self._can_wait = question.deterministic and question.claim == "better"
        self._baseline_runs = 0
        self._baseline_answers = 0
        self._failures_in_a_row = 0
        self._shortfall = 0.0
        self._silent_pairs = 0
        self._scored = dict.fromkeys(self.history.passed)
        """The cases on which either version has scored."""
        self._unconfirmed: list[Pair] = []
        """Those since scores began to look low. They join the history once that proves to be chance."""

    @property
    def is_calm(self) -> bool:
        """Whether the latest pairs give no sign of a collapse."""
        return not (self._shortfall or self._silent_pairs)

    async def baseline_was_down(self, pairs: Sequence[Pair], arm: Arm) -> bool:
        """Whether the baseline, having failed on the last of these pairs, failed on other cases too.

        If so, it returns once the baseline answers again, or the budget ends.
        """
        self._count([pair.baseline for pair in pairs if not pair.reused])
        if self._failures_in_a_row < min(FAILURES_IN_A_ROW, len(self._cases)):
            return False
        for size in PROBE_BATCHES:
            probes = await self._probe(arm, self._cases, size)
            if any(probe.answered for probe in probes):
                return False
        await self._wait_for_answer(arm, probes)
        return True

    async def scores_had_collapsed(self, pairs: Sequence[Pair], arm: Arm) -> bool:
        """Whether these pairs met an outage that the agent hides, by answering with something worthless.

        If so, it returns once the baseline scores as it used to, or the budget ends.
        """
        answered = [pair for pair in pairs if pair.answered]
        falls_short = self._falls_short(answered)
        if self.history.passed:
            self._silent_pairs = 0
        elif await self._nothing_scored(answered, arm):
            return True
        if not falls_short:
            return False
        if not await self._has_collapsed(arm):
            self._confirm()
            return False
        self._unconfirmed.clear()
        await self._wait_for_scores(arm)
        return True

    async def _wait_for_answer(self, arm: Arm, probes: Sequence[Result]) -> None:
        for waits in count():
            if self._meter.limit or any(probe.answered for probe in probes):
                return
            reported = any(probe.provider_failure for probe in probes)
            never_runs = self._baseline_answers <= NEARLY_NEVER * self._baseline_runs
            if never_runs and not reported and await self._candidate_answers():
                # The baseline goes last, in case an outage of both has just ended.
                probes = await self._probe(arm, self._cases, PROBE_BATCHES[-1])
                if probes and not any(probe.answered or probe.replayed for probe in probes):
                    raise BaselineFails
                continue
            await self._wait(waits, "provider" if reported else "crash", probes)
            probes = await self._probe(arm, self._cases, 1)

    async def _candidate_answers(self) -> bool:
        return any(probe.answered for probe in await self._probe("candidate", self._cases, 2))

    async def _nothing_scored(self, pairs: Sequence[Pair], arm: Arm) -> bool:
        """Whether a long stretch of zero scores was an outage, where the baseline has no usual score.

        It probes until some run scores. If that takes many probes, an outage has just ended.
        """
        for pair in pairs:
            self._silent_pairs += 1
            if pair.baseline.score or pair.candidate.score:
                self._scored[pair.case] = None
                self._silent_pairs = 0
        if self._silent_pairs < self._silence_allowed():
            return False
        self._silent_pairs = 0
        cases = list(self._scored) or self._cases
        probed = 0
        while not self._meter.limit:
            probes = await self._probe(arm, cases, 4) + await self._probe("candidate", cases, 4)
            probed += 4
            if any(probe.score for probe in probes):
                return probed > QUIET_PAIRS
            if probed >= SILENT_PAIRS and not all(probe.replayed for probe in probes):
                raise NothingScores
        return True

    def _silence_allowed(self) -> int:
        if self._scored:
            return QUIET_PAIRS
        return min(SILENT_PAIRS, len(self._cases)) if self._can_wait else 1

    def _falls_short(self, pairs: Sequence[Pair]) -> bool:
        """A CUSUM of scores against half their usual level. Beside a stored run, it takes the candidate's."""
        alarm = False
        for pair in pairs:
            fresh = pair.candidate if pair.reused else pair.baseline
            self._shortfall = max(0.0, self._shortfall + self.history.expected(pair.case) / 2 - fresh.score)
            allowed = CENSUS_SHORTFALL if self._can_wait and not pair.reused else SHORTFALL
            alarm = alarm or self._shortfall >= allowed
            if not pair.reused:
                self._unconfirmed.append(pair)
            if not (self._shortfall or alarm):
                self._confirm()
        if alarm:
            self._shortfall = 0.0
        return alarm

    def _confirm(self) -> None:
        for pair in self._unconfirmed:
            self.history.add(pair.case, pair.baseline.score)
        self._unconfirmed.clear()

    async def _has_collapsed(self, arm: Arm) -> bool:
        """Whether the baseline gets under half its usual score, even on cases that it has passed."""
        probes: list[Result] = []
        while len(probes) < self._probes_needed() and not self._meter.limit:
            probes += await self._probe(arm, self.history.passed, max(2, len(probes)))
            if self._reach(probes, 0.5):
                return False
        return True

    async def _wait_for_scores(self, arm: Arm) -> None:
        waits = 0
        while True:
            probes = await self._probe(arm, self.history.passed, 2)
            if any(probe.score for probe in probes):
                probes = await self._probe(arm, self.history.passed, self._probes_needed())
            if self._meter.limit or self._reach(probes, RECOVERED):
                return
            if all(probe.replayed for probe in probes):
                continue
            if waits >= COLLAPSE_PAUSES and any(probe.answered for probe in probes):
                raise BaselineCollapsed
            reported = any(probe.provider_failure for probe in probes)
            await self._wait(waits, "provider" if reported else "crash", probes)
            waits += 1

    def _probes_needed(self) -> int:
        return min(MOST_PROBES, ceil(EXPECTED_PASSES / max(self.history.assured, 1e-9)))

    def _reach(self, probes: Sequence[Result], share: float) -> bool:
        """Whether the probes that were answered score this share of the usual."""
        scores = [probe.score for probe in probes if probe.answered]
        return any(scores) and sum(scores) >= share * self.history.assured * len(scores)

    async def _probe(self, arm: Arm, cases: Sequence[str], size: int) -> list[Result]:
        groups = [(case, [arm]) for case in self._random.choices(cases, k=size)]
        probes = [results[0] for results in await self._meter.run(groups, probe=True)]
        if arm != "candidate":
            self._count(probes)
        return probes

    def _count(self, baseline_runs: Sequence[Result]) -> None:
        for run in baseline_runs:
            self._baseline_runs += 1
            self._baseline_answers += run.answered
            self._failures_in_a_row = 0 if run.answered else self._failures_in_a_row + 1

    async def _wait(self, waits: int, cause: Cause, probes: Sequence[Result]) -> None:
        if not all(probe.replayed for probe in probes):
            await self._pause(min(2 ** min(waits, 10), LONGEST_PAUSE_S), cause)
