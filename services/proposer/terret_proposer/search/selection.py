"""Chooses what the gate is sent, and draws the lesson from its answer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from terret.api.proposer import Edit
from terret.events.gate import Claim
from terret_proposer.edits import NO_EVIDENCE, Estimate, apply, fits
from terret_proposer.report import Plan
from terret_proposer.search.lab import Lab
from terret_proposer.search.race import SAVING, Confirmation, Race, confirm
from terret_proposer.search.record import Record, halved

ROUND_SHARE = 0.9
"""Of the runs that the budget still buys. The rest lets the next round go on after a refusal."""
CONFIRM_SHARE = 0.12
SMALLEST_CONFIRMATION = 16
PRECISION = 4.0
"""A round of PRECISION / min_gain² pairs measures each edit to about a quarter of `min_gain`."""
MOST_PAIRS = 10_000


class Option(NamedTuple):
    edits: list[Edit]
    claim: Claim
    expected: Estimate | None


class Selection:
    """One round's. At most one proposal goes to the gate, since an acceptance moves the parent."""

    def __init__(self, plan: Plan, lab: Lab, record: Record, edits: Sequence[Edit]) -> None:
        self._lab, self._record, self._edits, self._unit = lab, record, edits, plan.min_gain
        entrants = [(edit, record.estimate(edit)) for edit in edits if edit.claim == "better"]
        self._race = Race(lab, plan, record.files, entrants)
        self._pairs = int(
            min(PRECISION / self._unit**2, MOST_PAIRS, ROUND_SHARE * lab.purse.affordable() / 2)
        )
        self._confirmation = max(SMALLEST_CONFIRMATION, int(CONFIRM_SHARE * self._pairs))

    async def run(self) -> bool:
        """Gives whether anything was worth the gate's time."""
        await self._race.run(self._pairs - self._confirmation, reserve=2 * self._confirmation)
        await self._drop_losers()
        for option in list(self._options()):
            if await self._send(option):
                return True
        return False

    async def _drop_losers(self) -> None:
        race = self._race
        hopeful = {*race.running(), *race.bundle()}
        savers = race.savers()
        leaving: list[tuple[list[Edit], str, float | None]] = []
        for index, edit in enumerate(race.edits):
            if index in hopeful:
                self._record.mark(edit, "open", estimate=race.gains.evidence(index))
            elif race.met_blank_stage:
                self._record.mark(edit, "dropped", NO_EVIDENCE)
                leaving.append(([edit], NO_EVIDENCE, None))
            else:
                self._record.mark(edit, "lost", estimate=race.gains.evidence(index))
                if index not in savers:
                    gain = float(race.gains.mean[index])
                    leaving.append(([edit], "It did not help on the dev suite.", gain))
        if race.met_blank_stage:
            self._lab.journal.notes.append(
                "Every version scored 0 in a stretch of dev runs. `terret runs --failed` may show why."
            )
        await self._record.drop(leaving)

    def _options(self) -> Iterator[Option]:
        race, record = self._race, self._record
        if race.total(bundle := race.bundle()).gain >= self._unit:
            yield Option([race.edits[index] for index in sorted(bundle)], "better", race.total(bundle))
        yield from (Option([edit], "no-worse", None) for edit in self._edits if edit.claim == "no-worse")
        # A suspect may not have been to blame. Once the others have had their turn, it is judged alone.
        for edit in (attempt.edit for attempt in record.history.values() if attempt.fate == "suspect"):
            if record.gain(edit) >= self._unit and fits(edit, record.files):
                yield Option([edit], "better", record.estimate(edit))
        if savers := race.savers():
            yield Option([race.edits[index] for index in sorted(savers)], "cheaper", race.total(savers))

    async def _send(self, option: Option) -> bool:
        lab, record = self._lab, self._record
        files = apply(option.edits, record.files)
        digest = await lab.save(files, option.edits)
        await lab.journal.show("confirming on fresh runs")
        size = int(min(self._confirmation, lab.purse.affordable() / 2))
        found = await confirm(lab, record.parent, digest, size, option.expected)
        if doubt := self._doubt(option.claim, found):
            await self._unconfirmed(option, found, doubt)
            return False
        await lab.journal.show("waiting for the gate")
        if await lab.desk.submit(record.proposal(option.edits, option.claim, found.gain, digest), files):
            for edit in option.edits:
                record.mark(edit, "accepted")
            await record.drop_open("Another edit has taken its place.", unless_it_fits=files)
        else:
            self._refused(option)
        return True

    def _doubt(self, claim: Claim, found: Confirmation) -> str | None:
        if not found.pairs:
            return "Its fresh runs all came from a cache, failed or scored 0, so they confirm nothing."
        if found.gain < (self._unit if claim == "better" else -self._unit - found.error):
            return f"Fresh dev runs put its gain at {100 * found.gain:+.1f} points, too little for the gate."
        if claim == "cheaper" and found.saving < SAVING:
            return f"Fresh dev runs put its saving at {found.saving:.0%}, too little for the gate."
        return None

    async def _unconfirmed(self, option: Option, found: Confirmation, doubt: str) -> None:
        """Edits from the race go back to it, each marked down by as much as their bundle fell short."""
        record = self._record
        # Runs that confirm nothing leave each edit as it stood.
        for edit in option.edits if found.pairs else ():
            estimate, raced = record.estimate(edit), record.history[edit.id].fate == "open"
            if option.claim == "better" and raced and estimate and option.expected:
                gain = estimate.gain * max(found.gain, 0) / option.expected.gain
                record.mark(edit, "open", doubt, Estimate(gain=gain, error=estimate.error))
            else:
                record.mark(edit, "dropped", doubt)
        await record.drop([(option.edits, doubt, found.gain)])

    def _refused(self, option: Option) -> None:
        record = self._record
        if option.claim == "better" and len(option.edits) > 1:
            # The gate names no culprit. An edit that wins on dev alone is most likely the biggest winner.
            record.mark(max(option.edits, key=record.gain), "suspect")
        else:
            for edit in option.edits:
                record.mark(edit, "refused")
        if option.edits[0] in self._race.edits:
            # The others were measured beside an edit that is now gone, and that may have done their work.
            for attempt in (record.history[edit.id] for edit in self._race.edits):
                if attempt.fate in ("open", "lost") and attempt.estimate:
                    record.mark(attempt.edit, attempt.fate, estimate=halved(attempt.estimate))
