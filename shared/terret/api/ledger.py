"""The bodies and replies of the ledger's API. Times are UTC text of one width, so they sort as text."""

from typing import Annotated, Any, Literal

from pydantic import Field

from terret.events import Actor
from terret.events.gate import Controls, Decision
from terret.model import Model

ChangeKind = Literal["registration", "proposal", "emergency", "controls", "rollback"]
ChangeState = Literal[
    "proposed",
    "dropped",
    "accepted",
    "rejected",
    "inconclusive",
    "declined",
    "voided",
    "withdrawn",
    "canary",
    "released",
    "applied",
    "rolled back",
]
"""A rollback that took effect is `applied`, and the changes that it undid are `rolled back`."""
ChangeOutcome = Literal[ChangeState, "refused"]
"""A state that a change came to. `refused` is any of `dropped`, `rejected`, `inconclusive` and `declined`."""
ChangeFlag = Literal["rolled_back", "emergency", "unreviewed", "single_operator", "breach", "erased"]


class Version(Model):
    """A version of a harness."""

    digest: str
    files: dict[str, str]


class CanaryVersion(Version):
    """A version that a share of the users get, chosen by a salted hash."""

    share: float
    salt: str


class LiveVersion(Version):
    """What an agent is served, since when, and by which entry."""

    since: str
    entry: int
    canary: CanaryVersion | None = None


class LivePeriod(Model):
    """One step of an agent's timeline: the digests that were served from some time on."""

    since: str
    entry: int
    digest: str
    canary: str | None


class EntryDescription(Model):
    """What an entry says, in words for people. The wording may change, so programs should read the body."""

    title: str
    people: list[str]
    details: list[str]
    change: str | None
    """The change that it is mainly about."""
    intervention: bool
    """Whether it is outside the usual way from a proposal to its release, as a rollback or a freeze is."""


class Fact(Model):
    """One labelled line about a change."""

    label: str
    text: str


class ChangeDescription(Model):
    """What a change is, in words for people. The wording may change."""

    title: str
    outcome: str
    """What last became of it: by whom, when and why."""
    facts: list[Fact]


class ListedEntry(Model):
    """An entry of the log. One that was erased has no body."""

    index: int
    time: str
    type: str
    agent: str | None
    source: str
    body: dict[str, Any] | None
    erased_by: int | None
    description: EntryDescription


class ListedApproval(Model):
    """One person's approval of a change."""

    actor: Actor
    reason: str
    time: str
    entry: int


class Measurement(Model):
    """The headline of a verdict's evidence, as the gate sent it. All of it is in the verdict's entry."""

    gain: Any
    low: Any
    high: Any
    runs: Any
    suite: str
    baseline: Any = None
    """That version's own score, runs and failures. Older verdicts lack this and the rest."""
    candidate: Any = None
    fixed: Any = None
    broken: Any = None
    uncovered: Any = None
    sharing: Any = None


class ListedChange(Model):
    """A change as it stands now."""

    id: str
    agent: str
    kind: ChangeKind
    authors: list[Actor]
    summary: str
    proposed_at: str
    state: ChangeState
    parent: str | None
    digest: str | None
    controls: Controls | None
    ref: str | None
    commit: str | None
    campaign: str | None
    claim: str | None
    claimed_gain: float | None
    decision: Decision | None
    reason: str | None
    measured: Measurement | None
    approvals: list[ListedApproval]
    released_at: str | None
    released_with: str | None
    """The change whose approval released it: itself, or one that was built on it."""
    flags: list[ChangeFlag]
    entries: list[int]
    diff_entry: int | None
    description: ChangeDescription


class ChangeTrace(ListedChange):
    """A change with its diff and every entry about it."""

    diff: str | None
    history: list[ListedEntry]


class ListedBreach(Model):
    """A breach of the controls, or a loss of entries."""

    entry: int
    time: str
    agent: str | None
    change: str | None
    what: str


class Page(Model):
    """What every paged reply has."""

    next: int | None
    """The `after` of the following page, if there may be one."""
    alarm: str | None
    """Set while the chain is broken. A reply may then end early, and lacks what could not be verified."""


class EntryPage(Page):
    """Entries, oldest first."""

    entries: list[ListedEntry]


class ChangePage(Page):
    """Changes, in the order in which they were proposed."""

    changes: list[ListedChange]


class ExceptionPage(Page):
    """Breaches and losses, oldest first."""

    exceptions: list[ListedBreach]


class VersionDiff(Model):
    """What differs between two recorded versions."""

    old: str
    new: str
    diff: str | None
    """None where the files of either version were erased."""
    changes: list[ListedChange]


class Keys(Model):
    """The keys that verify the ledger's checkpoints."""

    ledger: list[str]
    """All that sign today, oldest first."""
    witness: str | None


class Frontier(Model):
    """The log's tree as it was at some size."""

    size: int = Field(ge=0)
    peaks: list[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]
    """The roots of its perfect subtrees, largest first."""


class ConsistencyProof(Model):
    """The newest checkpoint, and the proof that it extends an earlier one."""

    checkpoint: str
    proof: list[str]


class ChainHealth(Model):
    """Whether any check has found the chain broken, and where."""

    ok: bool
    size: int
    entry: int | None
    """The first that is at fault."""
    error: str | None


class ErasureRequest(Model):
    """Why an entry's body is to be erased."""

    reason: str = Field(min_length=1, max_length=2_000, pattern=r"\S")
    ref: str | None = Field(None, max_length=500)


class Erasure(Model):
    """An entry whose body is erased, and the entry that records it."""

    entry: int
    erased_by: int
