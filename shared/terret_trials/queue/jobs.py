"""Jobs on a service's work queue, and the reports that workers give of them.

A job names runs by number and carries no text. Before a worker starts one it claims it from the asker, so no
run is paid for that nobody awaits, and a job that is queued twice runs once. Results go to the database.
"""

from typing import Literal, NamedTuple

import msgspec

from terret_trials.queue.repository import RunKey
from terret_trials.runs import Cap

JOB_S = 0.1
"""How long a job of fast runs should take: long beside its own cost, and short beside a batch."""
HEARTBEAT_S = 2.0


class Pairing(NamedTuple):
    """A `Sharing` as a job carries it, with its case by position."""

    partner: RunKey
    recording: str | None
    baseline: str | None
    reads: bool


class Job(msgspec.Struct, frozen=True):
    """Some runs for one worker to make in turn. `asker` is the subject that takes its reports."""

    id: int
    asker: str
    setup: tuple[str, str, str]
    harnesses: list[str]
    runs: list[tuple[int, int, int]]
    """The harness by its index, the case by its position, and the trial."""
    trace: str | None = None
    rules: int = 1
    cap: Cap | None = None
    pairings: dict[int, Pairing] = {}
    """By the index of a pair's first run. Its second run is named only here."""

    @property
    def size(self) -> int:
        """How many runs it stands for."""
        return len(self.runs) + len(self.pairings)

    @property
    def keys(self) -> list[RunKey]:
        """The job's runs, in order."""
        return [RunKey(self.harnesses[harness], position, trial) for harness, position, trial in self.runs]


class Report(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a worker tells the asker about a job."""

    job: int
    state: Literal["claimed", "working", "done", "broken", "unavailable"]
    finished: int = 0
    """How many of the job's runs, from its start, are stored."""
    pace_s: float = 0
    cost_usd: float = 0
    error: str = ""
    lost_usd: float = 0
    """The part of `cost_usd` that was paid for a run which an error then kept from being stored."""
    worker: str = ""
    """Who claims the job."""
