"""Makes a campaign's batches of dev runs, and counts the runs that were started and never reported."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import select

from terret.errors import Invalid, Unavailable
from terret_proposer.application.capped_chat import campaign_cap
from terret_proposer.domain.values import Plan
from terret_proposer.tables import batches
from terret_runtime.database import Database, upsert
from terret_trials.queue.store import Trials
from terret_trials.runs import Run, RunRequest, Sharing


class BatchState(NamedTuple):
    """How many of a batch's runs never reported, and whether it has finished."""

    cut_off: int = 0
    finished: bool = False


class BatchLog:
    """Runs a campaign's batches, and stores how many runs of each were cut off.

    A batch is stored as wholly cut off before it starts, so the count survives a process that is killed. It
    is corrected afterwards, and is final once the batch has finished, so a replay makes the same choices.
    """

    def __init__(self, database: Database, trials: Trials, plan: Plan) -> None:
        self._database = database
        self._trials = trials
        self._plan = plan
        self._states: dict[str, BatchState] = {}

    async def load(self) -> None:
        """Read what earlier tries at the campaign stored."""
        async with self._database.read() as sql:
            rows = await sql.execute(select(batches).where(batches.c.campaign == self._plan.campaign))
            self._states = {row.first_run: BatchState(row.cut_off, row.finished) for row in rows}

    def cut_off(self, requests: Sequence[RunRequest]) -> int:
        """How many runs of a batch never reported, in all the tries at it."""
        return self._state(requests).cut_off

    async def run(
        self, requests: Sequence[RunRequest], sharing: Mapping[RunRequest, Sharing]
    ) -> Sequence[Run]:
        """Make a batch's runs, or find them stored."""
        before = self._state(requests)
        if before.finished:
            return await self._trials.run(self._plan.setup, requests)
        await self._store(requests, BatchState(before.cut_off + len(requests)))
        counts = [before.cut_off]
        try:
            runs = await self._trials.run(
                self._plan.setup, requests, counts.append, sharing=sharing, cap=campaign_cap(self._plan)
            )
        except (Invalid, Unavailable):
            await self._store(requests, BatchState(sum(counts)))
            raise
        await self._store(requests, BatchState(sum(counts), finished=True))
        return runs

    def _state(self, requests: Sequence[RunRequest]) -> BatchState:
        return self._states.get(_batch_key(requests), BatchState())

    async def _store(self, requests: Sequence[RunRequest], state: BatchState) -> None:
        row = {"campaign": self._plan.campaign, "first_run": _batch_key(requests), **state._asdict()}
        async with self._database.write(alone=False) as sql:
            await upsert(sql, batches, [row])
        self._states[_batch_key(requests)] = state


def _batch_key(requests: Sequence[RunRequest]) -> str:
    """A digest of the batch's first run, which a campaign asks for only once."""
    return sha256(repr(tuple(requests[0])).encode()).hexdigest()[:32]
