"""What a search needs of the world. The service is one desk; the benchmark's is in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import Field, JsonValue

from terret.api.proposer import Progress, Proposal, Round, SharedPreference, StopCause
from terret.model import Model
from terret_proposer.edits import Attempt
from terret_proposer.strategies.brief import Strategy
from terret_proposer.weaknesses import Outcomes
from terret_trials.config import RunnerConfig
from terret_trials.models import Chat
from terret_trials.runs import Run, RunRequest
from terret_trials.suites.cases import Case


class Stop(Exception):
    """Ends the campaign."""

    def __init__(self, stopped: StopCause, reason: str) -> None:
        super().__init__(reason)
        self.stopped = stopped


@dataclass(frozen=True)
class Materials:
    cases: Sequence[Case]
    runner: RunnerConfig
    strategies: Mapping[str, Strategy]
    code: str = ""
    """The runner's, against which claims about tools are checked."""
    model: Chat | None = None


class Situation(Model):
    """What may change between rounds."""

    best: str
    open: bool = True
    tasks: dict[str, Outcomes] = Field(default_factory=dict)
    preferences: tuple[SharedPreference, ...] = ()


class Step(Model):
    """The outcome of something that must not be done twice, or that might come out differently."""

    value: JsonValue
    cost_usd: float = 0
    notes: tuple[str, ...] = ()


class Desk(Protocol):
    """Whatever records or spends may be called again for the same thing, and then changes nothing."""

    async def situation(self) -> Situation: ...

    async def save(self, files: Mapping[str, str]) -> str: ...

    async def files(self, digest: str) -> Mapping[str, str]: ...

    async def run(self, asks: Sequence[RunRequest]) -> Sequence[Run]: ...

    async def cut_off(self, asks: Sequence[RunRequest]) -> int:
        """How many runs of this batch were started and never reported, in all the tries at it."""

    async def stored(self, digest: str) -> Sequence[Run]: ...

    async def recall(self, name: str) -> Step | None: ...

    async def remember(self, name: str, step: Step) -> None: ...

    async def drop(self, dropped: Sequence[tuple[Proposal, str]]) -> None:
        """Record proposals that go no further, each with its diff."""

    async def submit(self, proposal: Proposal, files: Mapping[str, str]) -> bool:
        """Wait for whether the gate accepts it."""

    async def conclude(self, round: Round, attempts: Sequence[Attempt]) -> None: ...

    async def show(self, progress: Progress) -> None: ...

    async def pause(self, seconds: float) -> None: ...
