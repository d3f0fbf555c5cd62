"""A worker: takes its service's jobs, makes the runs, scores and stores them."""

import asyncio
import contextlib
import fcntl
import logging
import os
import shutil
import tempfile
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import nats.errors
from nats.aio.msg import Msg

from terret.errors import DatabaseDown, Invalid, Unavailable
from terret_runtime.messaging.topology import JOBS
from terret_runtime.retry import OUTAGES, keep_running
from terret_runtime.service import Runtime
from terret_runtime.telemetry import span
from terret_trials.queue.jobs import BEAT_S, JOB_S, Job, Report
from terret_trials.queue.repository import Key, RunRepository
from terret_trials.queue.store import SIDES
from terret_trials.runners.executor import RunExecutor
from terret_trials.runs import Setup
from terret_trials.sandbox.landlock import shield
from terret_trials.sandbox.paths import SandboxPaths

logger = logging.getLogger("terret.worker")

IDLE_S = 60
"""A runner's processes end once it has had no job for this long."""


async def work(runtime: Runtime) -> None:
    """Take jobs until cancelled, as many at once as a runner's `concurrency`."""
    shield()
    site = SandboxPaths.from_environment()
    data_dir = runtime.settings.data_dir.resolve()
    with _scratch(data_dir / "runs") as scratch:
        await Worker(runtime, replace(site, hidden=(*site.hidden, data_dir)), scratch).work()


@dataclass
class Station:
    rig: RunExecutor
    jobs: set[asyncio.Task[None]] = field(default_factory=set)
    used: float = 0


class Worker:
    def __init__(self, runtime: Runtime, site: SandboxPaths, scratch: Path) -> None:
        self._bus, self._shelf, self._side = runtime.bus, RunRepository(runtime.database), SIDES[runtime.name]
        self._site, self._scratch = site, scratch
        self._stations: dict[str, Station] = {}
        self._making: dict[asyncio.Event, tuple[Setup, set[Key]]] = {}

    async def work(self) -> None:
        try:
            await keep_running(self._take_jobs)  # runs that are under way outlast an outage
        finally:
            jobs = [job for station in self._stations.values() for job in station.jobs]
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
            for station in self._stations.values():
                await station.rig.close()

    async def _take_jobs(self) -> None:
        async with self._bus.puller(JOBS[self._bus.service].stream) as puller:
            while True:
                await self._retire()
                try:
                    (message,) = await puller.fetch(1, timeout=5)
                except TimeoutError:
                    continue
                if station := await self._start(message):
                    # A job that this worker cannot start yet is left for another.
                    while len(station.jobs) >= station.rig.config.concurrency:
                        await asyncio.wait(station.jobs, return_when=asyncio.FIRST_COMPLETED)

    async def _start(self, message: Msg) -> Station | None:
        try:
            job = msgspec.json.decode(message.data, type=Job)
            agent, suite, runner = job.setup
            if runner not in self._stations:
                rig = RunExecutor(await self._shelf.runner(runner), self._side, self._site, self._scratch)
                self._stations[runner] = Station(rig)
        except msgspec.DecodeError:
            logger.error("A job cannot be read, and is dropped.")
            await message.term()
            return None
        except Invalid as error:
            await self._tell(job, Report(job.id, "broken", error=str(error)))
            await message.ack()
            return None
        except OSError as error:
            if isinstance(error, OUTAGES):
                raise
            cause = f"A worker could not make a run: {error.strerror}."
            await self._tell(job, Report(job.id, "unavailable", error=cause))
            await message.ack()
            return None
        station = self._stations[runner]
        setup = Setup(agent=agent, suite=suite, runner=runner, rules=job.rules)
        task = asyncio.create_task(self._do(message, job, setup, station))
        station.jobs.add(task)
        task.add_done_callback(station.jobs.discard)
        return station

    async def _do(self, message: Msg, job: Job, setup: Setup, station: Station) -> None:
        beating = asyncio.create_task(self._beat(message, job))
        try:
            if await self._claim(job):
                with span("job", job.trace):
                    await self._tell(job, await self._outcome(job, setup, station.rig))
            await message.ack()
        except OUTAGES as error:
            logger.warning("A job goes back to the queue: %s", error or type(error).__name__)
        finally:
            beating.cancel()
            station.used = time.monotonic()

    async def _claim(self, job: Job) -> bool:
        try:
            claim = msgspec.json.encode(Report(job.id, "claimed"))
            return bool((await self._bus.nats.request(job.asker, claim, timeout=10 * BEAT_S)).data)
        except nats.errors.NoRespondersError:
            return False

    async def _outcome(self, job: Job, setup: Setup, rig: RunExecutor) -> Report:
        """Make the job's runs, and report what was paid however that ended."""
        made: dict[Key, dict[str, Any]] = {}
        lost: list[float] = []
        try:
            report = await self._make(job, setup, rig, made, lost.append)
        except Invalid as error:
            report = Report(job.id, "broken", error=str(error))
        except DatabaseDown:
            raise
        except Unavailable as error:
            report = Report(job.id, "unavailable", error=str(error))
        except Exception as error:  # its message may quote a case
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            logger.error("A job failed: %s\n%s", cause, "".join(traceback.format_tb(error.__traceback__)))
            report = Report(job.id, "unavailable", error=f"A worker could not make a run: {cause}.")
        stored_usd = sum(run.get("cost_usd", 0) for run in made.values())
        return msgspec.structs.replace(report, cost_usd=stored_usd + sum(lost), lost_usd=sum(lost))

    async def _make(
        self,
        job: Job,
        setup: Setup,
        rig: RunExecutor,
        made: dict[Key, dict[str, Any]],
        lost: Callable[[float], None],
    ) -> Report:
        """Make the job's runs in turn. If they prove slow, the rest go back to the asker to be shared out."""
        keys = job.keys
        finished = 0
        cases = (await self._shelf.suite(setup.suite)).all
        harnesses = {digest: await self._shelf.harness(digest) for digest in job.harnesses}
        async with self._alone(setup, keys):
            stored = await self._shelf.find(setup, keys)
            began = time.monotonic()
            try:
                for key in keys:
                    if key not in stored:
                        digest, position, trial = key
                        made[key] = await rig.run(
                            digest, harnesses[digest], cases[position], position + 1, trial, lost
                        )
                    finished += 1
                    if time.monotonic() - began > 3 * JOB_S:
                        break
                seconds = time.monotonic() - began
            finally:
                if made:
                    await self._keep(setup, made)
        return Report(job.id, "done", finished, seconds / len(made) if made else 0)

    @contextlib.asynccontextmanager
    async def _alone(self, setup: Setup, keys: list[Key]) -> AsyncIterator[None]:
        """An asker that was restarted asks again for runs that are still under way. Those are waited for."""
        wanted = set(keys)
        while busy := [
            done for done, (other, held) in self._making.items() if other == setup and held & wanted
        ]:
            await busy[0].wait()
        self._making[done := asyncio.Event()] = setup, wanted
        try:
            yield
        finally:
            del self._making[done]
            done.set()

    async def _keep(self, setup: Setup, made: dict[Key, dict[str, Any]]) -> None:
        """Runs that were paid for are held through an outage of the database."""
        await keep_running(lambda: self._shelf.keep(setup, made))

    async def _beat(self, message: Msg, job: Job) -> None:
        while True:
            await asyncio.sleep(BEAT_S)
            with contextlib.suppress(*OUTAGES):
                await message.in_progress()
                await self._tell(job, Report(job.id, "working"))

    async def _tell(self, job: Job, report: Report) -> None:
        await self._bus.nats.publish(job.asker, msgspec.json.encode(report))

    async def _retire(self) -> None:
        for runner, station in list(self._stations.items()):
            if not station.jobs and time.monotonic() - station.used > IDLE_S:
                await self._stations.pop(runner).rig.close()


@contextlib.contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A folder for this worker's runs. It is locked while in use, so a killed worker's can be removed."""
    parent.mkdir(exist_ok=True)
    for old in parent.iterdir():
        with contextlib.suppress(OSError), _locked(old):
            if time.time() - old.stat().st_mtime > 5:  # a new one is not locked yet
                shutil.rmtree(old, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(dir=parent, prefix="", ignore_cleanup_errors=True) as own,
        _locked(Path(own)),
    ):
        yield Path(own)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
