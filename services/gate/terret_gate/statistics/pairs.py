"""Turns drawn cases into pairs of results: in a drawn order, through outages, and from stored runs."""

from collections.abc import Sequence
from random import Random
from typing import Protocol

from terret_gate.statistics.meter import Meter
from terret_gate.statistics.outages import OutageMonitor, Pause
from terret_gate.statistics.question import Arm, Pair, Question, Result
from terret_gate.statistics.sharing import RecordingUse

TRIES = 3
"""How often a deterministic pair is run before its failure stands."""
RARE_FAILURES = 0.01
"""Stored runs are all answers, so they flatter the baseline once runs fail more often than this."""


class StoredRuns:
    """The baseline's stored answers. Each is handed out once, oldest first."""

    def __init__(self, question: Question) -> None:
        self.unread = {
            case: [
                run for run in reversed(runs) if run.answered and (question.deterministic or not run.cached)
            ]
            for case, runs in question.stored.items()
            if case in question.cases
        }
        self.read = 0

    def take(self, case: str) -> Result | None:
        """The oldest unread run of a case, if there is one."""
        unread = self.unread.get(case)
        if not unread:
            return None
        self.read += 1
        return unread.pop()


class PairSource(Protocol):
    """Where a test gets its pairs. Each method has its own."""

    stored_runs: StoredRuns

    @property
    def can_reuse(self) -> bool:
        """Whether stored runs may stand in for the baseline's."""

    @property
    def reads_recordings(self) -> bool:
        """Whether pairs start from the baseline's recordings."""

    async def run(self, cases: Sequence[str], against: Arm, reuse: bool) -> list[Pair]:
        """A pair for each case, in order, until the budget ends. With `reuse`, stored runs stand in."""


class Pairs:
    """Makes a question's pairs, and remembers those that stand."""

    def __init__(self, question: Question, meter: Meter, pause: Pause) -> None:
        self.stored_runs = StoredRuns(question)
        self.monitor = OutageMonitor(question, meter, pause)
        self._meter = meter
        self._recordings = RecordingUse(question)
        self._deterministic = question.deterministic
        self._order = Random(f"{question.seed} {question.number} order")
        self._rounds: list[tuple[Arm, list[Pair]]] = []
        self._known: dict[tuple[Arm, str], Pair] = {}
        """A deterministic runner's pairs, which need not be run twice."""
        self._unconfirmed: list[tuple[Arm, str]] = []
        """Those of them that were made since scores began to look low."""
        self._pairs = 0
        self._failed_pairs = 0

    @property
    def can_reuse(self) -> bool:
        """Whether stored runs may stand in: failures are rare, and recordings are not being read."""
        return self._failed_pairs <= RARE_FAILURES * self._pairs and not self.reads_recordings

    @property
    def reads_recordings(self) -> bool:
        """Whether pairs start from the baseline's recordings."""
        return self._recordings.is_on

    def made(self, against: Arm) -> list[Pair]:
        """Every pair that stands, each once."""
        known = [pair for (arm, _), pair in self._known.items() if arm == against]
        return known + [pair for pairs in self.rounds(against) for pair in pairs]

    def rounds(self, against: Arm) -> list[list[Pair]]:
        """A noisy runner's pairs, grouped by the round in which they ran side by side."""
        return [pairs for arm, pairs in self._rounds if arm == against]

    async def run(self, cases: Sequence[str], against: Arm, reuse: bool) -> list[Pair]:
        """A pair for each case, in order, until the budget ends. A deterministic pair is made once."""
        if not self._deterministic:
            pairs = await self.make(cases, against, reuse)
            self._rounds.append((against, pairs))
            return pairs
        while not self._meter.limit:
            missing = [case for case in dict.fromkeys(cases) if (against, case) not in self._known]
            if not missing:
                break
            for pair in await self.make(missing, against, reuse):
                self._known[against, pair.case] = pair
                self._unconfirmed.append((against, pair.case))
            if self.monitor.is_calm:
                self._unconfirmed.clear()
        return _until_missing([self._known.get((against, case)) for case in cases])

    async def make(self, cases: Sequence[str], against: Arm, reuse: bool) -> list[Pair]:
        """New pairs, even of cases that are known. Those that met an outage are run again after it."""
        done: dict[int, Pair] = {}
        waiting = list(range(len(cases)))
        tries = 0
        while waiting and not self._meter.limit:
            pairs = await self._run_once([cases[index] for index in waiting], against, reuse)
            live = [pair for pair in pairs if not pair.is_playback]
            was_down = await self.monitor.baseline_was_down(live, against)
            if await self.monitor.scores_had_collapsed(live, against):
                self._recordings.is_on = False
                self._forget_unconfirmed()
                continue
            tries += not was_down
            for index, pair in zip(waiting, pairs, strict=False):
                met_outage = was_down and not pair.baseline.answered
                if not met_outage and not self._deserves_retry(pair, tries):
                    done[index] = pair
            waiting = [index for index in waiting if index not in done]
            reuse = False
        self._pairs += len(done)
        self._failed_pairs += sum(not pair.answered for pair in done.values())
        return _until_missing([done.get(index) for index in range(len(cases))])

    def _deserves_retry(self, pair: Pair, tries: int) -> bool:
        """Whether to run a failed pair again, which is done only for a deterministic runner.

        A second try cannot change a deterministic answer, and a lost case would skew an exact verdict.
        """
        return self._deterministic and tries < TRIES and (pair.void or pair.met_outage)

    def _forget_unconfirmed(self) -> None:
        for key in self._unconfirmed:
            del self._known[key]
        self._unconfirmed.clear()

    async def _run_once(self, cases: Sequence[str], against: Arm, reuse: bool) -> list[Pair]:
        stored = [self.stored_runs.take(case) if reuse else None for case in cases]
        orders: list[Sequence[Arm]] = [["candidate"] if run else self._draw_order(against) for run in stored]
        results = await self._meter.run(list(zip(cases, orders, strict=True)), recorded=self.reads_recordings)
        pairs = []
        for case, stored_run, order, runs in zip(cases, stored, orders, results, strict=False):
            by_arm = dict(zip(order, runs, strict=True))
            baseline = stored_run or by_arm[against]
            pairs.append(Pair(case, baseline, by_arm["candidate"], reused=bool(stored_run)))
        self._note_recordings(pairs)
        return await self._check_failures(pairs)

    def _note_recordings(self, pairs: Sequence[Pair]) -> None:
        """Note the recordings that these pairs read, and set aside the stored runs of their cases.

        A recording is one of the case's stored runs, which must not be read a second time.
        """
        self._recordings.note(pairs)
        for pair in pairs:
            if pair.candidate.recorded:
                self.stored_runs.unread.pop(pair.case, None)

    def _draw_order(self, against: Arm) -> Sequence[Arm]:
        """The two arms in a random order, since the second may find a cache warm or a rate limit spent."""
        return [against, "candidate"] if self._order.random() < 0.5 else ["candidate", against]

    async def _check_failures(self, pairs: list[Pair]) -> list[Pair]:
        """Run the baseline afresh wherever the candidate failed beside a stored run. It may fail too."""
        unchecked = [index for index, pair in enumerate(pairs) if pair.reused and not pair.answered]
        checks = await self._meter.run([(pairs[index].case, ["baseline"]) for index in unchecked])
        for index, [baseline] in zip(unchecked, checks, strict=False):
            pairs[index] = pairs[index]._replace(baseline=baseline, reused=False)
        return pairs if len(checks) == len(unchecked) else pairs[: unchecked[len(checks)]]


def _until_missing(pairs: Sequence[Pair | None]) -> list[Pair]:
    end = pairs.index(None) if None in pairs else len(pairs)
    return [pair for pair in pairs[:end] if pair]
