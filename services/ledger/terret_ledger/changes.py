"""What the ledger knows of a change, and of an agent."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from terret.events import Actor
from terret.events.gate import Controls, Decision

Kind = Literal["registration", "proposal", "emergency", "controls", "rollback"]
State = Literal[
    "proposed", "dropped", "accepted", "rejected", "inconclusive", "declined", "voided", "withdrawn",
    "canary", "released", "applied", "rolled back",
]  # fmt: skip
"""A rollback that took effect is `applied`, and the changes that it undid are `rolled back`."""
Flag = Literal["rolled_back", "emergency", "unreviewed", "single_operator", "breach", "erased"]


@dataclass(slots=True)
class Approval:
    actor: Actor
    reason: str
    time: str
    entry: int


@dataclass(slots=True)
class Measurement:
    """The headline of the gate's evidence. All of it is in the verdict's entry."""

    gain: object
    low: object
    high: object
    runs: object
    suite: str
    baseline: object = None
    """That version's own score, runs and failures. Older verdicts lack this and the rest."""
    candidate: object = None
    fixed: object = None
    broken: object = None
    uncovered: object = None

    def facts(self) -> list[tuple[str, str]]:
        """Each version's own results and the cases that changed, as labelled sentences for a page."""
        facts = []
        for name, totals in (("Baseline", self.baseline), ("Candidate", self.candidate)):
            if isinstance(totals, dict):
                score = totals.get("score")
                shown = f"{100 * score:.1f}" if isinstance(score, int | float) else "No score"
                facts.append(
                    (name, f"{shown} in {totals.get('runs')} runs, of which {totals.get('failed')} failed")
                )
        if self.fixed is not None:
            facts.append(("Cases", f"{self.fixed} fixed, {self.broken} broken"))
        if isinstance(self.uncovered, list) and self.uncovered:
            facts.append(("Not covered", ", ".join(map(str, self.uncovered))))
        return facts


@dataclass(slots=True)
class Change:
    id: str
    agent: str
    kind: Kind
    authors: list[Actor]
    summary: str
    proposed_at: str
    state: State = "proposed"
    parent: str | None = None
    digest: str | None = None
    controls: Controls | None = None
    ref: str | None = None
    commit: str | None = None
    campaign: str | None = None
    claim: str | None = None
    claimed_gain: float | None = None
    decision: Decision | None = None
    reason: str | None = None
    measured: Measurement | None = None
    approvals: list[Approval] = field(default_factory=list)
    released_at: str | None = None
    released_with: str | None = None
    """The change whose approval released it: itself, or one that was built on it."""
    flags: list[Flag] = field(default_factory=list)
    entries: list[int] = field(default_factory=list)
    diff_entry: int | None = None

    def copy(self) -> "Change":
        return replace(self, approvals=[*self.approvals], flags=[*self.flags], entries=[*self.entries])

    def flag(self, flag: Flag) -> None:
        if flag not in self.flags:
            self.flags.append(flag)


@dataclass(slots=True)
class Breach:
    entry: int
    time: str
    agent: str | None
    change: str | None
    what: str


class Canary(NamedTuple):
    digest: str
    share: float
    salt: str


class Serving(NamedTuple):
    """What an agent is served from some time on."""

    since: str
    entry: int
    sequence: int
    at: str
    """With `sequence`, where and when the gate said so. They hold across epochs."""
    digest: str
    canary: Canary | None = None


class Lineage(NamedTuple):
    """The changes that a live version is made of: its own, and those of the version before it."""

    digest: str
    changes: list[Change]
    reviewed: bool
    before: "Lineage | None"


@dataclass
class Agent:
    controls: Controls
    lineage: Lineage
    once_live: dict[str, Lineage]
    timeline: list[Serving] = field(default_factory=list)
    changes: dict[str, Change] = field(default_factory=dict)
    """Those that the gate told of, which alone can be grounds."""
    holders: dict[str, list[int]] = field(default_factory=dict)
    """The entries that have the files of a version."""
    emergencies: list[Change] = field(default_factory=list)
    frozen: bool = False
    tried: list[Change] = field(default_factory=list)
    """The chain of the last canary, which was approved when it started."""

    @property
    def live(self) -> str:
        return self.lineage.digest
