"""What a search needs of the world. The service implements it; tests and benchmarks do so in memory."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from terret.api.proposer import Progress, Proposal, Round, StopCause
from terret_proposer.domain.values import Attempt, RoundContext, StepResult
from terret_proposer.strategies.brief import Strategy
from terret_trials.config import RunnerConfig
from terret_trials.models import Chat
from terret_trials.runners.editing import Assignment
from terret_trials.runs import Run, RunRequest, Sharing
from terret_trials.suites.cases import Case

GATE_IS_CLOSED = (
    "The gate has spent its attempts or its budget, which a reviewer can renew, or the agent is retired."
)

RunCodingAgent = Callable[[str, Assignment, int, float], Awaitable[Run]]
"""Takes a version's digest, what is asked, the round, and the dollars that may be spent."""


class StopCampaign(Exception):
    """Ends the campaign. Its message is the reason that people read."""

    def __init__(self, stopped: StopCause, reason: str) -> None:
        super().__init__(reason)
        self.stopped = stopped


@dataclass(frozen=True)
class SearchInputs:
    """What a search works with, beside its plan."""

    cases: Sequence[Case]
    runner: RunnerConfig
    strategies: Mapping[str, Strategy]
    code: str = ""
    """The runner's, against which claims about tools are checked."""
    model: Chat | None = None
    run_coding_agent: RunCodingAgent | None = None


class SearchPort(Protocol):
    """A search's I/O. Whatever records or spends is idempotent."""

    async def round_context(self) -> RoundContext:
        """What is known of the agent now."""

    async def save_harness(self, files: Mapping[str, str]) -> str:
        """Store a version, and return its digest."""

    async def load_harness(self, digest: str) -> Mapping[str, str]:
        """A stored version's files."""

    async def run(
        self, requests: Sequence[RunRequest], sharing: Mapping[RunRequest, Sharing]
    ) -> Sequence[Run]:
        """Make a batch of dev runs, or find them stored."""

    async def cut_off(self, requests: Sequence[RunRequest]) -> int:
        """How many runs of this batch were started and never reported, in all the tries at it."""

    async def stored_runs(self, digest: str) -> Sequence[Run]:
        """A version's runs, from this campaign and earlier ones."""

    async def load_step(self, name: str) -> StepResult | None:
        """A step's result, if it was taken before."""

    async def save_step(self, name: str, step: StepResult) -> None:
        """Keep a step's result for a replay."""

    async def drop(self, dropped: Sequence[tuple[Proposal, str]]) -> None:
        """Record proposals that go no further, each with its diff."""

    async def submit(self, proposal: Proposal, files: Mapping[str, str]) -> bool:
        """Send a proposal to the gate, and wait for whether it is accepted."""

    async def conclude_round(self, round: Round, attempts: Sequence[Attempt]) -> None:
        """Record a round, and the attempts whose fate it changed."""

    async def report_progress(self, progress: Progress) -> None:
        """Show what the campaign is doing."""

    async def pause(self, seconds: float) -> None:
        """Let that much time pass."""
