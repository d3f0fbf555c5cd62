"""The bodies and replies of the proposer's API. Every gain in them is a claim from dev runs.

The body that configures an agent holds a suite and a runner, so it is `terret_trials.proposer_project`'s.
"""

import hashlib
from functools import cached_property
from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from terret.events import Actor
from terret.events.gate import Claim
from terret.model import Model, Score


class CampaignRequest(Model):
    """Asks for a campaign. It may lower the project's limits, and never raise them."""

    rounds: int | None = Field(None, ge=1)
    budget_usd: float | None = Field(None, gt=0)
    seed: int | None = Field(None, ge=0, lt=2**53)
    survey_only: bool = False
    """Look for weaknesses, and propose nothing."""


class Preflight(Model):
    """What can be known of a campaign before it spends anything."""

    cases: int
    strategies: list[str]
    rounds: int
    budget_usd: float
    usd_per_run: float | None
    warnings: list[str]


class SetValue(Model):
    """Sets a value in JSON, YAML, TOML or front matter, provided that it is still `old`."""

    kind: Literal["set"] = "set"
    file: str
    key: tuple[str | int, ...]
    old: bool | int | float | str | None
    new: bool | int | float | str


class Replace(Model):
    """Replaces the one occurrence of `old` in a file, or in a text in it. An empty `old` adds to the end."""

    kind: Literal["replace"] = "replace"
    file: str
    key: tuple[str | int, ...] | None = None
    old: str
    new: str


class AddFile(Model):
    """Adds a file that the harness lacks."""

    kind: Literal["add"] = "add"
    file: str
    key: None = None
    old: Literal[""] = ""
    new: str


Change = SetValue | Replace | AddFile
"""`kind` tells them apart in storage. A change with a key that was stored without one reads as a SetValue."""


class Edit(Model):
    """One small change to a harness, with the reasons for it."""

    changes: tuple[Change, ...] = Field(min_length=1)
    summary: str = Field(min_length=1)
    mechanism: str = ""
    """The one reason why it should work."""
    weakness: str = ""
    evidence: tuple[str, ...] = ()
    """The dev cases that show the weakness."""
    prediction: str = ""
    claim: Literal["better", "no-worse"] = "better"
    """An edit that is wanted for its own sake claims only to do no harm, and is not raced."""
    strategy: str = ""

    @cached_property
    def id(self) -> str:
        """A digest of the changes, which is the same whoever suggests them and why."""
        # Without `kind`, so that edits stored without one are still recognised.
        changes = "".join(change.model_dump_json(exclude={"kind"}) for change in self.changes)
        return hashlib.sha256(changes.encode()).hexdigest()[:12]


class Proposal(Model):
    """Some edits that a campaign sent to the gate, or dropped."""

    id: str
    round: int
    parent: str
    digest: str | None = None
    summary: str
    edits: tuple[Edit, ...]
    claim: Claim = "better"
    claimed_gain: float | None = None
    decision: Literal["accepted", "not accepted", "dropped"] | None = None
    """None while the gate judges it."""
    reason: str = ""
    """Why it was dropped. The gate gives an author no reasons."""


Cause = Literal["wrong answer", "flaky", "out of turns", "tool error", "crash", "timeout", "provider", "task"]


class Weakness(Model):
    """Failed runs that have one cause."""

    cause: Cause
    title: str
    outside: bool
    """The cause is in a tool, the runner or a provider. A setting may soften it; no wording will."""
    runs: int
    cases: int
    cost_usd: float
    examples: tuple[str, ...] = ()
    """Ids of runs."""
    feedback: tuple[str, ...] = ()
    """What the scorer or the runner most often said of these runs."""


class SharedPreference(Model):
    """A preference that many users share."""

    aspect: str
    value: str
    task: str | None
    instruction: str
    users: int


class WeaknessReport(Model):
    """Where the best version fails, by its stored dev runs and by outcomes in production."""

    version: str
    runs: int
    cases: int
    score: float | None
    weaknesses: list[Weakness]
    preferences: list[SharedPreference]
    """A campaign offers those that the harness lacks."""


class RetryGain(Model):
    """What running the agent again after a failure gains, if something always knew the better answer."""

    gain: float
    added_usd_per_case: float


class Round(Model):
    """What one round of a campaign found and spent."""

    number: int
    parent: str
    score: float
    """The parent's, on the dev cases that were surveyed."""
    retry: RetryGain
    weaknesses: tuple[Weakness, ...]
    notes: tuple[str, ...] = ()
    """What went wrong without stopping it, such as a model's reply that could not be used."""
    runs: int
    cost_usd: float


class Progress(Model):
    """What a campaign is doing now, and what it has spent."""

    round: int = 0
    doing: str = "starting"
    runs: int = 0
    cost_usd: float = 0


StopCause = Literal[
    "rounds",
    "exhausted",
    "stalled",
    "budget",
    "closed",
    "cancelled",
    "tripwire",
    "broken",
    "gate",
    "unavailable",
]


class CampaignSummary(Model):
    """A campaign, as a list shows it."""

    id: str
    agent: str
    number: int
    started_by: Actor
    started_at: AwareDatetime
    stopped: StopCause | None
    """None while it runs."""
    runs: int
    cost_usd: float


class CampaignReport(CampaignSummary):
    """A campaign, with its rounds and proposals."""

    reason: str
    progress: Progress
    seed: int
    budget_usd: float
    rounds: tuple[Round, ...]
    proposals: tuple[Proposal, ...]


class RunSummary(Model):
    """A dev run, as a list shows it."""

    id: str
    case: str
    score: float
    cost_usd: float
    seconds: float
    output: str


class RunList(Model):
    """One page of a version's dev runs."""

    version: str
    total: int
    runs: list[RunSummary]


class RunDetail(Model):
    """A dev run, with its trace and its case."""

    harness: str
    case: str
    trial: int
    score: Score
    output: JsonValue = None
    trace: JsonValue = None
    cost_usd: float = 0
    seconds: float = 0
    cached: bool = False
    provider_failure: bool = False
    failure: Literal["crash", "timeout"] | None = None
    error: str | None = None
    feedback: str | None = None
    protection: str = "none"
    id: str
    input: JsonValue
    expected: JsonValue
