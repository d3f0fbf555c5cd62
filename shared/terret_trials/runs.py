"""A run: one harness on one case, once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import JsonValue

from terret.errors import Invalid
from terret.model import AgentName, Model, Score
from terret_trials.suites.cases import Case

RUN_RULES = 2
"""The version of how runs are made and scored. Raise it when a built-in scorer changes its meaning."""


class Setup(Model):
    """What runs must have in common to be compared. The suite and the runner are digests."""

    agent: AgentName
    suite: str
    runner: str
    rules: int = 1
    """The `RUN_RULES` of its runs. Those made under older rules can be read, and are never reused."""


class RunRequest(NamedTuple):
    """Names a run within a setup. Asking again gives the stored run; a new trial number gives a fresh one."""

    harness: str
    case: str
    trial: int = 0


class Sharing(NamedTuple):
    """Makes a run the first of a pair that shares its model's replies."""

    partner: RunRequest
    """The second run, of the same case."""
    recording: str | None = None
    """Names the pair's recording among those of the case. It is stored if it is missing."""
    baseline: str | None = None
    """The version that is recorded, and that no old reply may disfavour. By default the first is recorded."""
    reads: bool = True
    """Whether the pair starts from the recording, where that is stored."""


class Cap(NamedTuple):
    """The most that may be paid for the model calls of all the runs that name one account."""

    account: str
    usd: float
    earlier_usd: float = 0
    """The part of `usd` that was spent before the account was opened."""


@dataclass(frozen=True)
class RunTask:
    """All that a worker needs to make one run: a version with its files, a case and a trial."""

    digest: str
    files: Mapping[str, str]
    case: Case
    case_number: int
    """The case's place in its suite, from 1. An error names a held-out case by this alone."""
    trial: int
    labels: tuple[str, ...] = ()
    """The labels that the suite's cases choose from, for the `contains` scorer."""
    told_trial: int | None = None
    now: str | None = None
    """The trial number and the time that the agent is told, where it shares replies with other runs."""


RunFields = dict[str, Any]
"""The fields of a `Run` that a worker has filled in so far. They are stored as JSON."""


def paid_usd(run: RunFields) -> float:
    """What has been paid for a run."""
    return float(run.get("cost_usd", 0) - run.get("saved_usd", 0))


class Run(Model):
    """One finished run.

    `output`, `trace` and `error` may quote the case, so a held-out run's stay inside the gate.
    """

    harness: str
    case: str
    trial: int
    score: Score
    output: JsonValue = None
    trace: JsonValue = None
    cost_usd: float = 0
    saved_usd: float = 0
    """The part of `cost_usd` that was not paid, since another run had paid for those replies."""
    calls: int = 0
    """How many model calls the agent made through the gateway."""
    metered: bool = False
    """Whether the gateway watched the agent, so that its cost is known even if it failed."""
    capped_at_usd: float | None = None
    """The cap that stopped the run before it had a score. It is then a `provider_failure` too."""
    seconds: float = 0
    cached: bool = False
    provider_failure: bool = False
    failure: Literal["crash", "timeout"] | None = None
    error: str | None = None
    feedback: str | None = None
    """What the runner, the scorer or the judge said of the answer. A held-out run has none."""
    shared_calls: int = 0
    """How many replies it had in common with the other run of its pair."""
    diverged_at: int | None = None
    """The call, from 1, at which the requests of its pair's runs first differed."""
    recorded: bool = False
    """Its pair used replies from a stored recording."""
    rescored: bool = False
    """Its scorer failed on its output before it gave a score."""
    protection: str = "none"
    """What confined the run: `landlock`, `remote` for one that was made elsewhere, or `none`."""


class BrokenRunner(Invalid):
    """A runner or a scorer cannot start, or answers in the wrong shape. The text holds nothing held-out."""
