"""Keeps each edit's fate, and puts every proposal on the record, also one that goes no further."""

import hashlib
from collections.abc import Mapping, Sequence
from math import sqrt

from terret import harness
from terret.api.proposer import Edit, Proposal
from terret.errors import Refused
from terret.events.gate import Claim
from terret_proposer.edits import Attempt, Estimate, Fate, apply, fits, place
from terret_proposer.report import Plan
from terret_proposer.search.desk import Desk
from terret_proposer.traces import clipped


class Record:
    def __init__(self, plan: Plan, desk: Desk) -> None:
        self._campaign, self._desk = plan.campaign, desk
        self.history = {attempt.edit.id: attempt for attempt in plan.history}
        self.round, self.parent = 0, ""
        self.files: Mapping[str, str] = {}
        self._changed: dict[str, Attempt] = {}
        self._on_record: set[str] = set()

    def mark(self, edit: Edit, fate: Fate, reason: str = "", estimate: Estimate | None = None) -> None:
        self.history[edit.id] = self._changed[edit.id] = Attempt(
            edit=edit,
            fate=fate,
            campaign=self._campaign,
            parent=self.parent,
            reason=reason,
            estimate=estimate or self.estimate(edit),
        )

    def estimate(self, edit: Edit) -> Estimate | None:
        """What earlier runs said of it. Those on another version count half."""
        earlier = self.history.get(edit.id)
        if not (earlier and earlier.estimate):
            return None
        return earlier.estimate if earlier.parent == self.parent else halved(earlier.estimate)

    def gain(self, edit: Edit) -> float:
        estimate = self.estimate(edit)
        return estimate.gain if estimate else 0

    def take_changes(self) -> list[Attempt]:
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def is_settled(self, edit: Edit) -> bool:
        """Whether this campaign has had its say on it."""
        earlier = self.history.get(edit.id)
        closed = earlier is not None and earlier.fate not in ("open", "lost")
        return closed and edit.id in self._on_record

    def proposal(
        self, edits: Sequence[Edit], claim: Claim, gain: float | None, digest: str | None
    ) -> Proposal:
        name = f"{self._campaign} {self.round} {digest} {[edit.id for edit in edits]}"
        self._on_record.update(edit.id for edit in edits)
        return Proposal(
            id=hashlib.sha256(name.encode()).hexdigest()[:12],
            round=self.round,
            parent=self.parent,
            digest=digest,
            summary=clipped("; ".join(edit.summary for edit in edits), 500),
            edits=tuple(edits),
            claim=claim,
            claimed_gain=None if gain is None else round(max(-1, min(gain, 1)), 3) or 0.0,
        )

    async def drop(self, reasons: Sequence[tuple[Sequence[Edit], str, float | None]]) -> None:
        """Each is some edits, why they go no further, and their gain. A single edit is recorded once."""
        dropped = [
            (
                self.proposal(edits, edits[0].claim, gain, None).model_copy(
                    update={"decision": "dropped", "reason": reason}
                ),
                self._diff(edits),
            )
            for edits, reason, gain in reasons
            if len(edits) > 1 or edits[0].id not in self._on_record
        ]
        if dropped:
            await self._desk.drop(dropped)

    async def drop_open(self, reason: str, unless_it_fits: Mapping[str, str] | None = None) -> None:
        """Record this campaign's undecided edits. Those that still fit stay open for a later one."""
        mine = [a for a in self.history.values() if a.fate == "open" and a.campaign == self._campaign]
        leaving = [a for a in mine if not (unless_it_fits and fits(a.edit, unless_it_fits))]
        await self.drop([([a.edit], reason, a.estimate.gain if a.estimate else None) for a in leaving])
        for attempt in leaving if unless_it_fits else ():
            self.mark(attempt.edit, "dropped", reason)

    def _diff(self, edits: Sequence[Edit]) -> str:
        try:
            return harness.diff(self.files, apply(edits, self.files))
        except Refused:  # it does not fit the files, so the record shows what it meant to do
            changes = [change for edit in edits for change in edit.changes]
            old, new = ({place(c): f"{getattr(c, side)}\n" for c in changes} for side in ("old", "new"))
            return harness.diff(old, new)


def halved(estimate: Estimate) -> Estimate:
    """The same estimate, as if from half the runs."""
    return Estimate(gain=estimate.gain, error=estimate.error * sqrt(2))
