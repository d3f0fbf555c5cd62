"""Jobs on a service's work queue, and how the one who asked follows them.

A job names runs by number and carries no text. Before a worker starts one it claims it from the asker, so no
run is paid for that nobody awaits, and a job that is queued twice runs once. Results go to the database.
"""

import asyncio
import contextlib
import logging
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Literal

import msgspec
from nats.aio.msg import Msg

from terret.errors import Unavailable
from terret_runtime.messaging.bus import Bus
from terret_runtime.messaging.topology import JOBS, signal
from terret_runtime.retry import OUTAGES
from terret_runtime.telemetry import traceparent
from terret_trials.queue.repository import Key
from terret_trials.runs import BrokenRunner, Setup

logger = logging.getLogger("terret.trials")

JOB_S = 0.1
"""How long a job of fast runs should take: long beside its own cost, and short beside a batch."""
MAX_JOB_RUNS = 1_000
MAX_UNCLAIMED = 8
"""An asker queues another job when one is claimed. So the queue stays short, and askers take turns."""
BEAT_S = 2.0
LAPSE_S = 3.5 * BEAT_S
"""A claim that was not renewed for this long is void. JetStream delivers the job again a little later."""
SILENCE_S, LONGEST_SILENCE_S = 12.0, 120.0


class Job(msgspec.Struct, frozen=True):
    id: int
    asker: str
    setup: tuple[str, str, str]
    harnesses: list[str]
    runs: list[tuple[int, int, int]]
    """The harness by its index, the case by its position, and the trial."""
    trace: str | None = None
    rules: int = 1

    @property
    def keys(self) -> list[Key]:
        return [(self.harnesses[harness], position, trial) for harness, position, trial in self.runs]


class Report(msgspec.Struct, frozen=True, omit_defaults=True):
    job: int
    state: Literal["claimed", "working", "done", "broken", "unavailable"]
    finished: int = 0
    """How many of the job's runs, from its start, are stored."""
    pace_s: float = 0
    cost_usd: float = 0
    error: str = ""
    lost_usd: float = 0
    """The part of `cost_usd` that was paid for a run which an error then kept from being stored."""


@dataclass
class Sent:
    job: Job
    heard: float | None = None
    claimed: bool = False


class Batch:
    """Has workers make some runs. `paces` holds the seconds that a run of each runner last took."""

    def __init__(
        self,
        bus: Bus,
        setup: Setup,
        keys: Iterable[Key],
        paces: dict[str, float],
        paid: Callable[[float], None],
    ) -> None:
        self._bus, self._setup, self._paces, self._paid = bus, setup, paces, paid
        self._subject = signal(bus.service, f"jobs.{secrets.token_hex(8)}")
        self._waiting = deque(keys)
        self._sent: dict[int, Sent] = {}
        self._ids = count()
        self._news = asyncio.Event()
        self._heard, self._patience = time.monotonic(), SILENCE_S
        self._error: Exception | None = None
        self._reclaimed = 0
        self.lost_usd = 0.0

    @property
    def unattended(self) -> bool:
        return self._patience > SILENCE_S

    @property
    def cut_off(self) -> int:
        """Runs that a worker claimed and has not reported, so they may have been paid for."""
        return self._reclaimed + sum(len(sent.job.runs) for sent in self._sent.values() if sent.claimed)

    async def complete(self) -> None:
        async with self._bus.listening(self._subject, self._hear):
            while self._error is None and (self._waiting or self._sent):
                self._news.clear()
                for job in self._lost() + self._next():
                    await self._queue(job)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(BEAT_S):
                        await self._news.wait()
        if self._error:
            raise self._error

    def _next(self) -> list[Job]:
        size = max(1, min(MAX_JOB_RUNS, int(JOB_S / self._paces.get(self._setup.runner, JOB_S))))
        room = MAX_UNCLAIMED - sum(sent.heard is None for sent in self._sent.values())
        jobs: list[Job] = []
        while self._waiting and len(jobs) < room:
            keys = [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]
            index = {harness: n for n, harness in enumerate({key[0] for key in keys})}
            runs = [(index[harness], position, trial) for harness, position, trial in keys]
            setup = (self._setup.agent, self._setup.suite, self._setup.runner)
            job = Job(next(self._ids), self._subject, setup, [*index], runs, traceparent(), self._setup.rules)
            self._sent[job.id] = Sent(job)
            jobs.append(job)
        return jobs

    def _lost(self) -> list[Job]:
        """Jobs of which nothing is heard: a stream can be lost, and so can a worker's last report."""
        now = time.monotonic()
        lost = [sent for sent in self._sent.values() if sent.heard and now - sent.heard > SILENCE_S]
        if now - self._heard > self._patience:
            logger.warning("No worker has taken a job for %.0f s.", now - self._heard)
            self._heard, self._patience = now, min(2 * self._patience, LONGEST_SILENCE_S)
            lost = list(self._sent.values())
        for sent in lost:
            sent.heard = None
        return [sent.job for sent in lost]

    async def _queue(self, job: Job) -> None:
        # The claim is the receipt, so there is no waiting for the stream's.
        with contextlib.suppress(*OUTAGES):
            await self._bus.nats.publish(JOBS[self._bus.service].subject, msgspec.json.encode(job))

    async def _hear(self, message: Msg) -> None:
        report, now = msgspec.json.decode(message.data, type=Report), time.monotonic()
        sent = self._sent.get(report.job)
        if report.state == "claimed" and sent and sent.heard and now - sent.heard < LAPSE_S:
            sent = None
        if sent:
            if report.state == "claimed":
                self._reclaimed += len(sent.job.runs) * sent.claimed
                sent.claimed = True
            sent.heard = self._heard = now
            self._patience = SILENCE_S
            self._note(report)
            self._news.set()
        if message.reply:
            await message.respond(b"go" if sent else b"")

    def _note(self, report: Report) -> None:
        self._paid(report.cost_usd)
        self.lost_usd += report.lost_usd
        if report.state == "done":
            self._waiting.extendleft(reversed(self._sent.pop(report.job).job.keys[report.finished :]))
            if report.pace_s:
                self._paces[self._setup.runner] = report.pace_s
        elif report.state in ("broken", "unavailable"):
            self._error = self._error or (BrokenRunner if report.state == "broken" else Unavailable)(
                report.error
            )
