"""What the gate shows people, and how much of it each may see."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from terret.events import Actor
from terret.events.gate import Claim, Controls, Decision
from terret.model import Model
from terret_gate.events import Fault
from terret_gate.judging import CanaryVerdict, Finding, Verdict
from terret_runtime.web.principals import Principal

State = Literal[
    "queued", "judging", "closed", "waiting", "canary", "released",
    "declined", "voided", "withdrawn", "rolled back"
]  # fmt: skip
UNDECIDED: tuple[State, ...] = ("queued", "judging")
OPEN: tuple[State, ...] = (*UNDECIDED, "waiting", "canary")


def sees_evidence(caller: Principal) -> bool:
    return not caller.roles.isdisjoint(("reviewer", "auditor"))


def sees_controls(caller: Principal) -> bool:
    return sees_evidence(caller) or "operator" in caller.roles


class Approval(Model):
    actor: Actor
    reason: str
    at: datetime


class Change(Model):
    """A proposal, a change of the controls, an emergency release, a recheck or a pilot, as it stands now."""

    id: str
    kind: Literal["proposal", "controls", "emergency", "recheck", "pilot"]
    state: State
    at: datetime
    authors: list[Actor]
    summary: str
    parent: str | None = None
    digest: str | None = None
    rebased: bool = False
    rejudged: bool = False
    """It awaited review once before, on a verdict that no longer counts."""
    claim: Claim | None = None
    claimed_gain: float | None = None
    campaign: str | None = None
    commit: str | None = None
    ref: str | None = None
    controls: Controls | None = None
    replaces: Controls | None = None
    decision: Decision | Literal["not accepted"] | None = None
    reason: str | None = None
    fault: Fault | None = None
    fault_detail: str | None = None
    evidence: dict[str, JsonValue] | None = None
    approvals: tuple[Approval, ...] = ()
    ending: str | None = None
    """Why it was declined, voided or rolled back, or how its canary ended."""

    def seen_by(self, caller: Principal) -> "Change":
        """An author learns whether it was accepted, and why only where nothing was measured."""
        shown: dict[str, object] = (
            {} if sees_controls(caller) else {"controls": None, "replaces": None, "fault_detail": None}
        )
        if self.fault_detail and sees_controls(caller):
            shown["reason"] = self.fault_detail
        if not sees_evidence(caller) and self.decision not in (None, "dropped"):
            decision = "accepted" if self.decision == "accepted" else "not accepted"
            shown |= {"decision": decision, "reason": None, "evidence": None}
        return self.model_copy(update=shown)


class Totals(Model):
    """The gain and cost of all that approving a change releases: itself, and all that it is built on.

    They are put together from each change's verdict. The whole was not run against the live version.
    """

    changes: int
    gain: float
    """The sum of the gains. Each change was accepted for its gain, so the sum tends to be too high."""
    low: float
    high: float
    """With `low`, the sum of the intervals. It holds the true gain whenever all of them hold theirs."""
    confidence: float
    """A lower bound on the chance of that. It is 1 where every verdict is exact."""
    added_cost: float | None
    """2 means that a run costs three times as much. None where a version's runs cost nothing."""
    gain_from: str | None
    """None for the live version. Otherwise the version before it that was last accepted as better."""
    cost_from: str | None


class Caution(Model):
    """A cause for care that no verdict shows."""

    kind: Literal["repeat", "inspection"]
    """The same was declined, rolled back or voided before, or an author had read held-out cases."""
    change: str
    """The change under review, or one that it is built on."""
    earlier: list[str]
    """The change that it repeats, or those whose runs were read."""
    text: str


class ChangeInReview(Change):
    """A change with what follows from the agent's other changes, as they stand now."""

    release: Totals | None
    """For an accepted proposal that is not live yet. Only those who see evidence get it."""
    cautions: tuple[Caution, ...]
    revision: str | None
    """Names the version, its verdict's terms and all that it releases. Send it back as `expected`."""


class Changes(Model):
    changes: list[ChangeInReview]
    next: int | None
    """Give this as `before` for the older ones."""


class Allowance(Model):
    attempts: int
    attempts_used: int
    budget_usd: float
    spent_usd: float


class CanaryStatus(Model):
    change: str
    digest: str
    share: float
    evidence: CanaryVerdict | None


class Status(Model):
    agent: str
    best: str
    live: str
    serving: str
    """What a rollback would take back: the canary's version, or else the live one."""
    approved: str
    """The last version that has its approvals, which lifting a freeze would release."""
    frozen: bool
    open: bool
    approvals: int
    """How many a change needs."""
    awaiting: list[ChangeInReview]
    queued: list[str]
    canary: CanaryStatus | None
    allowance: Allowance | None
    known: bool | None
    """Whether the digest that was asked about is that of a recorded version."""


class Progress(Model):
    runs: int = 0
    cost_usd: float = 0
    finding: Finding | None = None
    paused: str | None = None


class Course(Progress):
    """A judgement's evidence, run by run: as it grows, and in full once there is a verdict."""

    max_runs: int
    verdict: Verdict | None = None
